"""Any input as one kind of thing: a frame with numbered columns, and what is known about them."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import InputParams
from langrec_spark.runtime.reading import files as paths
from langrec_spark.runtime.reading.columns import Wanted
from langrec_spark.runtime.reading.dialect import Layout, decoded, find_layout, format_by_content
from langrec_spark.runtime.reading.parquet import read_parquet
from langrec_spark.runtime.reading.sql import literal, quoted
from langrec_spark.runtime.reading.values import Field
from langrec_spark.runtime.reading.window import Window
from langrec_spark.runtime.redaction import redacted_text

_BROKEN = "_broken"  # Spark puts the text of a row that it cannot parse here.
_SPARK_ENCODINGS = {"utf-8": "UTF-8", "utf-8-sig": "UTF-8", "ascii": "US-ASCII", "iso8859-1": "ISO-8859-1"}
_WIDE_ENCODINGS = {"utf-16": "UTF-16", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE", "utf-32": "UTF-32"}
_QUOTED = '"[^"]*"'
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
        [one for one in fields if one.name != _BROKEN],
        partitions={one.name: one.sql for one in fields if one.name in (partitions or ())},
        broken=next((one.sql for one in fields if one.name == _BROKEN), None),
    )


def open_source(
    spark: SparkSession, path: str, wanted: Wanted, params: InputParams, window: Window | None = None
) -> Source:
    where, format = redacted_text(path), (params.format or "").lower()
    reader = spark.read.options(**dict(option.split("=", 1) for option in params.read_options))
    if format and format not in (*_FILE_FORMATS, "table"):
        return frame_source(reader.load(path, format), where, format)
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
        return _delimited(
            reader, files, find_layout(text, wanted, where, params.separator, params.header), params, where
        )
    if format == "parquet":
        frame = read_parquet(spark, reader, files, uris[0], where)
    elif format == "json":
        first_line = head.removeprefix(codecs.BOM_UTF8).strip().splitlines()[0].strip()
        one_array = first_line.startswith(b"[") and not first_line.endswith(b"]")
        frame = reader.json(files.location, multiLine=one_array, columnNameOfCorruptRecord=_BROKEN)
        if frame.columns == [_BROKEN]:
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


def _delimited(reader: DataFrameReader, files: paths.Files, layout: Layout, params: InputParams, where: str) -> Source:
    """Every value is read as text. The header and the lines above it are known by their content, in every file."""
    columns = [f"c{at}" for at in range(len(layout.names))]
    encoding = codecs.lookup(params.encoding).name
    known = (_SPARK_ENCODINGS | _WIDE_ENCODINGS).get(encoding)
    multiline = params.multiline or layout.multiline or encoding in _WIDE_ENCODINGS
    frame = reader.csv(
        files.location,
        schema=T.StructType([T.StructField(name, T.StringType()) for name in (*columns, _BROKEN)]),
        sep=layout.separator.replace("\\", "\\\\"),
        quote='"' if len(layout.separator) == 1 else "",
        escape=layout.escape,
        encoding=known or "ISO-8859-1",
        multiLine=multiline,
        lineSep=layout.line_end if multiline else None,  # Left to guess, Spark joins lines where two kinds are mixed.
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        columnNameOfCorruptRecord=_BROKEN,
    )
    if not known:  # Spark 4 knows few encodings. Latin-1 keeps the bytes as they are, for Python to decode.
        recoded = F.udf(lambda text: text and text.encode("latin-1").decode(encoding, "replace"), useArrow=False)
        frame = frame.withColumns({name: recoded(name) for name in columns})

    def equals(row: list[str]) -> str:
        values = zip(columns, row + [""] * len(columns), strict=False)
        return " AND ".join(
            f"lower({sql}) <=> lower({literal(value)})" if value else f"{sql} IS NULL" for sql, value in values
        )

    skipped = [[], *layout.above, *([layout.names] if layout.has_header else [])]
    frame = frame.where("NOT (" + " OR ".join(f"({equals(row)})" for row in skipped) + ")")
    fields = [Field(sql, layout.names[at], T.StringType(), layout.values(at)) for at, sql in enumerate(columns)]
    if files.partition_names:
        fields += [
            Field(quoted(one.name), one.name, one.dataType, []) for one in frame.schema.fields[len(columns) + 1 :]
        ]
    # Separators left over at the end of a row do no harm.
    unquoted = f"regexp_replace({_BROKEN}, {literal(_QUOTED)}, 'x')"
    parts = f"split({unquoted}, {literal(re.escape(layout.separator))})"
    spare = f"size({parts}) > {len(columns)} AND trim(array_join(slice({parts}, {len(columns) + 1}, 9999), '')) = ''"
    broken = f"CASE WHEN {_BROKEN} IS NOT NULL AND NOT ({spare}) THEN {_BROKEN} END"
    partitions = {one.name: one.sql for one in fields[len(columns) :]}
    return Source(frame, where, "csv", fields, layout, partitions, broken)
