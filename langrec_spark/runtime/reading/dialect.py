"""The layout of delimited text, from its first lines: separator, header, and the lines above the header."""

import bz2
import codecs
import csv
import gzip
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from langrec_spark.errors import InputError
from langrec_spark.runtime.reading.columns import Wanted, numbered_names

HEAD_BYTES = 65_536
HEAD_ROWS = 1_000
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_SEPARATORS = ("::", "\t", ";", ",", "|", " ")  # An earlier one is less likely to be part of a value.
_SURELY_A_NAME = re.compile(".*id|user|item|session|sku|asin|isbn", re.IGNORECASE)
_MOST_LINES_ABOVE = 30
_SIGNATURES = {b"PAR1": "parquet", b"Obj\x01": "avro"}
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


@dataclass(frozen=True)
class Layout:
    separator: str
    escape: str
    line_end: str
    names: list[str]
    has_header: bool
    above: list[list[str]]  # Titles and notes above the table.
    sample: list[list[str]]  # The first data rows.

    @property
    def multiline(self) -> bool:
        return _has_line_breaks([*self.above, self.names, *self.sample])

    def values(self, at: int) -> list[str]:
        return [row[at] for row in self.sample if at < len(row) and row[at]]

    def __str__(self) -> str:
        separator = {"\t": "tab", " ": "space"}.get(self.separator, repr(self.separator))
        above = f", {len(self.above)} line(s) above the table skipped" if self.above else ""
        return f"text separated by {separator}, {'with a' if self.has_header else 'no'} header{above}"


def open_bytes(file: Path) -> IO[bytes]:
    return _OPENERS.get(file.suffix.lower(), open)(file, "rb")


def format_by_content(head: bytes, where: str) -> str:
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{where} is a workbook or a zip archive. Save the sheet as CSV, or unpack the archive.")
    is_json = re.match(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"', head)
    return _SIGNATURES.get(head[:4], "json" if is_json else "csv")


def decoded(data: bytes, encoding: str, where: str, *, whole: bool) -> str:
    """The text of a file, or the complete lines of its first bytes."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data, whole).removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(
            f"{where} is not {encoding} text ({error}). Name its encoding with --encoding, "
            "such as latin-1, windows-1252 or utf-16."
        ) from error
    return text if whole else text[: max(text.rfind("\n"), text.rfind("\r")) + 1] or text


def records(text: str, separator: str, escape: str = '"') -> list[list[str]]:
    """The rows that are not blank, with values trimmed as Spark trims them."""
    lines = io.StringIO(text.replace("\0", " "), newline="").readlines()
    options: dict[str, Any] = {"escapechar": None if escape == '"' else escape, "skipinitialspace": separator != " "}
    rows: list[list[str]] = []
    if len(separator) > 1:  # Files with `::` have no quoting.
        rows = [line.split(separator) for line in lines]
    else:
        try:
            rows.extend(csv.reader(lines, delimiter=separator, strict=True, **options))
        except csv.Error:
            if not _has_line_breaks(rows):  # A stray quote must not swallow the lines below it.
                rows = [row for line in lines for row in csv.reader([line], delimiter=separator, **options)]
    return list(filter(any, ([value.strip(" \t\r\n") for value in row] for row in rows)))


def _has_line_breaks(rows: list[list[str]]) -> bool:
    return any("\n" in value or "\r" in value for row in rows for value in row)


def written_as_floats(ids: list[str]) -> bool:
    """pandas writes 12 as 12.0 throughout a column that once had a gap."""
    return bool(ids) and all(re.fullmatch(r"\d+\.0", one) for one in ids)


def find_layout(
    text: str, wanted: Wanted, where: str, separator: str | None = None, header: bool | None = None
) -> Layout:
    if "\0" in text[:200]:
        raise InputError(f"{where} is not plain text. Name its --format, or its --encoding if that is utf-16.")
    escape = "\\" if re.search(r'\\"[^,;|\t\r\n"]', text) else '"'  # Spark itself writes \" by default.
    hint = re.match(r'"?sep=(.)"?[\r\n]', text)
    separator = SEPARATOR_NAMES.get(separator or "", separator) or (hint[1] if hint else None)

    first_lines = "".join(text.splitlines(keepends=True)[: 2 * _MOST_LINES_ABOVE])

    def names_found(mark: str) -> int:
        rows = records(first_lines, mark, escape)[:_MOST_LINES_ABOVE]
        top = _named_row(rows, wanted)
        return 0 if top is None else len(wanted.recognised(rows[top]))

    # Ids and titles may hold spaces, so a space separates only where two columns are needed.
    marks = _SEPARATORS if len(wanted.required) > 1 else _SEPARATORS[:-1]
    if separator is None:
        best = max(marks, key=names_found)
        separator = best if header is not False and names_found(best) else _sniffed(text, marks)
    rows = records(text, separator, escape)[:HEAD_ROWS]
    notes = next((at for at, row in enumerate(rows) if not re.match(r"#( |$)|sep=.?$", row[0])), len(rows))
    top = None if header is False else _named_row(rows[:_MOST_LINES_ABOVE], wanted)
    if top is None and notes == len(rows):
        raise InputError(f"{where} is empty.")
    if top is None and (header or (header is None and _looks_like_header(rows[notes:], wanted))):
        top = notes
    line_end = "\r" if re.search("\r(?!\n)", text) and text.count("\r") > text.count("\n") else "\n"
    if top is not None:
        return Layout(separator, escape, line_end, rows[top], True, rows[:top], rows[top + 1 :])
    width = Counter(map(len, rows[notes:])).most_common(1)[0][0]
    return Layout(separator, escape, line_end, numbered_names(width), False, rows[:notes], rows[notes:])


def _named_row(rows: list[list[str]], wanted: Wanted) -> int | None:
    """The first row that names every required column, or two columns."""
    for at, row in enumerate(rows):
        roles = wanted.recognised(row)
        # Further down, a row with numbers is data that happens to hold a word like `movie`.
        is_data = any(map(NUMBER.fullmatch, row)) or (len(row) == 1 and not _heads_a_list(rows[at:]))
        if (len(roles) > 1 and (at == 0 or not is_data)) or (roles >= set(wanted.required) and not is_data):
            return at
    return None


def _heads_a_list(rows: list[list[str]]) -> bool:
    return len(rows) > 1 and bool(_SURELY_A_NAME.fullmatch(rows[0][0])) and all(_has_digit(row[0]) for row in rows[1:])


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


def _looks_like_header(rows: list[list[str]], wanted: Wanted) -> bool:
    """A first row of words is a header if it names a column, or stands above a column that always has digits."""
    first, rest = rows[0], rows[1:]
    if any(map(NUMBER.fullmatch, first)):
        return False
    below = [["".join(row[at : at + 1]) for row in rest] for at in range(len(first))]
    coded = [name for name, values in zip(first, below, strict=True) if values and all(map(_has_digit, values))]
    if len(first) == 1:  # Taking the first id of a plain list for a header would lose it, and `book` may be one.
        return bool(wanted.recognised(first) and (coded or _SURELY_A_NAME.fullmatch(first[0])))
    # `u1` above `u2` is an id, whatever the other columns hold.
    return bool(wanted.recognised(first)) or (any(coded) and not any(map(_has_digit, coded)))


def _sniffed(text: str, marks: tuple[str, ...]) -> str:
    unquoted = re.sub(r"\"[^\"]*\"|'", "x", text[:8192])
    lines = [line.strip(" ") for line in unquoted.splitlines() if line.strip() and not line.startswith("# ")][:40]
    if 2 * sum("::" in line for line in lines) > len(lines):
        return "::"
    sniffer = csv.Sniffer()
    sniffer.preferred = list(marks[1:])
    # Spaces are tried last: a date and its time have one between them on every line.
    for allowed in ("".join(marks[1:]).strip(" "), "".join(marks[1:])):
        try:
            return sniffer.sniff("\n".join(lines), allowed).delimiter
        except csv.Error:  # Rows differ in length; those that are wrong are named later.
            if common := [mark for mark in allowed if 2 * sum(mark in line for line in lines) > len(lines)]:
                return common[0]
    return ","
