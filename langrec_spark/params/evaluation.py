"""Settings of evaluate, tune and axioms."""

from dataclasses import dataclass

from langrec_spark.params.base import Params


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(Params):
    """Options"""


@dataclass(frozen=True, kw_only=True)
class TuneSettings(Params):
    """Options"""


@dataclass(frozen=True, kw_only=True)
class AxiomsSettings(Params):
    """Options"""
