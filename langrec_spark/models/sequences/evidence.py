"""A model's tables as keyed lists, each a row of binary cells, which is how they travel to the blocks of queries."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels.evidence import KEY_SIZES, SLOTS, Evidence
from langrec_spark.kernels.packing import cells, joined, starts_of
from langrec_spark.models.blocks import per_block
from langrec_spark.models.sequences.sessions import SLOT_COLUMNS, Items, block_count

KEY = ["kind", "a", "b", "c"]  # Item codes, ascending, and then -1.
SCHEMA = "kind int, a int, b int, c int, targets binary, weights binary, by_value binary"
ENTRY_BYTES = 16


@dataclass(frozen=True)
class Shelf:
    """Lists in the form of SCHEMA."""

    rows: DataFrame
    kinds: tuple[int, ...]
    size: float  # In bytes, or more.


def entries(table: DataFrame, *names: str) -> DataFrame:
    """Name a table's key columns, target and value for `shelf`. A list that is one number has the target ''."""
    *key, target, value = names
    ids = {f"{new}_id": F.col(old) for new, old in zip("abc", key, strict=False)}
    ids |= {"target_id": F.col(target)} if target else {}
    return table.select(
        *(column.alias(name) for name, column in ids.items()), F.col(value).cast("double").alias("value")
    )


def both_ways(pairs: DataFrame) -> DataFrame:
    return pairs.selectExpr("stack(2, item_a, item_b, item_b, item_a) AS (item_a, item_b)", "count")


def shelf(tables: Mapping[int, DataFrame], items: Items) -> Shelf:
    """`entries` by kind -> their lists."""
    marked = (table.withColumn("kind", F.lit(kind)) for kind, table in tables.items())
    rows = functools.reduce(lambda all_, more: all_.unionByName(more, allowMissingColumns=True), marked)
    count, names = rows.count(), [*"abc", "target"]
    codes = {name: f"{name}_id" for name in names if f"{name}_id" in rows.columns}
    rows = items.coded(rows, **codes).withColumns({name: F.lit(-1) for name in names if name not in codes})
    blocks = block_count(rows, count)
    part = rows.select(F.pmod(F.xxhash64(*KEY), F.lit(blocks)).alias("block"), *KEY, "target", "value")
    return Shelf(per_block({"rows": part}, blocks, _pack, SCHEMA), tuple(tables), count * ENTRY_BYTES)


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
