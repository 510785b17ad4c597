"""SQL that turns a column into ids, numbers or seconds. What cannot be read becomes null, with ANSI on or off."""

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime

from pyspark.sql import types as T

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import InputParams
from langrec_spark.runtime.reading.columns import plain
from langrec_spark.runtime.reading.dialect import NUMBER, written_as_floats
from langrec_spark.runtime.reading.sql import case, literal, matches

_SPACES = " \u00a0\u202f"
_NUMBER = "[-+]?([0-9]+|[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+)([{mark}][0-9]+)?([eE][-+]?[0-9]+)?"
_SPELLINGS = {
    "point": _NUMBER.format(groups="," + _SPACES, mark="."),
    "comma": _NUMBER.format(groups="." + _SPACES, mark=","),
}
_EITHER_SPELLING = "[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"

_PER_SECOND = {"seconds": "1D", "milliseconds": "1e3", "microseconds": "1e6", "nanoseconds": "1e9"}
_ISO_DAY = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
_CLOCK = "[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?"
_DATES = (
    *("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"),
)
_SPARK_LETTERS = {"%Y": "yyyy", "%y": "yy", "%m": "M", "%d": "d", "%b": "MMM", "%B": "MMMM"}
_TIME_TYPES = (T.TimestampType, T.TimestampNTZType, T.DateType)


@dataclass(frozen=True)
class Field:
    """A column of the input: its SQL, the name that the user knows, and for delimited text its first values."""

    sql: str
    name: str
    kind: T.DataType
    sample: list[str]
    hasty: bool = False  # Spellings unlike those of the sample may be left unread, for the careful pass.

    @property
    def is_text(self) -> bool:
        return isinstance(self.kind, T.StringType)

    @property
    def holds_numbers(self) -> bool:
        return isinstance(self.kind, T.NumericType) or self.mostly(NUMBER.pattern)

    @property
    def holds_dates(self) -> bool:
        spelled = r"(\d{1,4}([-/.])\d{1,2}\2\d{2,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4})([ T,].*)?"
        return isinstance(self.kind, _TIME_TYPES) or self.mostly(spelled)

    @property
    def holds_times(self) -> bool:
        return self.holds_dates or self.mostly(r"\d{9,19}(\.\d+)?")

    @property
    def holds_clocks(self) -> bool:
        return self.mostly(_CLOCK + "( [AP]M)?")

    def mostly(self, pattern: str) -> bool:
        return 2 * sum(bool(re.fullmatch(pattern, value)) for value in self.sample) > len(self.sample)

    def all(self, pattern: str) -> bool:
        return all(re.fullmatch(pattern, value) for value in self.sample)

    def require(self, kinds: tuple[type, ...], what: str) -> None:
        if not isinstance(self.kind, (T.StringType, T.NumericType, T.NullType, *kinds)):
            raise InputError(
                f"The column {self.name!r} is of type {self.kind.simpleString()}, so it cannot hold {what}."
            )


def as_id(field: Field) -> str:
    field.require((T.BinaryType,), "ids")
    if isinstance(field.kind, T.FloatType | T.DoubleType):
        return f"nanvl({field.sql}, CAST(NULL AS {field.kind.simpleString()}))"
    if not field.is_text:
        return field.sql
    if written_as_floats(field.sample):
        return f"regexp_replace({field.sql}, '[.]0$', '')"
    return case([(f"trim({field.sql}) != ''", field.sql)])


def as_number(field: Field, mark: str | None = None, semicolons: bool = False) -> str:
    """Either decimal mark is read. 1,500 needs `mark` or a telling sample; so does 1.500 among semicolons."""
    field.require((T.BooleanType,), "numbers")
    value, direct = field.sql, f"try_cast({field.sql} AS DOUBLE)"
    if not field.is_text or (field.hasty and field.all(r"-?\d+(\.\d+)?") and not semicolons and mark != "comma"):
        return direct
    shown = {
        name
        for text in set(field.sample)
        if len(fits := [name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, text)]) == 1
        for name in fits
    }
    mark = mark or (next(iter(shown)) if len(shown) == 1 else None)

    def spelled(name: str, old: str, new: str) -> str:
        cleaned = f"translate({value}, {literal(old + _SPACES)}, '{new}')"
        return case([(matches(value, _SPELLINGS[name]), f"try_cast({cleaned} AS DOUBLE)")])

    point, comma = spelled("point", ",", ""), spelled("comma", ",.", ".")
    if mark:
        return f"coalesce({comma}, {direct})" if mark == "comma" else f"coalesce({direct}, {point}, {comma})"
    certain = f"NOT {matches(value, _EITHER_SPELLING)}"
    if semicolons or shown:
        return case([(certain, f"coalesce({direct}, {point}, {comma})")])
    return f"coalesce({direct}, {case([(certain, f'coalesce({point}, {comma})')])})"


def as_seconds(field: Field, params: InputParams) -> str:
    """Seconds since 1970. The session's own time zone plays no part."""
    field.require(_TIME_TYPES, "times")
    if isinstance(field.kind, T.TimestampType):
        return f"unix_micros({field.sql}) / 1e6"
    text, zone = f"CAST({field.sql} AS STRING)", literal(" " + params.time_zone)
    if isinstance(field.kind, _TIME_TYPES):
        return _iso_seconds(text, zone)
    number = as_number(field, params.decimal_mark)
    form = params.time_format or _sampled_format(field)
    if form in _PER_SECOND:
        return f"{number} / {_PER_SECOND[form]}"
    if form == "spreadsheet":  # Days since 30 December 1899, on the wall clock.
        day = f"date_from_unix_date(try_cast(floor({number}) AS INT) - 25569)"
        return f"{_iso_seconds(f'CAST({day} AS STRING)', zone)} + round({number} % 1 * 86400)"
    if form:
        has_zone = re.search("[VzOXxZ]", re.sub("'[^']*'", "", form))
        return _parsed(text, form) if has_zone else _parsed(f"concat({text}, {zone})", form + " VV")
    if field.holds_dates:
        return _iso_seconds(text, zone)
    epoch = _epoch_seconds(field, text, zone, number)
    return epoch if field.holds_numbers else f"coalesce({_iso_seconds(text, zone)}, {epoch})"


def _epoch_seconds(field: Field, text: str, zone: str, value: str) -> str:
    """The unit follows from the size: 1e11 is the year 5138 in seconds, and 1973 in milliseconds."""
    if field.hasty and field.all(r"\d{9,10}") and not _is_named_as_day(field):
        return case([(f"abs({value}) < 1e11", value)])
    branches = [(f"{value} BETWEEN 1.97e13 AND 2.1e13", _parsed(f"concat({text}, {zone})", "yyyyMMddHHmmss VV"))]
    if _is_named_as_day(field):
        branches += [(f"{value} BETWEEN 1.9e7 AND 2.1e7", _parsed(f"concat({text}, {zone})", "yyyyMMdd VV"))]
    else:
        branches.insert(0, (f"abs({value}) < 1e11", value))
    branches += [(f"abs({value}) < 1e{11 + power}", f"{value} / 1e{power}") for power in (0, 3, 6, 9)]
    return case(branches)


def _iso_seconds(text: str, zone: str) -> str:
    moment = f"{_ISO_DAY}[ T]{_CLOCK}"
    zoned = case(
        [
            (matches(text, moment), f"concat({text}, {zone})"),
            (matches(text, _ISO_DAY), f"concat({text}, ' 00:00:00', {zone})"),
            (matches(text, f"{_ISO_DAY}[ T][0-9]{{1,2}}:[0-9]{{2}}:.*"), text),
            (matches(text, ".{16} ?[-+Z].*"), f"concat(left({text}, 16), ':00', substr({text}, 17))"),
        ]
    )
    return f"unix_micros(try_cast({zoned} AS TIMESTAMP)) / 1e6"


def _parsed(text: str, pattern: str) -> str:
    return f"unix_micros(CAST(try_to_timestamp({text}, {literal(pattern)}) AS TIMESTAMP)) / 1e6"


def _is_named_as_day(field: Field) -> bool:
    return bool(re.search("(date|day|^dt|^ds)$", plain(field.name)))


def _sampled_format(field: Field) -> str | None:
    """The spelling of the first values, unless it is ISO 8601 or a count since 1970."""
    if field.mostly(r"[2-6]\d{4}([.,]\d+)?"):
        return "spreadsheet" if _is_named_as_day(field) or field.mostly(r"\d+[.,]\d{4,}") else None
    if field.mostly(rf"[\d]+([.,]\d+)?|{_ISO_DAY}(?!.*[AP]M$).*"):
        return None
    days = {re.sub(rf" {_CLOCK}( [AP]M)?$", "", value) for value in field.sample}
    read: dict[str, dict[str, datetime]] = {form: {} for form in ("%Y-%m-%d", *_DATES)}
    for form, dates in read.items():
        for day in days:
            with contextlib.suppress(ValueError):
                dates[day] = datetime.strptime(day, form)
    best = max(read, key=lambda form: len(read[form]))
    if not read[best]:
        return None
    twelve_hours = any(value.endswith("M") for value in field.sample)
    clock = "[ h:mm[:ss] a]" if twelve_hours else "[ H:mm[:ss][.SSSSSS]]"

    def pattern(form: str) -> str:
        return re.sub("%.", lambda letter: _SPARK_LETTERS[letter[0]], form) + clock

    if rivals := [form for form in read if form != best and "%m" in form and len(read[form]) == len(read[best])]:
        raise InputError(
            f"Dates such as {min(days)!r} in the column {field.name!r} could have the day or the month first. "
            f"Say which with --time-format '{pattern(best)}' or --time-format '{pattern(rivals[0])}'."
        )
    if "%b" in best and read.get(best.replace("%b", "%B")) == read[best]:  # Only May was seen.
        return pattern(best).replace("MMM", "[MMMM][MMM]")
    return pattern(best)
