"""The shuffle and the memory that an exact run will need, by the same planning that the run does."""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from langrec_spark.models.ratings import planning
from langrec_spark.models.ratings.planning import BYTES_PER_ENTRY, POOL_ENTRIES, JoinPlan, Size
from langrec_spark.params.ratings import RatingsParams

_IDLE_WORKER_BYTES = 250e6  # Python with pandas, Arrow and the kernels loaded.
_COPIES = 3.5  # Of a task's input: as Arrow, as cells, as arrays, and as weights.
_BYTES_PER_ITEM = 21
_BYTES_PER_ROW = 40  # Of a shuffled row of a few numbers.


@dataclass(frozen=True)
class Costs:
    size: Size
    items: int
    plan: JoinPlan
    shuffle_bytes: float
    task_bytes: float


def costs_of(ratings: DataFrame, params: RatingsParams, cores: int) -> Costs:
    """Rows that repeat a user and item are counted each, so with many of them every figure is too high."""
    by_item = ratings.groupBy("item_id").count().selectExpr("count(*)", "sum(count)", "sum(pow(count, 2))")
    items, entries, join = by_item.collect()[0]
    users = ratings.select("user_id").distinct().count()
    shards = planning.shard_count(users, entries, planning.results_per_user(users, params), cores, params.block_size)
    size = Size(users, entries, shards, join)
    plan = planning.join_plan(size, entries, shards, params)
    links = min(users * min(params.k, users), join)

    packed = entries * 4 / 3  # An entry on its way to a profile also names its user.
    if plan.name == "rows":
        searched, ranked, blocks = 2 * entries, 2 * entries + join, shards
    else:
        searched, blocks = plan.shipped_entries, shards * plan.candidate_blocks
        ranked = min(links * plan.candidate_blocks, join) if plan.candidate_blocks > 1 else 0
    pools = min(entries * shards, links * entries / users) if entries > POOL_ENTRIES else entries * shards
    moved = packed + searched + (links if ranked else 0) + entries + links + pools
    shuffle = moved * BYTES_PER_ENTRY + ranked * _BYTES_PER_ROW + (blocks + shards) * items * _BYTES_PER_ITEM
    held = min(entries, POOL_ENTRIES) + (entries + links) / shards
    task = _IDLE_WORKER_BYTES + _COPIES * (held * BYTES_PER_ENTRY + items * _BYTES_PER_ITEM)
    return Costs(size, items, plan, shuffle, task)
