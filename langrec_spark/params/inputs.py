"""Where input comes from and how it is read."""

import datetime
import math
import zoneinfo
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from langrec_spark.errors import InputError
from langrec_spark.params.base import Params, above, at_least, at_most, below, param

NO_COLUMN = "none"  # The value of a column flag that says that the input has no such column.


def _is_encoding(name: str) -> str | None:
    try:
        "a".encode(name)
    except LookupError:
        return "the name of an encoding, such as utf-8, latin-1, windows-1252 or utf-16"
    return None


def _is_date(text: str) -> str | None:
    try:
        datetime.date.fromisoformat(text)
    except ValueError:
        return "a date such as 2024-01-31"
    return None


def _is_time_zone(name: str) -> str | None:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return "a time zone such as UTC or Europe/Madrid"
    return None


def _is_pair(text: str) -> str | None:
    return None if "=" in text else "written as name=value"


@dataclass(frozen=True, kw_only=True)
class TextParams(Params):
    """Text files"""

    encoding: str = param("utf-8", _is_encoding, help="encoding of every delimited text file")


@dataclass(frozen=True, kw_only=True)
class InputParams(TextParams):
    """Input"""

    input: str | None = param(None, help="file, folder, glob or catalog table")
    format: str | None = param(None, help="csv, json, parquet, table or any Spark format; by default from the name")
    read_options: tuple[str, ...] = param((), _is_pair, help="options for Spark's reader, each as name=value")
    separator: str | None = param(None, help="separator of delimited text, or tab or space; by default detected")
    header: bool | None = param(None, help="whether delimited text has a header; by default detected")
    multiline: bool = param(False, help="quoted fields may hold line breaks; each file is then read by one task")
    decimal_mark: Literal["point", "comma"] | None = param(None, help="settles numbers such as 1,500 and 1.500")
    time_format: str | None = param(
        None, help="a Spark pattern such as d/M/yyyy, or seconds, milliseconds, microseconds, nanoseconds, spreadsheet"
    )
    time_zone: str = param("UTC", _is_time_zone, help="zone of --until, and of times that name none")
    max_bad_share: float = param(0.0, at_least(0), below(1), help="share of rows that may be set aside as malformed")

    user_column: str | None = param(None, help="name, or number from 1, of the user column")
    item_column: str | None = param(None, help="name or number of the item column")
    time_column: str | None = param(None, help="name or number of the time column, or none")
    category_column: str | None = param(None, help="name or number of the category column of --items")

    until: str | None = param(None, _is_date, help="last day to read, such as 2024-01-31")
    days: int | None = param(None, at_least(1), at_most(100_000), help="days to read, ending with --until")
    half_life: float | None = param(None, above(0), help="days in which a rating loses half its weight")

    def __post_init__(self) -> None:
        # TOML has types of its own for what the command line gives as text.
        for name, value in vars(self).items():
            if (name == "until" and isinstance(value, datetime.date)) or (
                name.endswith("_column") and type(value) is int
            ):
                object.__setattr__(self, name, str(value))
            elif name in ("read_options", "event_weights") and isinstance(value, Mapping):
                object.__setattr__(self, name, [f"{key}={one}" for key, one in value.items()])
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class RatingsInput(InputParams):
    """Reading ratings"""

    rating_column: str | None = param(None, help="name or number of the rating column, or none to count each row as 1")
    event_column: str | None = param(None, help="name or number of the column that --event-weights reads")
    event_weights: tuple[str, ...] = param(
        (), _is_pair, help="weight of each event type, such as view=1 purchase=5; *=0 covers all other types"
    )
    negative_ratings: Literal["refuse", "seen"] = param(
        "refuse", help="seen: a negative rating marks its item as seen and carries no weight"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.event_column and not self.weights_by_event():
            raise InputError("event_column needs --event-weights, such as view=1 purchase=5.")
        self.weights_by_event()

    def weights_by_event(self) -> dict[str, float]:
        """The weights by event type in lower case."""
        weights: dict[str, float] = {}
        for pair in (pair for text in self.event_weights for pair in text.split(",") if pair.strip()):
            name, _, value = (part.strip().lower() for part in pair.rpartition("="))
            try:
                weight = float(value)
            except ValueError:
                weight = math.nan
            if not name or name in weights or not 0 <= weight < math.inf:
                raise InputError(
                    f"event_weights must give each type one weight of 0 or more, as in view=1, not {pair!r}."
                )
            weights[name] = weight
        return weights


@dataclass(frozen=True, kw_only=True)
class EventsInput(InputParams):
    """Reading events"""

    session_column: str | None = param(None, help="name or number of the session column, or none to go by user")
    position_column: str | None = param(None, help="name or number of the column that orders a session, or none")
