"""The shuffle and the memory that an exact run will need, by the same planning that the run does."""

import math
from dataclasses import dataclass

from pyspark.sql import DataFrame

from langrec_spark.models.blocks import BROADCAST_ROWS
from langrec_spark.models.ratings import planning
from langrec_spark.models.ratings.cells import DICTIONARY_BYTES
from langrec_spark.models.ratings.planning import BYTES_PER_ENTRY, POOL_ENTRIES, JoinPlan, Size
from langrec_spark.params.ratings import RatingsParams

_IDLE_WORKER_BYTES = 250e6  # Python with pandas, Arrow and the kernels loaded.
_COPIES = 2.5  # Of what a task works on: as ratings, as weights, and in part as an index.
_NARROW_BYTES = 5
_ROW_BYTES, _LINK_BYTES, _ITEM_BYTES = 12, 10, 6  # In a shuffle file, after compression.
_DICTIONARY_VALUES = DICTIONARY_BYTES // 8


@dataclass(frozen=True)
class Costs:
    size: Size
    items: int
    plan: JoinPlan
    shuffle_bytes: float
    task_bytes: float


def costs_of(ratings: DataFrame, params: RatingsParams, cores: int) -> Costs:
    """Rows that repeat a user and item are counted each, so with many of them every figure is too high."""
    size, items = _measured(ratings, params, cores)
    users, entries, shards, join = size.rows, size.entries, size.shards, size.join
    plan = planning.join_plan(size, entries, shards, params)
    links = min(users * min(params.k, users), join)

    if plan.name == "rows":
        tasks, search = shards, (2 * entries + join) * _ROW_BYTES
    else:
        tasks = shards * plan.candidate_blocks
        merged = min(links * plan.candidate_blocks, join) if plan.candidate_blocks > 1 else 0
        search = plan.shipped_entries * size.entry_bytes + merged * _LINK_BYTES
    budget = planning.pool_budget(size.entry_bytes)
    pools = entries * shards if entries <= budget else min(entries * shards, links * entries / users)
    scoring = (entries + pools) * size.entry_bytes + links * _LINK_BYTES
    catalogues = (tasks + max(shards, pools / budget)) * items * _ITEM_BYTES
    # Packing the profiles, the gates' search for seen items, and giving ids to results where there are many users.
    rows = entries + (entries + users * params.n) + (2 * links if users > BROADCAST_ROWS else 0)
    shuffle = search + scoring + catalogues + rows * _ROW_BYTES

    held = min(entries, POOL_ENTRIES) + (entries + links) / shards + 2 * items
    pooled = min(entries, budget) * (2 * size.entry_bytes + _NARROW_BYTES)
    return Costs(size, items, plan, shuffle, _IDLE_WORKER_BYTES + _COPIES * held * BYTES_PER_ENTRY + pooled)


def _measured(ratings: DataFrame, params: RatingsParams, cores: int) -> tuple[Size, int]:
    by_item = ratings.groupBy("item_id").count().selectExpr("count(*)", "sum(count)", "sum(pow(count, 2))")
    items, entries, join = by_item.collect()[0]
    users = ratings.select("user_id").distinct().count()
    values = ratings.selectExpr("approx_count_distinct(rating)").collect()[0][0] if "rating" in ratings.columns else 1
    value_bytes = math.log2(values + 1) / 8 if values <= _DICTIONARY_VALUES else 8
    column_bytes = (math.log2(items * users / entries + 1) + 4) / 8  # The gaps between a user's items are stored.
    shards = planning.shard_count(users, entries, planning.results_per_user(users, params), cores, params.block_size)
    return Size(users, entries, shards, join, value_bytes + column_bytes + 8 * users / entries), items
