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
