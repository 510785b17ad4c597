"""Settings of the nightly job."""

from dataclasses import dataclass

from langrec_spark.params.base import Params


@dataclass(frozen=True, kw_only=True)
class NightlySettings(Params):
    """Options"""
