"""One coefficient per doublet (Eq. 9), by the paper's greedy search, with independent doublets fitted side by side.

Items are numbered from 0 in id order and fall into g groups by their number mod g. The doublets (a, b) are fitted in
the order of (a + b) mod g, then a, then b. Within one value of that sum, two doublets either join the same two groups
or share no item, and so no triplet: each pair of groups is one task of a round.
"""

import functools
import math

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import coefficients as search
from langrec_spark.kernels.evidence import DOUBLET, TARGET
from langrec_spark.kernels.packing import offsets
from langrec_spark.models.blocks import per_block
from langrec_spark.models.sequences.counts import Counts
from langrec_spark.models.sequences.evidence import KEY, entries, lists_of, shelf, unpacked, wanted_keys
from langrec_spark.models.sequences.sessions import SLOT_COLUMNS, Items
from langrec_spark.tables import COEFFICIENTS, DOUBLETS, TRIPLET_TARGETS, Keep

TRIPLETS_PER_TASK = 200_000

_SCHEMA = "a int, b int, coefficient double"


def coefficients(counts: Counts, doublets: DataFrame, items: Items, keep: Keep, groups: int | None = None) -> DataFrame:
    """-> COEFFICIENTS, for every doublet that has a target."""
    tables = {
        DOUBLET: entries(doublets, *DOUBLETS.columns),
        TARGET: entries(counts.triplet_targets, *TRIPLET_TARGETS.columns),
    }
    lists = shelf(tables, items, keep, reused=True).rows
    truths = lists.where(F.col("kind") == TARGET)
    if groups is None:  # A task sees about 6 / g² of the triplets.
        triplets = truths.count()
        groups = 1 if triplets <= TRIPLETS_PER_TASK else math.ceil(math.sqrt(6 * triplets / TRIPLETS_PER_TASK))
    # Only the coefficients that left 1 pass through the driver. As tables, each round would double the query plan.
    moved = pd.DataFrame({"a": [], "b": [], "coefficient": []})
    for turn in range(groups):
        rows = _round(lists, truths, moved, turn, groups, items.count).collect()
        found = pd.DataFrame(rows, columns=moved.columns)
        moved = found if moved.empty else moved if found.empty else pd.concat([moved, found])
    changes = lists.sparkSession.createDataFrame(list(moved.itertuples(index=False, name=None)), _SCHEMA)
    every = lists.where(F.col("kind") == DOUBLET).join(changes, ["a", "b"], "left").fillna(1.0, ["coefficient"])
    return items.named(every, item_a="a", item_b="b").select(*COEFFICIENTS.columns)


def _round(lists: DataFrame, truths: DataFrame, moved: pd.DataFrame, turn: int, groups: int, items: int) -> DataFrame:
    tasks = (
        F.when((F.col(x) + F.col(y)) % groups == turn, F.least(F.col(x) % groups, F.col(y) % groups))
        for x, y in ("ab", "ac", "bc")
    )
    truths = truths.withColumn("block", F.coalesce(*tasks)).dropna(subset="block")
    slots = truths.select("block", *(F.col(code).alias(slot) for code, slot in zip("abc", SLOT_COLUMNS, strict=True)))
    read = lists.join(slots.select("block", wanted_keys([DOUBLET])).distinct(), KEY, "inner")
    fit = functools.partial(_fit, moved=moved, turn=turn, groups=groups, items=items)
    return per_block({"lists": truths.unionByName(read)}, groups, fit, _SCHEMA)


def _fit(block: int, lists: pd.DataFrame, *, moved: pd.DataFrame, turn: int, groups: int, items: int) -> pd.DataFrame:
    lists = lists.sort_values(KEY, ignore_index=True)
    truths = np.flatnonzero(lists["kind"] == TARGET)
    doublets = np.ascontiguousarray(lists_of(lists, lists[KEY[1:]].to_numpy()[truths])[:, DOUBLET])
    values = (
        lists[["a", "b"]].merge(moved, how="left", on=["a", "b"])["coefficient"].fillna(1.0).to_numpy(np.float64, True)
    )
    due = ((lists["a"] + lists["b"]) % groups == turn).to_numpy()
    places = np.flatnonzero(due[doublets.ravel()])
    order, sizes = np.unique(doublets.ravel()[places], return_counts=True)
    places = places[np.argsort(doublets.ravel()[places])]
    search.fit(unpacked(lists), truths, doublets, order, offsets(sizes), places, values, items)
    return lists[["a", "b"]].assign(coefficient=values).iloc[order[values[order] != 1]]
