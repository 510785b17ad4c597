"""Any input as one kind of thing: a frame with numbered columns, and what is known about them."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import types as T

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import InputParams
from langrec_spark.runtime.progress import first_line
from langrec_spark.runtime.reading import delimited
from langrec_spark.runtime.reading import files as paths
from langrec_spark.runtime.reading.columns import Wanted
from langrec_spark.runtime.reading.delimited import BROKEN
from langrec_spark.runtime.reading.dialect import Layout, decoded, find_layout, format_by_content
from langrec_spark.runtime.reading.parquet import read_parquet
from langrec_spark.runtime.reading.sql import quoted
from langrec_spark.runtime.reading.values import Field
from langrec_spark.runtime.reading.window import Window
from langrec_spark.runtime.redaction import redacted_text

_FILE_FORMATS = ("csv", "json", "parquet", "orc", "avro")


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    where: str
    format: str
    fields: list[Field]
    layout: Layout | None = None
    partitions: dict[str, str] = field(default_factory=dict)  # Name -> SQL.
    broken: str | None = None  # SQL for the text of a row that could not be split into fields.
    hasty: bool = False  # For the first pass; see checking.py.

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.fields]

    @property
    def by_position(self) -> bool:
        return self.layout is not None and not self.layout.has_header

    @property
    def has_files(self) -> bool:
        return self.format in _FILE_FORMATS


def frame_source(
    frame: DataFrame, where: str = "the DataFrame", format: str = "DataFrame", partitions: list[str] | None = None
) -> Source:
    """The members of a struct count as columns, named like `user.id`."""

    def flattened(sql: str, name: str, kind: T.DataType) -> Iterator[Field]:
        if isinstance(kind, T.StructType):
            for member in kind:
                yield from flattened(f"{sql}.{quoted(member.name)}", f"{name}.{member.name}", member.dataType)
        else:
            yield Field(sql, name, kind, [])

    schema = frame.schema
    fields = [one for at, column in enumerate(schema) for one in flattened(f"c{at}", column.name, column.dataType)]
    return Source(
        frame.toDF(*(f"c{at}" for at in range(len(schema)))),
        where,
        format,
        [one for one in fields if one.name != BROKEN],
        partitions={one.name: one.sql for one in fields if one.name in (partitions or ())},
        broken=next((one.sql for one in fields if one.name == BROKEN), None),
    )


def open_source(
    spark: SparkSession,
    path: str,
    wanted: Wanted,
    params: InputParams,
    window: Window | None = None,
    hasty: bool = False,
) -> Source:
    return replace(_opened(spark, path, wanted, params, window, hasty), hasty=hasty)


def _opened(
    spark: SparkSession, path: str, wanted: Wanted, params: InputParams, window: Window | None, hasty: bool
) -> Source:
    where, format = redacted_text(path), (params.format or "").lower()
    options = dict(option.split("=", 1) for option in params.read_options)
    reader = spark.read.options(**options)
    if format == "jdbc" and {"dbtable", "query"} & set(map(str.lower, options)):  # --test would read that table too.
        raise InputError("Give the database's table, or a query as '(SELECT …) name', as --input, not as an option.")
    if format and format not in (*_FILE_FORMATS, "table"):
        try:
            frame = reader.load(format=format, dbtable=path) if format == "jdbc" else reader.load(path, format)
            return frame_source(frame, where, format)
        except Exception as error:  # Each format has errors of its own.
            raise InputError(redacted_text(f"Spark cannot open {path} as {format}: {first_line(error)}")) from error
    files = None if format == "table" else paths.find_files(spark, path)
    if files is None:
        return _table(spark, reader, path, certain=format == "table")
    if not files.uris:
        raise InputError(f"{where} holds no files with data.")
    formats = {paths.format_by_name(uri): uri for uri in files.uris}
    if len(formats) > 1 and not format:
        examples = " and ".join(uri.rpartition("/")[2] for uri in list(formats.values())[:2])
        raise InputError(f"{where} holds files of several kinds, such as {examples}. Choose some with a glob.")
    uris = sorted(files.uris, key=lambda uri: bool(window and not window.may_hold(uri)))
    format = format or next(iter(formats)) or ""
    head, whole = b"", True
    if format in ("", "csv", "json"):
        heads = (paths.head_of(spark, uri) for uri in uris)
        head, whole = next((found for found in heads if found[0].strip()), (b"", True))
        if not head:
            raise InputError(f"{where} is empty.")
        format = format if params.format or format == "json" else format_by_content(head, where)
    reader = reader.option("recursiveFileLookup", files.nested)
    if format == "csv":
        text = decoded(head, params.encoding, where, whole=whole)
        layout = find_layout(text, wanted, where, params.separator, params.header)
        split = delimited.split_lines if hasty and delimited.is_plain(text, layout, params) else delimited.parsed_lines
        frame, fields, broken = split(reader, files.location, layout, params)
        known = {one.sql for one in fields} | {BROKEN}
        extra = [one for one in frame.schema if one.name not in known] if files.partition_names else []
        partitions = [Field(quoted(one.name), one.name, one.dataType, []) for one in extra]
        return Source(
            frame, where, format, fields + partitions, layout, {one.name: one.sql for one in partitions}, broken
        )
    if format == "parquet":
        frame = read_parquet(spark, reader, files, uris[0], where)
    elif format == "json":
        opening = head.removeprefix(codecs.BOM_UTF8).strip().splitlines()[0].strip()
        one_array = opening.startswith(b"[") and not opening.endswith(b"]")
        frame = reader.json(files.location, multiLine=one_array, columnNameOfCorruptRecord=BROKEN)
        if frame.columns == [BROKEN]:
            raise InputError(f"{where} is not valid JSON Lines in UTF-8: each line must be one JSON object.")
    else:
        frame = reader.load(files.location, format)
    return frame_source(frame, where, format, files.partition_names)


def _table(spark: SparkSession, reader: DataFrameReader, name: str, *, certain: bool) -> Source:
    try:
        could_be = "/" not in name and not paths.format_by_name(name)
        exists = certain or (could_be and spark.catalog.tableExists(name))
    except AnalysisException:  # Not even spelled like a table.
        exists = False
    if not exists:
        raise InputError(f"There is no file, folder or catalog table {redacted_text(name)}.")
    frame = reader.table(name)
    return frame_source(frame, name, "table", [one.name for one in spark.catalog.listColumns(name) if one.isPartition])
