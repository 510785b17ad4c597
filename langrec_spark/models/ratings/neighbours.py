"""The self-join on shared items, by rows or by tiles, and each user's k most similar users.

Links are shards whose row holds a user's neighbours and their similarities, best first.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.kernels import sparse
from langrec_spark.kernels.neighbours import best_of_both, nearest
from langrec_spark.kernels.similarity import NOISE_BITS, UNITS, candidate_weights, in_units
from langrec_spark.kernels.sparse import Sparse
from langrec_spark.models.blocks import per_block, to_blocks
from langrec_spark.models.catalogue import unpack_catalogue
from langrec_spark.models.ranking import top_k
from langrec_spark.models.ratings.planning import POOL_ENTRIES, Size, join_plan
from langrec_spark.models.ratings.shards import (
    SHARD_SCHEMA,
    Shards,
    by_time,
    from_entries,
    in_pieces,
    packed,
    unpacked,
)
from langrec_spark.params.ratings import RatingsParams

Search = Callable[..., Sparse]  # Queries, candidates, item totals and the `known` links -> links.
_MERGED_AT_ONCE = 6  # The links of this many tiles fit in a task.


def nearest_links(
    queries: Shards, candidates: Shards, catalogue: DataFrame, size: Size, params: RatingsParams
) -> Shards:
    """`size` and `catalogue` describe the candidates. The links are sharded as the queries are."""
    plan = join_plan(size, queries.entries, queries.count, params)
    if plan.join_rows > params.max_join:
        raise InputError(
            f"The exact self-join has {plan.join_rows:.3g} rows, and max_join is {params.max_join:g}. "
            "Give --max-raters, such as 1000, for an approximate search of linear cost; or raise --max-join."
        )
    k = min(params.k, candidates.rows)
    if plan.name == "rows":
        return _ranked(_by_rows(queries, candidates, catalogue, params), queries, k)
    search = functools.partial(nearest, *params.neighbour_formula, k=k)
    return by_tiles(queries, candidates, catalogue, plan.candidate_blocks, search, k)


def by_tiles(queries: Shards, candidates: Shards, catalogue: DataFrame, across: int, search: Search, k: int) -> Shards:
    """A tile is a shard of queries against one of `across` blocks of candidates. Only each query's best k leave it."""

    def join(tile: int, mine: pd.DataFrame, theirs: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
        asking, totals = sparse.weighted(unpacked(mine)), unpack_catalogue(items, None).total
        links = sparse.rows_for(sparse.stacked([]), asking.codes)
        for offered in in_pieces(theirs, POOL_ENTRIES):
            links = search(asking, sparse.weighted(offered), totals, known=links)
            del offered  # Before the next piece is unpacked.
        return packed(tile, links)

    def merge(tile: int, found: pd.DataFrame) -> pd.DataFrame:
        each = (unpacked(records) for _, records in found.groupby("shard"))
        return packed(tile, functools.reduce(lambda left, right: best_of_both(left, right, k), each))

    tiles = queries.count * across
    parts = {
        "mine": to_blocks(queries.frame, F.col("shard") * across, across).drop("shard"),
        "theirs": to_blocks(candidates.frame, F.col("shard") % across, queries.count, across).drop("shard"),
        "items": to_blocks(catalogue, 0, tiles),
    }
    links, left = per_block(parts, tiles, join, SHARD_SCHEMA), across
    while left > 1:  # Until each shard of queries has one tile left, whose number is then that of the shard.
        fewer = math.ceil(left / _MERGED_AT_ONCE)
        numbered = links.withColumn("block", F.expr(f"shard div {left} * {fewer} + shard % {left} % {fewer}"))
        links, left = per_block({"found": numbered}, queries.count * fewer, merge, SHARD_SCHEMA), fewer
    return Shards(links, queries.count, queries.rows, queries.rows * k)


def _ranked(pairs: DataFrame, queries: Shards, k: int) -> Shards:
    best = top_k(pairs, per=["row"], by="value", tie="column", k=k).withColumnRenamed("rank", "time")
    return Shards(from_entries(best, queries.count, by_time), queries.count, queries.rows, queries.rows * k)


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


def _weight_rows(rows: Sparse, per_entry: np.ndarray, per_row: np.ndarray) -> pd.DataFrame:
    """Numbered columns: Spark matches them to the schema by position."""
    arrays = (sparse.spread(rows, rows.codes), rows.columns, per_entry, sparse.spread(rows, per_row))
    return pd.DataFrame(dict(enumerate(arrays)))
