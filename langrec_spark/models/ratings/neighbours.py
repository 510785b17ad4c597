"""The self-join on shared items, by rows or by tiles, and each user's k most similar users.

Links are shards whose row holds a user's neighbours and their similarities, best first.
"""

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import sparse
from langrec_spark.kernels.neighbours import nearest
from langrec_spark.kernels.similarity import NOISE_BITS, UNITS, candidate_weights, in_units
from langrec_spark.models.blocks import per_block, to_blocks
from langrec_spark.models.catalogue import unpack_catalogue
from langrec_spark.models.ranking import top_k
from langrec_spark.models.ratings.planning import JoinPlan, Size, join_plan
from langrec_spark.models.ratings.shards import (
    SHARD_SCHEMA,
    Shards,
    by_time,
    from_entries,
    packed,
    to_entries,
    unpacked,
)
from langrec_spark.params.ratings import RatingsParams


def nearest_links(
    queries: Shards, candidates: Shards, catalogue: DataFrame, size: Size, params: RatingsParams
) -> Shards:
    """`size` and `catalogue` describe the candidates. The links are sharded as the queries are."""
    plan = join_plan(size, queries.entries, queries.count, params)
    entries = queries.rows * min(params.k, candidates.rows)
    if plan.name == "rows":
        pairs = _by_rows(queries, candidates, catalogue, params)
    else:
        tiles = Shards(_by_tiles(queries, candidates, catalogue, plan, params), queries.count, queries.rows, entries)
        if plan.candidate_blocks == 1:  # Each query met every candidate in one tile, so there is nothing to merge.
            return tiles
        pairs = to_entries(tiles).drop("rank")
    best = top_k(pairs, per=["row"], by="value", tie="column", k=params.k).withColumnRenamed("rank", "time")
    return Shards(from_entries(best, queries.count, by_time), queries.count, queries.rows, entries)


def _by_tiles(
    queries: Shards, candidates: Shards, catalogue: DataFrame, plan: JoinPlan, params: RatingsParams
) -> DataFrame:
    """A tile is one shard of queries against one block of candidates. Only each query's best k leave it."""
    across = plan.candidate_blocks

    def search(tile: int, mine: pd.DataFrame, theirs: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
        totals = unpack_catalogue(items, None).total
        asking, offered = sparse.weighted(unpacked(mine)), sparse.weighted(unpacked(theirs))
        return packed(tile // across, nearest(*params.neighbour_formula, asking, offered, totals, params.k))

    tiles = queries.count * across
    parts = {
        "mine": to_blocks(queries.frame, F.col("shard") * across, across).drop("shard"),
        "theirs": to_blocks(candidates.frame, F.col("shard") % across, queries.count, across).drop("shard"),
        "items": to_blocks(catalogue, 0, tiles),
    }
    return per_block(parts, tiles, search, SHARD_SCHEMA)


def _by_rows(queries: Shards, candidates: Shards, catalogue: DataFrame, params: RatingsParams) -> DataFrame:
    """An item with n raters yields n² rows, so the weights are worked out before the join, once per rating."""

    def query_side(block: int, own: pd.DataFrame) -> pd.DataFrame:
        rows, unit = in_units(params.similarity, sparse.weighted(unpacked(own)))
        return _weight_rows(rows, rows.values, unit)

    def candidate_side(block: int, own: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
        rows, totals = sparse.weighted(unpacked(own)), unpack_catalogue(items, None).total
        return _weight_rows(rows, *candidate_weights(*params.neighbour_formula, rows, totals))

    mine = per_block(
        {"own": queries.in_own_block()}, queries.count, query_side, "row int, item int, query double, unit double"
    )
    parts = {"own": candidates.in_own_block(), "items": to_blocks(catalogue, 0, candidates.count)}
    theirs = per_block(parts, candidates.count, candidate_side, "column int, item int, weight double, offset double")
    shared = mine.join(theirs, "item", "inner").where(F.col("row") != F.col("column"))
    total = F.sum((F.col("query") * F.col("weight")).cast("long")) + (F.max("offset") * UNITS).cast("long")
    similarity = F.shiftright(total + (1 << (NOISE_BITS - 1)), NOISE_BITS) * F.max("unit")
    return shared.groupBy("row", "column").agg(similarity.alias("value"))


def _weight_rows(rows: sparse.Sparse, per_entry: np.ndarray, per_row: np.ndarray) -> pd.DataFrame:
    """Numbered columns: Spark matches them to the schema by position."""
    arrays = (sparse.spread(rows, rows.codes), rows.columns, per_entry, sparse.spread(rows, per_row))
    return pd.DataFrame(dict(enumerate(arrays)))
