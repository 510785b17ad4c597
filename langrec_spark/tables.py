"""Every table that is published or passed between layers, declared once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# keep(name, table) returns the same rows, computed only once. Its maker owns the storage: a cache, or a run's folder.
Keep = Callable[[str, "DataFrame"], "DataFrame"]


@dataclass(frozen=True)
class Table:
    """`key` identifies a row. Ids keep the type that they came in with, so no types are declared."""

    name: str
    key: tuple[str, ...]
    values: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.key + self.values


USER_TOTALS = Table("user_totals", ("user_id",), ("total", "count"))
ITEM_TOTALS = Table("item_totals", ("item_id",), ("total", "count"))
NEIGHBOURS = Table("neighbours", ("user_id", "neighbour_id"), ("rank", "similarity"))
RECOMMENDATIONS = Table("recommendations", ("user_id", "item_id"), ("rank", "score", "source"))
SIMILAR_ITEMS = Table("similar_items", ("item_id", "similar_id"), ("rank", "similarity"))

# What a ratings run stores so that it can be shown, explained, resumed and scored against.
USER_CODES = Table("user_codes", ("user_id",), ("user",))
ITEM_CODES = Table("item_codes", ("item_id",), ("item", "total", "count"))
PROFILES, LINKS, ITEM_WEIGHTS = (
    Table(name, ("shard",), ("count", "codes", "lengths", "entries")) for name in ("profiles", "links", "item_weights")
)

SESSIONS, QUERIES = (Table(name, ("session_id", "item_id"), ("position",)) for name in ("sessions", "queries"))
PAIRS = Table("pairs", ("item_a", "item_b"), ("count",))
TRIPLETS = Table("triplets", ("item_a", "item_b", "item_c"), ("count",))
TRIPLET_TARGETS = Table("triplet_targets", ("item_a", "item_b", "item_c", "target_id"), ("count",))
DOUBLETS = Table("doublets", ("item_a", "item_b", "target_id"), ("probability",))
SINGLES = Table("singles", ("item_a", "target_id"), ("probability",))
COEFFICIENTS = Table("coefficients", ("item_a", "item_b"), ("coefficient",))
NEXT_ITEMS = Table("next_items", ("session_id", "item_id"), ("rank", "score", "source"))

METRICS = Table("metrics", ("model", "metric"), ("value",))
