"""The titles of a few items. A local text or Parquet file is read without Spark."""

import csv
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from langrec_spark.errors import InputError
from langrec_spark.runtime.lookup import parquet_rows
from langrec_spark.runtime.reading.columns import side_columns
from langrec_spark.runtime.reading.dialect import (
    HEAD_BYTES,
    decoded,
    find_layout,
    format_by_content,
    open_bytes,
    records,
    written_as_floats,
)

_COLUMNS = side_columns(("item_id", "title"), (), {})
_MOST_LOCAL_TEXT = 200_000_000  # A larger file is left to Spark.


def read_titles(path: str, ids: Collection[Any], encoding: str = "utf-8") -> dict[str, str]:
    """By id as text, the titles that the table has for `ids`."""
    wanted, file = {str(one) for one in ids}, Path(path).expanduser()
    try:
        pairs = _local_titles(file, wanted, encoding)
    except (OSError, EOFError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if pairs is None:
        from langrec_spark.runtime.reading.side_tables import read_table
        from langrec_spark.runtime.session import get_session

        table = read_table(get_session(), path, _COLUMNS.required, encoding=encoding)
        pairs = table.where(table["item_id"].cast("string").isin(list(wanted))).collect()
    return {str(item): str(title) for item, title in pairs if title and str(item) in wanted}


def _local_titles(file: Path, wanted: set[str], encoding: str) -> Iterable[Any] | None:
    parts = [file] if file.is_file() else sorted(file.glob("[!_.]*.parquet"))
    if not parts:
        return None
    with open_bytes(parts[0]) as stream:
        data = stream.read(HEAD_BYTES)
        format = format_by_content(data, str(file))
        data += stream.read(_MOST_LOCAL_TEXT) if format == "csv" else b""
    if format == "parquet":
        from pyarrow.parquet import read_schema

        names = read_schema(parts[0]).names
        item, title = (names[at] for at in _places(names, file))
        return [(row[item], row[title]) for row in parquet_rows(parts, item, wanted)]
    if format != "csv" or len(data) > _MOST_LOCAL_TEXT:
        return None
    text = decoded(data, encoding, str(file), whole=True)
    layout = find_layout(text[:HEAD_BYTES], _COLUMNS, str(file))
    first, second = _places(layout.names, file) if layout.has_header or len(layout.names) < 2 else (0, 1)
    ending = ".0" if written_as_floats(layout.values(first)) else ""
    rows = records(text, layout.separator, layout.escape)
    return [(row[first].removesuffix(ending), row[second]) for row in rows if len(row) > max(first, second)]


def _places(names: list[str], file: Path) -> tuple[int, int]:
    found = _COLUMNS.find(names, str(file))
    _COLUMNS.check(found, names, str(file))
    return found["item_id"], found["title"]
