"""Settings of the cluster checks."""

from dataclasses import dataclass

from langrec_spark.params.base import Params, param


@dataclass(frozen=True, kw_only=True)
class DoctorSettings(Params):
    """Checks"""

    output: str | None = param(None, help="folder or URI to check for write access, from the driver and the workers")
