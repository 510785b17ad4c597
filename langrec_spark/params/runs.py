"""Where runs are kept and when they are published."""

from dataclasses import dataclass

from langrec_spark.params.base import Params, param


@dataclass(frozen=True, kw_only=True)
class OutputParams(Params):
    """Output"""

    output: str = param("", required=True, help="folder or URI that holds the runs")


@dataclass(frozen=True, kw_only=True)
class PublishParams(OutputParams):
    """Publishing"""


@dataclass(frozen=True, kw_only=True)
class PathSettings(Params):
    """Options"""


@dataclass(frozen=True, kw_only=True)
class RunsSettings(Params):
    """Options"""


@dataclass(frozen=True, kw_only=True)
class PublishSettings(Params):
    """Options"""


@dataclass(frozen=True, kw_only=True)
class RollbackSettings(Params):
    """Options"""


@dataclass(frozen=True, kw_only=True)
class PruneSettings(Params):
    """Options"""
