"""Settings of the commands that look at results."""

from dataclasses import dataclass

from langrec_spark.params.base import Params


@dataclass(frozen=True, kw_only=True)
class ShowSettings(Params):
    """Options"""


@dataclass(frozen=True, kw_only=True)
class ExplainSettings(Params):
    """Options"""


@dataclass(frozen=True, kw_only=True)
class ExportSettings(Params):
    """Options"""
