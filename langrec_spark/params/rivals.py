"""Settings of the rivals."""

from dataclasses import dataclass
from typing import Literal

from langrec_spark.params.base import Params, above, at_least, at_most, param

_FACTOR = (above(0), at_most(1))


@dataclass(frozen=True, kw_only=True)
class AlsParams(Params):
    """The rival als"""

    als_rank: int = param(64, at_least(1), at_most(512), help="factors")
    als_iterations: int = param(10, at_least(1), at_most(15), help="passes; many more overflow the stack in MLlib")
    als_reg: float = param(0.3, above(0), help="MLlib's regParam")
    als_alpha: float = param(1.0, above(0), help="the confidence in a rating r is 1 + alpha · ln(1 + r)")


@dataclass(frozen=True, kw_only=True)
class ItemKnnParams(Params):
    """The rival item-knn"""

    knn_k: int = param(50, at_least(1), at_most(1_000), help="similar items per item")
    knn_damping: Literal["none", "log", "binary"] = param("log", help="weigh a rating r as r, ln(1 + r) or 1")


@dataclass(frozen=True, kw_only=True)
class SessionKnnParams(Params):
    """The rival session-knn"""

    sknn_k: int = param(500, at_least(1), help="neighbouring sessions per query")
    sknn_sample: int = param(2_000, at_least(1), help="sessions read per query item: those with the highest ids")
    sknn_recency: float = param(0.7, *_FACTOR, help="weight of a query item, relative to the one after it")
    sknn_distance: float = param(0.9, *_FACTOR, help="weight left after each step away from the shared item")
    sknn_earlier: float = param(1.0, *_FACTOR, help="weight of a neighbour's items from before the shared item")
    sknn_idf: float = param(0.0, at_least(0), at_most(8), help="an item's score is times its IDF to this power")
