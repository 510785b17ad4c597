"""A model's tables as keyed lists, each a row of binary cells, which is how they travel to the blocks of queries."""

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels.evidence import DOUBLET, KEY_SIZES, PAIR, SINGLE, SLOTS, SUPPORT, TARGET, THIRD, Evidence
from langrec_spark.kernels.packing import cells, joined, starts_of
from langrec_spark.models.blocks import per_block, to_blocks
from langrec_spark.models.sequences.counts import Counts
from langrec_spark.models.sequences.sessions import SLOT_COLUMNS, Asked, Items, block_count
from langrec_spark.tables import DOUBLETS, PAIRS, SINGLES, TRIPLET_TARGETS, TRIPLETS, Keep

KEY = ["kind", "a", "b", "c"]  # Item codes, ascending, and then -1.
SCHEMA = "kind int, a int, b int, c int, targets binary, weights binary, by_value binary"
BYTES_PER_BLOCK = 120e6  # A task holds its lists about four times over, from Arrow's batch to the kernel's arrays.
COPIED_BYTES = 500e6  # Up to here, sending every list to every block is quicker than working out who needs which.

_ENTRY_BYTES = 16


@dataclass(frozen=True)
class Shelf:
    """Lists in the form of SCHEMA."""

    rows: DataFrame
    kinds: tuple[int, ...]
    size: float  # In bytes.

    def queries_that_fit(self, asked: Asked) -> float:
        """Found among the powers of two, by the expected size: a list goes to a block once, however many read it."""
        if self.size <= BYTES_PER_BLOCK:
            return math.inf
        readers = asked.rows.select(wanted_keys(self.kinds)).groupBy(*KEY).count()
        size, choices = F.length("targets") * (_ENTRY_BYTES / 4), [2**power for power in range(21)]
        chances = [F.least(F.col("count") * (queries / max(asked.count, 1)), F.lit(1.0)) for queries in choices]
        loads = self.rows.join(readers, KEY, "inner").agg(*(F.sum(size * chance) for chance in chances)).collect()[0]
        return max((n for n, load in zip(choices, loads, strict=True) if (load or 0) <= BYTES_PER_BLOCK), default=1)

    def sent_to(self, queries: DataFrame, blocks: int) -> DataFrame:
        if self.size <= BYTES_PER_BLOCK and self.size * blocks <= COPIED_BYTES:
            return to_blocks(self.rows, 0, blocks)
        return self.rows.join(queries.select("block", wanted_keys(self.kinds)).distinct(), KEY, "inner")


def entries(table: DataFrame, *names: str) -> DataFrame:
    """Name a table's key columns, target and value for `shelf`. A list that is one number has the target ''."""
    *key, target, value = names
    ids = {f"{new}_id": F.col(old) for new, old in zip("abc", key, strict=False)}
    ids |= {"target_id": F.col(target)} if target else {}
    return table.select(
        *(column.alias(name) for name, column in ids.items()), F.col(value).cast("double").alias("value")
    )


def table_entries(
    counts: Counts, doublets: DataFrame, singles: DataFrame, kinds: Iterable[int]
) -> dict[int, DataFrame]:
    """The `entries` of these kinds."""
    pairs = counts.pairs.selectExpr("stack(2, item_a, item_b, item_b, item_a) AS (item_a, item_b)", "count")
    turns = "item_a, item_b, item_c, item_a, item_c, item_b, item_b, item_c, item_a"
    thirds = counts.triplets.selectExpr(f"stack(3, {turns}) AS (item_a, item_b, item_c)", "count")
    supports = thirds.groupBy("item_c").agg(F.sum("count").alias("count"))
    tables = {
        DOUBLET: entries(doublets, *DOUBLETS.columns),
        SINGLE: entries(singles, *SINGLES.columns),
        PAIR: entries(pairs, *PAIRS.columns),
        THIRD: entries(thirds, *TRIPLETS.columns),
        SUPPORT: entries(supports, "item_c", "", "count"),
        TARGET: entries(counts.triplet_targets, *TRIPLET_TARGETS.columns),
    }
    return {kind: tables[kind] for kind in kinds}


def shelf(tables: Mapping[int, DataFrame], items: Items, keep: Keep, *, reused: bool = False) -> Shelf:
    """`entries` by kind -> their lists."""
    marked = (table.withColumn("kind", F.lit(kind)) for kind, table in tables.items())
    rows = functools.reduce(lambda all_, more: all_.unionByName(more, allowMissingColumns=True), marked)
    count, names = rows.count(), [*"abc", "target"]
    codes = {name: f"{name}_id" for name in names if f"{name}_id" in rows.columns}
    rows = items.coded(rows, **codes).select("*", *(F.lit(-1).alias(name) for name in names if name not in codes))
    blocks = block_count(rows, count)
    part = rows.select(F.pmod(F.xxhash64(*KEY), F.lit(blocks)).alias("block"), *KEY, "target", "value")
    lists, size = per_block({"rows": part}, blocks, _pack, SCHEMA), count * _ENTRY_BYTES
    return Shelf(keep("lists", lists) if reused or size > BYTES_PER_BLOCK else lists, tuple(tables), size)


def wanted_keys(kinds: Iterable[int]) -> Column:
    """For a row with SLOT_COLUMNS, a row of KEY for each list that it reads."""
    keys = []
    for kind in kinds:
        for slots in SLOTS[KEY_SIZES[kind]]:
            codes = F.array_sort(F.array(*(SLOT_COLUMNS[slot] for slot in slots)))
            key = [F.lit(kind), *(codes[at] if at < len(slots) else F.lit(-1) for at in range(3))]
            keys.append(F.struct(*(column.alias(name) for column, name in zip(key, KEY, strict=True))))
    return F.inline(F.array(*keys))


def unpacked(lists: pd.DataFrame) -> Evidence:
    starts = starts_of(lists["targets"], np.int32)
    return Evidence(
        starts=np.append(starts, starts[-1]),
        targets=joined(lists["targets"], np.int32),
        values=joined(lists["weights"], np.float64),
        by_value=joined(lists["by_value"], np.int32),
    )


def lists_of(lists: pd.DataFrame, slots: np.ndarray) -> np.ndarray:
    """(queries, 3) item codes -> (queries, kinds, 3): the row in `lists` of each of a query's lists."""
    which = np.full((len(slots), len(KEY_SIZES), 3), len(lists), np.int32)  # The empty list.
    for kind, rows in lists.groupby("kind").indices.items():
        size = KEY_SIZES[kind]
        known = pd.MultiIndex.from_frame(lists[KEY[1 : size + 1]].iloc[rows])
        for place, chosen in enumerate(SLOTS[size]):
            found = known.get_indexer(pd.MultiIndex.from_arrays(np.sort(slots[:, chosen]).T))
            which[found >= 0, kind, place] = rows[found[found >= 0]]
    return which


def _pack(block: int, rows: pd.DataFrame) -> pd.DataFrame:
    group = rows.groupby(KEY, sort=False).ngroup().to_numpy()
    order = np.argsort(group << 32 | rows["target"].to_numpy().astype(np.uint32))
    group, values = group[order], rows["value"].to_numpy()[order]
    starts = np.searchsorted(group, np.arange(group[-1] + 2))
    falling = pd.factorize(-values, sort=True)[0]
    by_value = np.argsort(group << 32 | falling, kind="stable") - starts[group]
    return (
        rows[KEY]
        .iloc[order[starts[:-1]]]
        .assign(
            targets=cells(rows["target"].to_numpy(np.int32)[order], starts),
            weights=cells(values, starts),
            by_value=cells(by_value.astype(np.int32), starts),
        )
    )
