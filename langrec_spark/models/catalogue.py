"""The business rules, and the items' popularity, in the form that every scoring task gets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.kernels.packing import joined, offsets
from langrec_spark.kernels.selection import Catalogue
from langrec_spark.models.blocks import per_block

MAX_ITEMS = 10_000_000  # Every task holds some 50 bytes per item.
_ITEMS_PER_ROW = 1_000_000


@dataclass(frozen=True)
class Rules:
    """The tables that restrict lists. Ids have the same types as in the model's input."""

    allowed: DataFrame | None = None  # item_id
    blocked: DataFrame | None = None  # item_id
    excluded: DataFrame | None = None  # user_id or session_id, item_id
    categories: DataFrame | None = None  # item_id, category; an item may have several rows, or none


def check_item_count(items: int, what: str = "items") -> None:
    if items > MAX_ITEMS:
        raise InputError(f"The input has {items:,} distinct {what}; the limit is {MAX_ITEMS:,}. Drop the rarest ones.")


def packed_catalogue(items: DataFrame, item_count: int, rules: Rules) -> DataFrame:
    """(item_id, item, total, count) -> a few binary rows for `unpack_catalogue`. `item` is the code, from 0."""
    flagged = items.withColumn("allowed", F.lit(True))
    for table, wanted in ((rules.allowed, True), (rules.blocked, False)):
        if table is not None:
            listed = table.select("item_id").distinct().withColumn("listed", F.lit(True))
            flagged = flagged.join(listed, "item_id", "left")
            flagged = flagged.withColumn("allowed", F.col("allowed") & (F.col("listed").isNotNull() == wanted))
            flagged = flagged.drop("listed")
    block = (F.col("item") / _ITEMS_PER_ROW).alias("block")
    parts = {"items": flagged.select(block, "item", "total", "count", "allowed")}
    if rules.categories is not None:
        members = rules.categories.select("item_id", "category").dropna().distinct().join(items, "item_id", "inner")
        parts["members"] = members.select(block, "item", F.dense_rank().over(Window.orderBy("category")).alias("kind"))
    schema = "chunk int, totals binary, counts binary, flags binary, category_counts binary, categories binary"
    return per_block(parts, item_count // _ITEMS_PER_ROW + 1, _pack, schema)


def unpack_catalogue(rows: pd.DataFrame, max_per_category: int | None) -> Catalogue:
    rows = rows.sort_values("chunk")
    count, allowed = joined(rows["counts"], np.float64), joined(rows["flags"], np.bool_)
    listable = np.flatnonzero(allowed & (count > 0))
    return Catalogue(
        total=joined(rows["totals"], np.float64),
        count=count,
        allowed=allowed,
        popular=listable[np.argsort(-count[listable], kind="stable")].astype(np.int32),
        category_starts=offsets(joined(rows["category_counts"], np.int32)),
        categories=joined(rows["categories"], np.int32),
        max_per_category=max_per_category or np.iinfo(np.int32).max,
    )


def _pack(chunk: int, items: pd.DataFrame, members: pd.DataFrame | None = None) -> pd.DataFrame:
    items = items.sort_values("item")
    members = pd.DataFrame({"item": [], "kind": []}, dtype=int) if members is None else members.sort_values("item")
    arrays = {
        "totals": items["total"].to_numpy(np.float64),
        "counts": items["count"].to_numpy(np.float64),
        "flags": items["allowed"].to_numpy(np.bool_),
        "category_counts": np.bincount(members["item"] % _ITEMS_PER_ROW, minlength=len(items)).astype(np.int32),
        "categories": members["kind"].to_numpy(np.int32),
    }
    return pd.DataFrame({"chunk": [chunk], **{name: [array.tobytes()] for name, array in arrays.items()}})
