"""Settings of the cluster checks."""

from dataclasses import dataclass

from langrec_spark.params.base import Params


@dataclass(frozen=True, kw_only=True)
class DoctorSettings(Params):
    """Options"""
