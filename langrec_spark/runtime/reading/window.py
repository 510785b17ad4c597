"""The days to read: as seconds for the rows, and as dates for the partitions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import InputParams
from langrec_spark.runtime.reading.columns import plain

_DAY_NAME = re.compile("(event|log|partition|p)?(date|day|dt|ds)")
_EARLIEST = date(1000, 1, 1)


@dataclass(frozen=True)
class Window:
    first: date
    last: date
    zone: ZoneInfo

    @classmethod
    def of(cls, params: InputParams) -> "Window | None":
        if not params.until:
            if params.days:
                raise InputError("days needs --until, the last day of the window.")
            return None
        last = min(max(date.fromisoformat(params.until), date(1400, 1, 1)), date(9000, 1, 1))
        return cls(last - timedelta(params.days - 1) if params.days else _EARLIEST, last, ZoneInfo(params.time_zone))

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time(), self.zone)

    @property
    def end(self) -> datetime:
        """The first moment after the window."""
        return datetime.combine(self.last + timedelta(1), time(), self.zone)

    def keeps(self, seconds: str) -> str:
        """SQL that keeps unreadable times too. It names the time once, since Spark parses it anew for each mention."""
        return f"coalesce(width_bucket({seconds}, {self.start.timestamp()}D, {self.end.timestamp()}D, 1), 1) = 1"

    def partition_filter(self, partitions: Mapping[str, str], *, exact: bool) -> str | None:
        """SQL over partition columns (name -> SQL) that keeps the window's days, or None if they hold no date.

        Unless `exact`, the days of the window in UTC are kept too, since a log may be cut at either midnight.
        """
        first, last = self.first, self.last
        if not exact:
            first = min(first, self.start.astimezone(timezone.utc).date())
            last = max(last, (self.end - timedelta(seconds=1)).astimezone(timezone.utc).date())
        named = {plain(name): sql for name, sql in partitions.items()}
        if "year" in named:
            parts = ["year", *(["month", *(["day"] if "day" in named else [])] if "month" in named else [])]
            if exact and len(parts) < 3:
                return None
            day = " + ".join(f"try_cast({named[part]} AS BIGINT) * {100 ** (2 - at)}" for at, part in enumerate(parts))
            unit = 100 ** (3 - len(parts))
        elif columns := [sql for name, sql in named.items() if _DAY_NAME.fullmatch(name)]:
            digits = f"regexp_extract(replace(CAST({columns[0]} AS STRING), '-', ''), '^((19|20)[0-9]{{6}})( |$)', 1)"
            day, unit = f"try_cast({digits} AS BIGINT)", 1
        else:
            return None
        low, high = (int(f"{bound:%Y%m%d}") // unit * unit for bound in (first, last))
        return f"coalesce({day} BETWEEN {low} AND {high}, {not exact})"

    def may_hold(self, file: str) -> bool:
        """False if the path names a day outside the window."""
        day = re.search(r"=(\d{4})-?(\d\d)-?(\d\d)/", file) or re.search(r"year=(\d+)/month=(\d+)/day=(\d+)/", file)
        return not day or self.first.timetuple()[:3] <= tuple(map(int, day.groups())) <= self.last.timetuple()[:3]

    def __str__(self) -> str:
        return f"{'' if self.first == _EARLIEST else f'from {self.first} '}until {self.last} ({self.zone.key})"
