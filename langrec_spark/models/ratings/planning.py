"""Block sizes and the choice of plan. They follow from the data, and never change a result."""

import math
from dataclasses import dataclass

from langrec_spark.params.ratings import RatingsParams

BYTES_PER_ENTRY = 12  # As arrays, and at worst as cells.
SHARD_ENTRIES = 2_200_000  # The ratings of one block of queries.
SHARD_RESULTS = 4_000_000  # Their neighbours and list rows.
POOL_ENTRIES = 9_000_000  # The ratings of other users that a task has as arrays at one time: candidates or neighbours.
POOL_BYTES = POOL_ENTRIES * BYTES_PER_ENTRY  # What a task gets of them as cells.
NARROW_ENTRIES = 36_000_000  # What it holds of them in a `Pool`, if their cells are small enough.
WEIGHT_ENTRIES = 20_000_000  # The item weights of a blend that it holds, beside a pool of half the size.
_ROWS_PER_CORE = 2_000  # Each block gets its own copy of the candidates, so smaller ones cost more than they save.
_TINY_JOIN = 20_000  # Spark joins this many rows sooner than a worker loads the kernels.
_JOIN_ROW_COST = 10  # A row of the SQL join costs about as much as shipping this many ratings to a tile.


def results_per_user(users: int, params: RatingsParams) -> int:
    """A row of a list takes about three times the memory of a neighbour."""
    return min(params.k, users) + 3 * params.n


def shard_count(rows: int, entries: int, results_per_row: int, cores: int, block_size: int | None) -> int:
    if block_size:
        return max(1, math.ceil(rows / block_size))
    for_memory = math.ceil(max(entries / SHARD_ENTRIES, rows * results_per_row / SHARD_RESULTS, 1))
    if for_memory >= cores:
        return min(math.ceil(for_memory / cores) * cores, max(rows, 1))  # Whole waves of tasks.
    return max(for_memory, min(cores, max(rows // _ROWS_PER_CORE, 2 if entries * results_per_row > 1e6 else 1)))


@dataclass(frozen=True)
class Size:
    """Of a matrix of ratings."""

    rows: int
    entries: int
    shards: int
    join: float  # Σ over columns of (its entries)²: the rows of the self-join
    entry_bytes: float = BYTES_PER_ENTRY  # as cells


@dataclass(frozen=True)
class JoinPlan:
    name: str  # rows or tiles
    join_rows: float
    query_blocks: int
    candidate_blocks: int
    shipped_entries: int  # by the tiles plan


def pool_budget(entry_bytes: float) -> int:
    """The most entries of a `Pool`."""
    return min(NARROW_ENTRIES, int(POOL_BYTES / entry_bytes))


def pool_blocks(shards: int, cell_bytes: float, block_size: int | None) -> int:
    """The fewest groups of whole shards that each fit in a task."""
    return shards if block_size else math.ceil(shards / max(1, POOL_BYTES * shards // max(cell_bytes, 1)))


def join_plan(size: Size, query_entries: int, query_blocks: int, params: RatingsParams) -> JoinPlan:
    candidate_blocks = pool_blocks(size.shards, size.entries * size.entry_bytes, params.block_size)
    join_rows = size.join * min(1, query_entries / max(size.entries, 1))
    shipped = query_entries * candidate_blocks + size.entries * query_blocks
    rows_are_cheaper = size.join <= _TINY_JOIN or (join_rows + size.entries) * _JOIN_ROW_COST < shipped
    name = params.plan if params.plan != "auto" else "rows" if rows_are_cheaper else "tiles"
    return JoinPlan(name, join_rows, query_blocks, candidate_blocks, shipped)
