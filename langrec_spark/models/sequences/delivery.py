"""Blocks of queries, each with the lists that it reads and the business rules."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels.evidence import Evidence, Queries
from langrec_spark.kernels.packing import joined, offsets, starts_of
from langrec_spark.kernels.selection import Catalogue
from langrec_spark.models.blocks import cores, per_block, to_blocks
from langrec_spark.models.catalogue import Rules, packed_catalogue, unpack_catalogue
from langrec_spark.models.sequences.evidence import KEY, Shelf, lists_of, unpacked, wanted_keys
from langrec_spark.models.sequences.sessions import SLOT_COLUMNS, Items, session_block
from langrec_spark.models.staging import Keep
from langrec_spark.params.sequences import SequenceParams

_BYTES_PER_BLOCK = 120e6  # A task holds its lists about four times over, from Arrow's batch to the kernel's arrays.
_SLOTS_PER_BLOCK = 1_500_000
_MIN_QUERIES_PER_TASK = 1_000
_COPIED_BYTES = 500e6  # Up to here, sending every list to every block is quicker than working out who needs which.


@dataclass(frozen=True)
class Block:
    rows: pd.DataFrame  # The queries, as `sessions.packed` has them.
    queries: Queries
    slots: np.ndarray  # (queries, 3) item codes
    evidence: Evidence
    which: np.ndarray  # see `evidence.lists_of`
    catalogue: Catalogue


@dataclass(frozen=True)
class Asked:
    """Queries in the form of `sessions.packed`."""

    rows: DataFrame
    count: int
    name: str  # Tells apart what is kept for them.


def per_query_block(
    asked: Asked,
    shelf: Shelf,
    items: Items,
    rules: Rules,
    params: SequenceParams,
    keep: Keep,
    run: Callable[[Block], pd.DataFrame],
    schema: str,
) -> DataFrame:
    tasks = min(cores(asked.rows.sparkSession), asked.count // _MIN_QUERIES_PER_TASK + 1)
    size = params.block_size or _SLOTS_PER_BLOCK // params.n
    lists = shelf.rows
    if shelf.size > _BYTES_PER_BLOCK:
        lists = keep(f"{asked.name}_lists", lists)
        size = min(size, _queries_that_fit(asked, lists, shelf))
    blocks = tasks * math.ceil(max(asked.count, 1) / size / tasks)
    queries = asked.rows.drop("length", "rarities").withColumn("block", session_block(blocks))
    if shelf.size <= _BYTES_PER_BLOCK and shelf.size * blocks <= _COPIED_BYTES and not params.block_size:
        lists = to_blocks(lists, 0, blocks)
    else:
        lists = lists.join(queries.select("block", wanted_keys(shelf.kinds)).distinct(), KEY, "inner")
    parts = {
        "queries": queries,
        "lists": lists,
        "catalogue": to_blocks(packed_catalogue(items.rows, items.count, rules), 0, blocks),
    }
    if rules.excluded is not None:
        excluded = items.coded(rules.excluded.dropna(), item="item_id").where(F.col("item") >= 0)
        parts["excluded"] = excluded.select(session_block(blocks), "session_id", "item")
    repeats, per_category = params.repeats, params.max_per_category

    def call(
        block: int,
        queries: pd.DataFrame,
        lists: pd.DataFrame,
        catalogue: pd.DataFrame,
        excluded: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        if queries.empty:
            return pd.DataFrame()
        slots = queries[list(SLOT_COLUMNS)].to_numpy(np.int32)
        arrays = _queries(queries, excluded, repeats)
        return run(
            Block(
                queries,
                arrays,
                slots,
                unpacked(lists),
                lists_of(lists, slots),
                unpack_catalogue(catalogue, per_category),
            )
        )

    return per_block(parts, blocks, call, schema)


def _queries_that_fit(asked: Asked, lists: DataFrame, shelf: Shelf) -> int:
    """The largest power of two of queries whose lists fit in a block on average. A list goes to a block once."""
    readers = asked.rows.select(wanted_keys(shelf.kinds)).groupBy(*KEY).count()
    size = (F.length("targets") + F.length("weights") + F.length("by_value")).cast("double")
    sizes = [2**power for power in range(21)]
    reached = [F.least(F.col("count") * (queries / max(asked.count, 1)), F.lit(1.0)) for queries in sizes]
    loads = lists.join(readers, KEY, "inner").agg(*(F.sum(size * chance) for chance in reached)).collect()[0]
    return max(
        (queries for queries, load in zip(sizes, loads, strict=True) if (load or 0) <= _BYTES_PER_BLOCK), default=1
    )


def _queries(rows: pd.DataFrame, excluded: pd.DataFrame | None, repeats: bool) -> Queries:
    starts, items = starts_of(rows["views"], np.int32), joined(rows["views"], np.int32)
    owners = np.repeat(np.arange(len(rows)), np.diff(starts))
    barred = np.where(repeats, np.int32(-1), items)
    if excluded is not None:
        owners = np.append(owners, pd.Index(rows["session_id"]).get_indexer(excluded["session_id"]))
        barred = np.append(barred, excluded["item"].to_numpy(np.int32))
    known = (owners >= 0) & (barred >= 0)
    owners, barred = owners[known], barred[known]
    return Queries(starts, items, offsets(np.bincount(owners, minlength=len(rows))), barred[np.argsort(owners)])
