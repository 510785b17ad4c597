"""Blocks of users -> a grouped pandas UDF -> their lists. A block gets each profile that it needs once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from langrec_spark.kernels import sparse
from langrec_spark.kernels.mixture import mixture_lists
from langrec_spark.kernels.neighbourhoods import Lists, Neighbourhoods
from langrec_spark.kernels.reasons import Reasons, mixture_reasons, rm2_reasons
from langrec_spark.kernels.rm2 import rm2_lists
from langrec_spark.kernels.selection import Catalogue, new_picker
from langrec_spark.kernels.similarity import overlaps
from langrec_spark.kernels.smoothing import smoothed
from langrec_spark.kernels.sparse import Sparse
from langrec_spark.models.blocks import per_block, to_blocks
from langrec_spark.models.catalogue import unpack_catalogue
from langrec_spark.models.ratings.planning import POOL_ENTRIES, WEIGHT_ENTRIES, pool_budget
from langrec_spark.models.ratings.pools import Pool
from langrec_spark.models.ratings.profiles import Collection
from langrec_spark.models.ratings.shards import Shards, unpacked
from langrec_spark.models.ratings.shipping import Need, in_blocks
from langrec_spark.params.ratings import RatingsParams

NO_REASON = -1
_SCHEMA = "setting int, user int, item int, rank int, score double, scored boolean, because int"


class Block(NamedTuple):
    """What is scored at one time. All but `pool` and `item_weights` have a row for each of its users."""

    histories: Sparse
    excluded: Sparse
    links: Sparse
    pool: Sparse  # the neighbours' profiles
    item_weights: Sparse  # a row for every item
    catalogue: Catalogue


class Scored(NamedTuple):
    lists: Lists
    neighbourhoods: Neighbourhoods
    factors: np.ndarray | None  # of the two sides of a linear scorer


def block_parts(
    queries: Shards, links: Shards | None, collection: Collection, item_weights: Shards | None, catalogue: DataFrame,
    params: RatingsParams, **per_user: Shards,
) -> tuple[dict[str, DataFrame], int]:  # fmt: skip
    """The parts for `open_blocks`, and the number of blocks. Each of `per_user` is sharded as the queries are."""
    own = {"histories": queries, "links": links, **per_user}
    needs = {}
    if links:  # Beside the weights of a blend it gets half of the task.
        budget = pool_budget(collection.size.entry_bytes) // (2 if item_weights else 1)
        needs["pool"] = Need(links, collection.users.shards, budget)
    if item_weights:
        weights = item_weights.counted() if item_weights.entries > WEIGHT_ENTRIES else item_weights
        needs["item_weights"] = Need(queries, weights, WEIGHT_ENTRIES)
    parts, blocks = in_blocks({name: shards for name, shards in own.items() if shards}, needs, params.block_size)
    return {**parts, "items": to_blocks(catalogue, 0, blocks)}, blocks


def open_blocks(max_per_category: int | None, items: pd.DataFrame, **parts: pd.DataFrame) -> Iterator[Block]:
    """A task's users, as many at a time as have neighbours that fit in memory."""
    catalogue = unpack_catalogue(items, max_per_category)
    given = defaultdict(pd.DataFrame, parts)
    histories, excluded, links = (unpacked(given[name]) for name in ("histories", "excluded", "links"))
    item_weights = sparse.rows_for(unpacked(given["item_weights"], np.float32), np.arange(len(catalogue.total)))
    aim = POOL_ENTRIES - len(item_weights.columns) // 4  # The weights take the room of some of the profiles.
    for own, pool in Pool(given["pool"]).batches(sparse.rows_for(links, histories.codes), aim):
        rated, barred = (sparse.rows_for(rows, own.codes) for rows in (histories, excluded))
        yield Block(rated, barred, own, sparse.weighted(pool), item_weights, catalogue)
        del pool  # Before the next one is widened.


def coded_lists(parts: dict[str, DataFrame], blocks: int, settings: Sequence[RatingsParams]) -> DataFrame:
    """The lists under each of `settings`, which share their links and differ only in k and in how items are scored."""

    def score(number: int, **rows: pd.DataFrame) -> pd.DataFrame:
        return pd.concat(map(list_rows, open_blocks(settings[0].max_per_category, **rows)))

    def list_rows(block: Block) -> pd.DataFrame:
        return pd.concat(_list_rows(block, params, index) for index, params in enumerate(settings))

    return per_block(parts, blocks, score, _SCHEMA)


def score_block(block: Block, params: RatingsParams) -> Scored:
    users, catalogue = len(block.histories.codes), block.catalogue
    shape = (users, min(params.n, len(catalogue.total)))
    lists = Lists(np.zeros(shape, np.int32), np.zeros(shape), np.zeros(users, np.int64), np.zeros(users, np.int64))
    hoods = _neighbourhoods(block, params)
    if params.method == "rm2":
        rm2_lists(hoods, catalogue, new_picker(catalogue), lists)
        return Scored(lists, hoods, None)
    share = params.item_share if params.method == "blend" else 0.0
    weights = block.item_weights
    if not share:  # In a sweep the block may hold them for another setting.
        weights = weights._replace(starts=np.zeros_like(weights.starts))
    return Scored(lists, hoods, mixture_lists(hoods, weights, share, catalogue, new_picker(catalogue), lists))


def reasons_for(block: Block, scored: Scored, user: int, items: np.ndarray) -> Reasons:
    """`user` is a place in the block."""
    if scored.factors is None:
        return rm2_reasons(scored.neighbourhoods, user, items)
    return mixture_reasons(scored.neighbourhoods, block.item_weights, scored.factors[user], user, items)


def _neighbourhoods(block: Block, params: RatingsParams) -> Neighbourhoods:
    profiles, totals = sparse.weighted(block.histories), block.catalogue.total
    links = sparse.where(block.links, sparse.places(block.links) < params.k)
    row_of = np.zeros(block.pool.codes.max(initial=0) + 1, np.int32)
    row_of[block.pool.codes] = np.arange(len(block.pool.codes))
    links = links._replace(columns=row_of[links.columns])
    weights = np.ones(len(links.columns))
    if params.neighbour_power:
        overlap = overlaps(*params.neighbour_formula, profiles, links, block.pool, totals)
        sums = sparse.spread(links, sparse.row_sums(links, overlap))
        weights = np.divide(overlap, sums, out=weights, where=sums > 0) ** params.neighbour_power
    priors = links._replace(values=weights / sparse.spread(links, sparse.row_sums(links, weights)))

    seen, alpha, background = smoothed(*params.scoring_formula, block.pool, totals)
    popularity = np.maximum(block.catalogue.count, 1) ** params.beta
    log_prior = np.log(popularity / popularity[totals > 0].sum())
    barred = block.excluded if params.repeats else sparse.side_by_side(block.histories, block.excluded)
    return Neighbourhoods(profiles, barred, priors, block.pool._replace(values=seen), alpha, background, log_prior)


def _list_rows(block: Block, params: RatingsParams, setting: int) -> pd.DataFrame:
    scored = score_block(block, params)
    lists = scored.lists
    because = np.full(lists.items.shape, NO_REASON, np.int32)
    if params.because:
        for user in np.flatnonzero(lists.scored).tolist():
            reasons = reasons_for(block, scored, user, lists.items[user, : lists.scored[user]])
            because[user, : lists.scored[user]] = reasons.own_items[reasons.from_own_items.argmax(axis=1)]
    row, place = np.nonzero(np.arange(lists.items.shape[1]) < lists.lengths[:, None])
    columns = {
        "setting": np.int32(setting),
        "user": block.histories.codes[row],
        "item": lists.items[row, place],
        "rank": place.astype(np.int32) + 1,
        "score": lists.scores[row, place],
        "scored": place < lists.scored[row],
        "because": because[row, place],
    }
    return pd.DataFrame(columns)
