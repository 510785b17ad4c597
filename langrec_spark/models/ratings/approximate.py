"""The neighbour search of linear cost, which only `max_raters` turns on.

Each item keeps the raters for whom it weighs most. A search of these finds a shortlist, which is then scored exactly.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import sparse
from langrec_spark.kernels.neighbours import best, rescored
from langrec_spark.kernels.similarity import candidate_weights
from langrec_spark.kernels.sparse import Sparse
from langrec_spark.models.blocks import per_block, to_blocks
from langrec_spark.models.catalogue import unpack_catalogue
from langrec_spark.models.ratings.neighbours import by_tiles, nearest_links
from langrec_spark.models.ratings.planning import BYTES_PER_ENTRY, SHARD_RESULTS, pool_blocks, pool_budget
from langrec_spark.models.ratings.pools import Pool
from langrec_spark.models.ratings.profiles import Collection
from langrec_spark.models.ratings.shards import (
    SHARD_SCHEMA,
    Shards,
    for_each_record,
    from_entries,
    packed,
    resharded,
    to_entries,
    transposed,
    unpacked,
)
from langrec_spark.models.ratings.shipping import Need, in_blocks
from langrec_spark.params.ratings import RatingsParams
from langrec_spark.tables import Keep

SHORTLIST = 4  # times k
RECALL_SAMPLE = 1_000


def approximate_links(
    queries: Shards, collection: Collection, catalogue: DataFrame, params: RatingsParams, keep: Keep
) -> Shards:
    similarity, width = params.similarity, SHORTLIST * params.k

    def search(asking: Sparse, offered: Sparse, totals: np.ndarray, known: Sparse | None) -> Sparse:
        return best(similarity, asking, offered, np.zeros(len(offered.codes)), len(totals), width, known)

    def rescore(
        block: int, own: pd.DataFrame, links: pd.DataFrame, pool: pd.DataFrame, items: pd.DataFrame
    ) -> pd.DataFrame:
        asking, totals = sparse.weighted(unpacked(own)), unpack_catalogue(items, None).total

        def best_of(shortlists: Sparse, offered: Sparse) -> Sparse:
            some = sparse.rows_for(asking, shortlists.codes)
            return rescored(*params.neighbour_formula, some, shortlists, sparse.weighted(offered), totals, params.k)

        batches = Pool(pool).batches(sparse.rows_for(unpacked(links), asking.codes))
        return packed(block % count, sparse.stacked(list(itertools.starmap(best_of, batches))))

    count = queries.count
    queries = resharded(queries, count * math.ceil(queries.rows * width / SHARD_RESULTS / count))
    cut = _cut(collection, catalogue, params).kept(keep, "cut_profiles")
    across = pool_blocks(cut.count, cut.entries * BYTES_PER_ENTRY, params.block_size)
    shortlists = by_tiles(queries, cut, catalogue, across, search, width).kept(keep, "shortlists")
    needs = {"pool": Need(shortlists, collection.users.shards, pool_budget(collection.size.entry_bytes))}
    parts, blocks = in_blocks({"own": queries, "links": shortlists}, needs, params.block_size)
    links = per_block({**parts, "items": to_blocks(catalogue, 0, blocks)}, blocks, rescore, SHARD_SCHEMA)
    return Shards(links, count, queries.rows, queries.rows * params.k)


def sampled_recall(
    queries: Shards, links: Shards, collection: Collection, catalogue: DataFrame, params: RatingsParams
) -> tuple[int, float]:
    """For a seeded sample of about RECALL_SAMPLE queries: its size, and the share of its true neighbours in `links`."""
    share, seed = min(1.0, RECALL_SAMPLE / queries.rows), params.seed

    def sampled(shard: int, rows: Sparse) -> Iterator[pd.DataFrame]:
        drawn = pd.util.hash_array(rows.codes.astype(np.int64) + (seed << 32)) / 2.0**64 <= share
        yield packed(0, sparse.rows_for(rows, rows.codes[drawn]))

    def sample(shards: Shards) -> Shards:
        frame = for_each_record(shards, sampled, SHARD_SCHEMA)
        return Shards(frame, 1, math.ceil(shards.rows * share), math.ceil(shards.entries * share))

    unlimited = replace(params, max_join=1e300)
    exact = to_entries(nearest_links(sample(queries), collection.users.shards, catalogue, collection.size, unlimited))
    found = to_entries(sample(links)).select("row", "column", F.lit(1).alias("found"))
    both = exact.join(found, ["row", "column"], "left")
    users, recall = both.selectExpr("count(distinct row)", "avg(coalesce(found, 0))").collect()[0]
    return users, 1.0 if recall is None else recall


def _cut(collection: Collection, catalogue: DataFrame, params: RatingsParams) -> Shards:
    """Profiles of candidate weights, in which an item has at most `max_raters` raters, whatever the sharding."""
    everyone, limit = collection.users.shards, params.max_raters or 0

    def heaviest(row: np.ndarray, column: np.ndarray, value: np.ndarray, **_: np.ndarray) -> Sparse:
        order = np.lexsort((column, -value, row))
        raters = sparse.from_sorted(row[order], column[order], value[order])
        return sparse.where(raters, sparse.places(raters) < limit)

    def weigh(block: int, own: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
        """Also cuts within the shard, so that no item brings more than shards × max_raters raters to one task."""
        rows, totals = sparse.weighted(unpacked(own)), unpack_catalogue(items, None).total
        weights = np.maximum(candidate_weights(*params.neighbour_formula, rows, totals)[0], 1e-300)  # 0 is "absent".
        return packed(block, heaviest(rows.columns, sparse.spread(rows, rows.codes), weights))

    parts = {"own": everyone.in_own_block(), "items": to_blocks(catalogue, 0, everyone.count)}
    by_item = to_entries(replace(everyone, frame=per_block(parts, everyone.count, weigh, SHARD_SCHEMA)))
    entries = min(everyone.entries, collection.item_count * limit)
    cut = Shards(from_entries(by_item.drop("rank"), everyone.count, heaviest), everyone.count, 0, entries)
    return transposed(cut, everyone.count, everyone.rows)
