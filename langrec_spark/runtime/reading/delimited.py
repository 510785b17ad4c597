"""Delimited text as columns c0, c1, … of text, without the header, the lines above it and blank rows.

Both ways of splitting return the frame, its fields, and SQL that is not null for a row that they could not split.
"""

import codecs
import re

from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import functions as F
from pyspark.sql import types as T

from langrec_spark.params.inputs import InputParams
from langrec_spark.runtime.reading.dialect import Layout
from langrec_spark.runtime.reading.sql import literal
from langrec_spark.runtime.reading.values import Field

BROKEN = "_broken"  # Spark puts the text of a row that it cannot parse here.
_SPARK_ENCODINGS = {"utf-8": "UTF-8", "utf-8-sig": "UTF-8", "ascii": "US-ASCII", "iso8859-1": "ISO-8859-1"}
_WIDE_ENCODINGS = {"utf-16": "UTF-16", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE", "utf-32": "UTF-32"}
_QUOTED = '"[^"]*"'

Split = tuple[DataFrame, list[Field], str]


def is_plain(head: str, layout: Layout, params: InputParams) -> bool:
    """Whether the first lines promise that `split_lines` will do."""
    special = re.search(r'["\x00-\x09\x0b\x0c\x0e-\x1f]', head.replace(layout.separator, ""))
    is_utf8 = codecs.lookup(params.encoding).name == "utf-8"
    opens_with_names = not layout.has_header or head.splitlines()[0] == layout.separator.join(layout.names)
    return is_utf8 and opens_with_names and not (special or layout.above or params.multiline or params.read_options)


def split_lines(reader: DataFrameReader, location: str, layout: Layout, params: InputParams) -> Split:
    """Cuts lines at the separator, in half the time of the CSV parser. A quote or a stray tab puts a row in doubt."""
    skipped = ["", *([layout.separator.join(layout.names)] if layout.has_header else [])]
    lines = reader.text(location).where(f"value NOT IN ({', '.join(map(literal, skipped))})")
    special = " OR ".join(f"contains(value, {literal(mark)})" for mark in '"\t' if mark != layout.separator)
    cells = f"IF({special}, NULL, split(value, {literal(re.escape(layout.separator))})) AS _cells"
    width = len(layout.names)
    frame = lines.selectExpr("*", cells).selectExpr(
        "*",
        *(f"trim(get(_cells, {at})) AS c{at}" for at in range(width)),
        f"IF(size(_cells) = {width}, NULL, '') AS {BROKEN}",
    )
    return frame.drop("value", "_cells"), _fields(layout, hasty=True), BROKEN


def parsed_lines(reader: DataFrameReader, location: str, layout: Layout, params: InputParams) -> Split:
    """The header and the lines above it are known by their content, in every file."""
    columns = [f"c{at}" for at in range(len(layout.names))]
    encoding = codecs.lookup(params.encoding).name
    known = (_SPARK_ENCODINGS | _WIDE_ENCODINGS).get(encoding)
    multiline = params.multiline or layout.multiline or encoding in _WIDE_ENCODINGS
    frame = reader.csv(
        location,
        schema=T.StructType([T.StructField(name, T.StringType()) for name in (*columns, BROKEN)]),
        sep=layout.separator.replace("\\", "\\\\"),
        quote='"' if len(layout.separator) == 1 else "",
        escape=layout.escape,
        encoding=known or "ISO-8859-1",
        multiLine=multiline,
        lineSep=layout.line_end if multiline else None,  # Left to guess, Spark joins lines where two kinds are mixed.
        ignoreLeadingWhiteSpace=True,
        ignoreTrailingWhiteSpace=True,
        columnNameOfCorruptRecord=BROKEN,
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
    # Separators left over at the end of a row do no harm.
    unquoted = f"regexp_replace({BROKEN}, {literal(_QUOTED)}, 'x')"
    parts = f"split({unquoted}, {literal(re.escape(layout.separator))})"
    spare = f"size({parts}) > {len(columns)} AND trim(array_join(slice({parts}, {len(columns) + 1}, 9999), '')) = ''"
    broken = f"CASE WHEN {BROKEN} IS NOT NULL AND NOT ({spare}) THEN {BROKEN} END"
    return frame, _fields(layout, hasty=False), broken


def _fields(layout: Layout, *, hasty: bool) -> list[Field]:
    return [Field(f"c{at}", name, T.StringType(), layout.values(at), hasty) for at, name in enumerate(layout.names)]
