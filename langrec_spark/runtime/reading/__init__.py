"""Files and tables in, checked DataFrames out. `columns`, `dialect` and `titles` import no Spark, for `show`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langrec_spark.runtime.reading.checking import Input
    from langrec_spark.runtime.reading.interactions import check_events, check_ratings, read_events, read_ratings
    from langrec_spark.runtime.reading.side_tables import read_rules, read_table

__all__ = ["Input", "check_events", "check_ratings", "read_events", "read_ratings", "read_rules", "read_table"]

_MODULES = {"Input": "checking", "read_rules": "side_tables", "read_table": "side_tables"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return resolve_name(f"{__name__}.{_MODULES.get(name, 'interactions')}:{name}")
