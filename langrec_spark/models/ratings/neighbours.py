"""The self-join on shared items, by rows or by tiles, and each user's k most similar users.

Links are shards whose row holds a user's neighbours and their similarities, best first.
"""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.kernels import sparse
from langrec_spark.kernels.neighbours import nearest
from langrec_spark.kernels.similarity import NOISE_BITS, UNITS, candidate_weights, in_units
from langrec_spark.kernels.sparse import Sparse
from langrec_spark.models.blocks import per_block, to_blocks
from langrec_spark.models.catalogue import unpack_catalogue
from langrec_spark.models.ranking import top_k
from langrec_spark.models.ratings.planning import Size, join_plan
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

Search = Callable[[Sparse, Sparse, np.ndarray], Sparse]  # Queries, candidates and item totals -> links.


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
        asking, offered = sparse.weighted(unpacked(mine)), sparse.weighted(unpacked(theirs))
        return packed(tile // across, search(asking, offered, unpack_catalogue(items, None).total))

    tiles = queries.count * across
    parts = {
        "mine": to_blocks(queries.frame, F.col("shard") * across, across).drop("shard"),
        "theirs": to_blocks(candidates.frame, F.col("shard") % across, queries.count, across).drop("shard"),
        "items": to_blocks(catalogue, 0, tiles),
    }
    found = replace(queries, frame=per_block(parts, tiles, join, SHARD_SCHEMA), entries=queries.rows * k)
    # With one block of candidates each query met them all in one tile, and there is nothing to merge.
    return found if across == 1 else _ranked(to_entries(found).drop("rank"), queries, k)


def _ranked(pairs: DataFrame, queries: Shards, k: int) -> Shards:
    best = top_k(pairs, per=["row"], by="value", tie="column", k=k).withColumnRenamed("rank", "time")
    return replace(queries, frame=from_entries(best, queries.count, by_time), entries=queries.rows * k)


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
