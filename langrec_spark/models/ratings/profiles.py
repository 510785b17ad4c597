"""Ratings -> codes, profiles and totals: what every later stage starts from."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.kernels import sparse
from langrec_spark.kernels.merging import NO_ITEM, column_sums, merged_entries
from langrec_spark.kernels.sparse import Sparse
from langrec_spark.models.blocks import cores, small
from langrec_spark.models.catalogue import check_item_count
from langrec_spark.models.ranking import numbered
from langrec_spark.models.ratings.planning import POOL_ENTRIES, Size, results_per_user, shard_count
from langrec_spark.models.ratings.shards import Shards, decoded, for_each_record, from_entries, to_entries
from langrec_spark.params.ratings import RatingsParams
from langrec_spark.tables import ITEM_TOTALS, USER_TOTALS, Keep

MAX_TOTAL = 1e30


@dataclass(frozen=True)
class Profiles:
    """Users with their ratings, where 0 means only "seen"."""

    codes: DataFrame  # user_id, user
    shards: Shards


@dataclass(frozen=True)
class Collection:
    """The training data."""

    users: Profiles
    items: DataFrame  # item_id, item, total, count; with 0 for an item that was only seen
    item_count: int
    size: Size

    @property
    def item_codes(self) -> DataFrame:
        return small(self.items.select("item_id", "item"), self.item_count)


def collect_ratings(ratings: DataFrame, params: RatingsParams, keep: Keep, results: int = 0) -> Collection:
    """(user_id, item_id[, rating][, timestamp]) -> the collection. Runs two Spark jobs, for the sizes of blocks.

    `results` is how many results each user will have, if that is more than under `params` alone.
    """
    user_codes = keep("user_codes", numbered(ratings.groupBy("user_id").count(), "user_id", "user"))
    item_codes = keep("item_ids", numbered(ratings.select("item_id").distinct(), "item_id", "item"))
    user_rows = user_codes.select(F.lit(1).alias("users"), F.lit(0).alias("items"), "count")
    users, items, rows = user_rows.union(item_codes.select(F.lit(0), F.lit(1), F.lit(0))).groupBy().sum().collect()[0]
    if not rows:
        raise InputError("There are no ratings to learn from.")
    check_item_count(items)
    user_codes = small(user_codes.drop("count"), users)
    count = _shards_for(ratings, users, rows, params, results)
    coded = ratings.join(user_codes, "user_id", "inner").join(small(item_codes, items), "item_id", "inner")
    shards = Shards(_profile_shards(coded, merge_rule(ratings, params), count, params), count, users, rows).kept(
        keep, "profiles"
    )
    totals = item_codes.join(column_totals(shards), "item", "left").fillna(0, ["total", "count"])
    totals = keep("item_codes", totals.select("item_id", "item", "total", "count"))
    return Collection(Profiles(user_codes, shards), totals, items, size_of(shards, totals))


def column_totals(shards: Shards) -> DataFrame:
    """-> (item, total, count), the same to the last bit however the rows are sharded."""

    def partial(shard: int, profiles: Sparse) -> Iterator[pd.DataFrame]:
        yield pd.DataFrame(column_sums(sparse.weighted(profiles)))

    schema = "column int, count long, part0 double, part1 double, part2 double, part3 double"
    by_item = for_each_record(shards, partial, schema).groupBy(F.col("column").alias("item"))
    total = F.expr("sum(part3) + sum(part2) + sum(part1) + sum(part0)")
    return by_item.agg(total.alias("total"), F.sum("count").alias("count"))


def size_of(shards: Shards, totals: DataFrame) -> Size:
    entries, join, largest = totals.selectExpr("sum(count)", "sum(pow(count, 2))", "max(total)").collect()[0]
    if not entries:
        raise InputError("No rating carries any weight: all are 0, or below min_rating.")
    if largest > MAX_TOTAL:
        raise InputError(f"One item's ratings add up to {largest:g}; the limit is {MAX_TOTAL:g}. Use --damping log.")
    size = Size(shards.rows, entries, shards.count, join)
    if entries <= POOL_ENTRIES // 2:  # They fit in any task however badly they pack.
        return size
    cell_bytes = shards.frame.selectExpr("sum(length(codes) + length(lengths) + length(entries))").collect()[0][0]
    return replace(size, entry_bytes=cell_bytes / entries)


def repeated_rows(collection: Collection) -> int:
    """How many rows of the input were merged into others."""
    shards = collection.users.shards
    if shards.entries == collection.size.entries:  # Every row became a weight, so there is nothing to count.
        return 0
    return shards.entries - shards.counted().entries


def user_totals(collection: Collection) -> DataFrame:
    def totals(shard: int, profiles: Sparse) -> Iterator[pd.DataFrame]:
        profiles = sparse.weighted(profiles)
        total = sparse.row_sums(profiles, profiles.values)
        yield pd.DataFrame({"user": profiles.codes, "total": total, "count": np.diff(profiles.starts)})

    rows = for_each_record(collection.users.shards, totals, "user int, total double, count long").where("count > 0")
    return decoded(rows, "user", collection.users.codes, "user_id").select(*USER_TOTALS.columns)


def item_totals(collection: Collection) -> DataFrame:
    return collection.items.where("count > 0").select(*ITEM_TOTALS.columns)


def history(collection: Collection, users: Profiles) -> DataFrame:
    """-> (user_id, item_id, rating): the merged and damped ratings, with 0 for an item that was only seen."""
    rows = decoded(to_entries(users.shards), "row", users.codes, "user_id")
    rows = decoded(rows, "column", collection.item_codes, "item_id")
    return rows.select("user_id", "item_id", F.col("value").alias("rating"))


def chosen_profiles(collection: Collection, users: DataFrame, params: RatingsParams, keep: Keep) -> Profiles:
    """The profiles of just these users. That of an unknown user is empty."""
    as_they_are = replace(params, duplicates="max", min_rating=0.0, damping="none")
    return new_profiles(collection, history(collection, collection.users), as_they_are, keep, users)


def new_profiles(
    collection: Collection, ratings: DataFrame, params: RatingsParams, keep: Keep, users: DataFrame | None = None
) -> Profiles:
    """Profiles from outside the collection, without the items that it lacks. `users` is by default all of them.

    A user whom the collection knows keeps that code, and so is not their own neighbour.
    """
    asked = (ratings if users is None else users).select("user_id").distinct()
    known = _matched(numbered(asked, "user_id", "place"), "user_id", collection.users.codes, "left")
    code = F.coalesce("user", F.col("place") + collection.size.rows)
    codes = keep("query_ids", known.select("user_id", code.alias("user")))
    coded = _matched(codes, "user_id", _matched(ratings, "item_id", collection.item_codes, "inner"), "left")
    blanks: dict[str, float] = {name: 1.0 for name in ("rating", "timestamp", "decay") if name in ratings.columns}
    coded = keep("query_ratings", coded.select("user", "item", *blanks).fillna({"item": NO_ITEM, **blanks}))
    rows, entries = coded.selectExpr("count(distinct user)", "count(*)").collect()[0]
    if not rows:
        raise InputError("There are no users to make lists for.")
    count = _shards_for(ratings, rows, entries, params)
    shards = Shards(_profile_shards(coded, merge_rule(ratings, params), count, params), count, rows, entries)
    return Profiles(small(codes, rows), shards.kept(keep, "query_profiles"))


def merge_rule(ratings: DataFrame, params: RatingsParams) -> str:
    has_time = "timestamp" in ratings.columns
    if params.duplicates == "latest" and not has_time:
        raise InputError("duplicates = latest needs a time column, and the input has none. Use max or sum.")
    # Weights that count events, unlike opinions, add up.
    adds_up = "rating" not in ratings.columns or ratings.schema["rating"].metadata.get("additive")
    return params.duplicates or ("sum" if adds_up else "latest" if has_time else "max")


def _shards_for(ratings: DataFrame, rows: int, entries: int, params: RatingsParams, results: int = 0) -> int:
    results = results or results_per_user(rows, params)
    return shard_count(rows, entries, results, cores(ratings.sparkSession), params.block_size)


def _matched(rows: DataFrame, name: str, others: DataFrame, how: str) -> DataFrame:
    """Join on the spelling of an id, because new input need not have the types of a stored run."""
    spelled = others.withColumn("spelling", F.col(name).cast("string")).drop(name)
    return rows.withColumn("spelling", F.col(name).cast("string")).join(spelled, "spelling", how).drop("spelling")


def _profile_shards(coded: DataFrame, rule: str, count: int, params: RatingsParams) -> DataFrame:
    columns = ["user as row", "item as column", "rating as value" if "rating" in coded.columns else "1D as value"]
    columns += ["timestamp as time"] * (rule == "latest") + ["decay"] * ("decay" in coded.columns)
    assemble = functools.partial(merged_entries, rule, params.min_rating, params.damping)
    return from_entries(coded.selectExpr(*columns), count, assemble)
