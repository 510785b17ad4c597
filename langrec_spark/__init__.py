"""A batch recommender on PySpark. Every executor imports this file, so the public names load on first use."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "api.ratings": ("RatingsRecommender", "fit_ratings", "load_ratings", "recommend"),
    "api.sequences": ("SequenceRecommender", "fit_pooled", "fit_sequences", "load_sequences", "next_items"),
    "errors": ("GateError", "InputError", "LangrecError"),
    "models.catalogue": ("Rules",),
    "params.ratings": ("RatingsParams",),
    "params.sequences": ("SequenceParams",),
    "runtime.runs": ("StoredRun", "current_run", "read_current"),
}

__all__ = [
    "GateError",
    "InputError",
    "LangrecError",
    "RatingsParams",
    "RatingsRecommender",
    "Rules",
    "SequenceParams",
    "SequenceRecommender",
    "StoredRun",
    "current_run",
    "fit_pooled",
    "fit_ratings",
    "fit_sequences",
    "load_ratings",
    "load_sequences",
    "next_items",
    "read_current",
    "recommend",
]

if TYPE_CHECKING:
    from langrec_spark.api.ratings import RatingsRecommender, fit_ratings, load_ratings, recommend
    from langrec_spark.api.sequences import SequenceRecommender, fit_pooled, fit_sequences, load_sequences, next_items
    from langrec_spark.errors import GateError, InputError, LangrecError
    from langrec_spark.models.catalogue import Rules
    from langrec_spark.params.ratings import RatingsParams
    from langrec_spark.params.sequences import SequenceParams
    from langrec_spark.runtime.runs import StoredRun, current_run, read_current
else:  # Hidden from type checkers, which would otherwise accept any name.

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return resolve_name(f"{__name__}.{module}:{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
