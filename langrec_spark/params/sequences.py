"""Settings of the sequence model."""

from dataclasses import dataclass

from langrec_spark.params.base import Params


@dataclass(frozen=True, kw_only=True)
class NextItemsSettings(Params):
    """Options"""
