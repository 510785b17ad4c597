"""Where input comes from and how it is read."""

from dataclasses import dataclass

from langrec_spark.params.base import Params, param


@dataclass(frozen=True, kw_only=True)
class InputParams(Params):
    """Input"""

    input: str | None = param(None, help="file, folder, glob or catalog table")


@dataclass(frozen=True, kw_only=True)
class RatingsInput(InputParams):
    """Reading ratings"""


@dataclass(frozen=True, kw_only=True)
class EventsInput(InputParams):
    """Reading events"""
