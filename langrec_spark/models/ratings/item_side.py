"""The same self-join with users and items swapped, and each item's regression on the items that it finds."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from langrec_spark.kernels import sparse
from langrec_spark.kernels.ridge import ridge_weights
from langrec_spark.models.blocks import cores, per_block, to_blocks
from langrec_spark.models.catalogue import Rules, check_item_count, packed_catalogue, unpack_catalogue
from langrec_spark.models.ratings.neighbours import nearest_links
from langrec_spark.models.ratings.planning import NARROW_ENTRIES, POOL_ENTRIES, Size, pool_budget, shard_count
from langrec_spark.models.ratings.pools import Pool
from langrec_spark.models.ratings.profiles import Collection, column_totals, size_of
from langrec_spark.models.ratings.shards import SHARD_SCHEMA, Shards, packed, transposed, unpacked
from langrec_spark.models.ratings.shipping import Need, in_blocks
from langrec_spark.params.ratings import RatingsParams
from langrec_spark.tables import Keep


@dataclass(frozen=True)
class ItemSide:
    raters: Shards  # per item: its users and their ratings
    users: DataFrame  # as a catalogue, since they play the part of items
    size: Size
    links: Shards  # per item: its most similar items


def similar_items(collection: Collection, params: RatingsParams, keep: Keep) -> ItemSide:
    users, items = collection.size.rows, collection.item_count
    check_item_count(users, "users, which the item side treats as items")
    spark = collection.items.sparkSession
    count = shard_count(items, collection.size.entries, min(params.item_k, items), cores(spark), params.block_size)
    raters = transposed(collection.users.shards, count, items).kept(keep, "raters")
    totals = collection.users.codes.selectExpr("user as item").join(column_totals(raters), "item", "left").fillna(0)
    totals = keep("rater_totals", totals)
    as_items, size = packed_catalogue(totals, users, Rules()), size_of(raters, totals)
    links = nearest_links(raters, raters, as_items, size, _swapped(params))
    return ItemSide(raters, as_items, size, links.kept(keep, "item_links"))


def allowed_links(side: ItemSide, catalogue: DataFrame, params: RatingsParams) -> Shards:
    """The most similar among the items that the rules allow. The regression is the same with or without rules."""

    def allowed(block: int, own: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
        raters = unpacked(own)
        return packed(block, sparse.rows_for(raters, raters.codes[unpack_catalogue(items, None).allowed[raters.codes]]))

    parts = {"own": side.raters.in_own_block(), "items": to_blocks(catalogue, 0, side.raters.count)}
    candidates = replace(side.raters, frame=per_block(parts, side.raters.count, allowed, SHARD_SCHEMA))
    return nearest_links(side.raters, candidates, side.users, side.size, _swapped(params))


def regression_weights(side: ItemSide, params: RatingsParams) -> Shards:
    """Row j holds the weight of item j in the regression of each item that it is similar to.

    A few raters say little about many weights, and on sparse data those weights would be most of the work.
    """

    def regress(
        block: int, links: pd.DataFrame, own: pd.DataFrame, pool: pd.DataFrame, users: pd.DataFrame
    ) -> pd.DataFrame:
        everyone = unpack_catalogue(users, None)
        ridge = params.ridge * (everyone.total.sum() / everyone.count.sum()) ** 2
        raters, similar = Pool(pool, own), unpacked(links)
        raters_of = functools.partial(raters.slices, count=slices)
        most = params.weights_per_rater * raters.lengths(similar.codes).astype(np.int64)
        similar = sparse.where(similar, sparse.places(similar) < sparse.spread(similar, most))
        return packed(block, ridge_weights(similar, raters_of, ridge))

    # The same for any blocks, since the sums of the slices are rounded.
    slices = math.ceil(min(side.size.entries, NARROW_ENTRIES) / POOL_ENTRIES)
    need = Need(side.links, side.raters, pool_budget(side.size.entry_bytes))
    own = {"links": side.links, "own": side.raters}
    parts, blocks = in_blocks(own, {"pool": need}, params.block_size)
    parts["users"] = to_blocks(side.users, 0, blocks)
    return by_source(replace(side.links, frame=per_block(parts, blocks, regress, SHARD_SCHEMA)))


def by_source(by_target: Shards) -> Shards:
    """A user's own items look up their rows, so rows must belong to the item that votes."""
    return transposed(by_target, by_target.count, by_target.rows, np.float32)


def _swapped(params: RatingsParams) -> RatingsParams:
    return replace(params, similarity="cosine", k=params.item_k)
