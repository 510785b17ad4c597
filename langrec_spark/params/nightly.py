"""Settings of the nightly job."""

from dataclasses import dataclass
from typing import Literal

from langrec_spark.params.base import above, at_least, param
from langrec_spark.params.runs import OutputParams, RetentionParams


@dataclass(frozen=True, kw_only=True)
class NightlySettings(RetentionParams, OutputParams):
    """The night"""

    config: str = param("", required=True, help="TOML file with a section for each model to run")
    models: tuple[Literal["recommend", "next-items"], ...] = param(
        (), help="models to run; by default those with a section in the file"
    )
    date: str | None = param(None, help="last day of the window, as YYYY-MM-DD; by default yesterday")
    days: int | None = param(None, at_least(1), help="length of the window; by default all days up to the date")
    time_zone: str = param("UTC", help="zone in which days begin and end, such as Europe/Madrid")
    half_life: float | None = param(None, above(0), help="days after which a rating counts half")
