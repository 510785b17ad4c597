"""The ratings model from end to end."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.models.catalogue import Rules, packed_catalogue
from langrec_spark.models.ratings import item_side
from langrec_spark.models.ratings.approximate import approximate_links
from langrec_spark.models.ratings.neighbours import nearest_links
from langrec_spark.models.ratings.planning import JoinPlan, join_plan
from langrec_spark.models.ratings.profiles import Collection, Profiles, chosen_profiles, collect_ratings, merge_rule
from langrec_spark.models.ratings.scoring import block_parts, coded_lists
from langrec_spark.models.ratings.shards import Shards, by_column, decoded, from_entries, to_entries
from langrec_spark.models.staging import cached
from langrec_spark.params.ratings import RatingsParams
from langrec_spark.tables import NEIGHBOURS, RECOMMENDATIONS, SIMILAR_ITEMS, Keep


class RatingsModel:
    """Lists for `queries`, by default everyone in the collection. Each stage is built when first asked for."""

    def __init__(
        self, collection: Collection, params: RatingsParams, *, queries: Profiles | None = None,
        rules: Rules = Rules(), keep: Keep = cached,
    ) -> None:  # fmt: skip
        self.collection, self.params, self.rules, self.keep = collection, params, rules, keep
        self.queries = queries or collection.users

    @property
    def plan(self) -> JoinPlan:
        return join_plan(self.collection.size, self.queries.shards.entries, self.queries.shards.count, self.params)

    @functools.cached_property
    def catalogue(self) -> DataFrame:
        rules = self.rules if self.params.max_per_category else replace(self.rules, categories=None)
        return self.keep("catalogue", packed_catalogue(self.collection.items, self.collection.item_count, rules))

    @functools.cached_property
    def links(self) -> Shards:
        return self.links_under(self.params).kept(self.keep, "links")

    @functools.cached_property
    def item_side(self) -> item_side.ItemSide:
        return item_side.similar_items(self.collection, self.params, self.keep)

    @functools.cached_property
    def item_weights(self) -> Shards | None:
        if self.params.method != "blend":
            return None
        return item_side.regression_weights(self.item_side, self.params).kept(self.keep, "item_weights")

    def neighbours(self) -> DataFrame:
        rows = decoded(to_entries(self.links), "row", self.queries.codes, "user_id")
        rows = decoded(rows, "column", self.collection.users.codes, "neighbour_id")
        return rows.withColumnRenamed("value", "similarity").select(*NEIGHBOURS.columns)

    def similar_items(self) -> DataFrame:
        links = self.item_side.links
        if self.rules.allowed is not None or self.rules.blocked is not None:
            links = item_side.allowed_links(self.item_side, self.catalogue, self.params)
        rows = decoded(to_entries(links), "row", self.collection.item_codes, "item_id")
        rows = decoded(rows, "column", self.collection.item_codes, "similar_id")
        return rows.withColumnRenamed("value", "similarity").select(*SIMILAR_ITEMS.columns)

    def recommendations(self) -> DataFrame:
        lists = coded_lists(*self.parts(self.links, self.item_weights), [self.params])
        return self.with_ids(lists, F.lit(self.params.method))

    def links_under(self, params: RatingsParams) -> Shards:
        if params.max_raters:
            return approximate_links(self.queries.shards, self.collection, self.catalogue, params, self.keep)
        everyone = self.collection.users.shards
        return nearest_links(self.queries.shards, everyone, self.catalogue, self.collection.size, params)

    def parts(
        self, links: Shards | None, item_weights: Shards | None, **pairs: DataFrame
    ) -> tuple[dict[str, DataFrame], int]:
        """What the scoring blocks get. Each of `pairs` is a table of (user_id, item_id)."""
        if self.rules.excluded is not None:
            pairs["excluded"] = self.rules.excluded
        per_user = {name: self._as_shards(table) for name, table in pairs.items()}
        queries = self.queries.shards
        return block_parts(queries, links, self.collection, item_weights, self.catalogue, self.params, **per_user)

    def with_ids(self, lists: DataFrame, method: Column, *more: str) -> DataFrame:
        items = self.collection.item_codes
        rows = decoded(decoded(lists, "user", self.queries.codes, "user_id"), "item", items, "item_id")
        if self.params.because:
            rows, more = decoded(rows, "because", items, "because_id", "left"), ("because_id", *more)
        source = F.when(F.col("scored"), method).otherwise("popularity")
        return rows.withColumn("source", source).select(*RECOMMENDATIONS.columns, *more)

    def _as_shards(self, pairs: DataFrame) -> Shards:
        rows = pairs.select("user_id", "item_id").distinct().join(self.queries.codes, "user_id", "inner")
        rows = rows.join(self.collection.item_codes, "item_id", "inner")
        entries = rows.selectExpr("user as row", "item as column", "0D as value")
        return replace(self.queries.shards, frame=from_entries(entries, self.queries.shards.count, by_column))


def fit(
    ratings: DataFrame, params: RatingsParams, *, rules: Rules = Rules(), users: DataFrame | None = None,
    keep: Keep = cached, results: int = 0,
) -> RatingsModel:  # fmt: skip
    """`ratings` is (user_id, item_id[, rating][, timestamp]), already checked. `users` has a column user_id."""
    collection = collect_ratings(ratings, params, keep, results)
    queries = None if users is None else chosen_profiles(collection, users, params, keep)
    return RatingsModel(collection, params, queries=queries, rules=rules, keep=keep)


def recommend(
    ratings: DataFrame, params: RatingsParams, *, rules: Rules = Rules(), users: DataFrame | None = None,
    keep: Keep = cached,
) -> DataFrame:  # fmt: skip
    return fit(ratings, params, rules=rules, users=users, keep=keep).recommendations()


def item_knn(
    ratings: DataFrame, params: RatingsParams, *, users: DataFrame | None = None, keep: Keep = cached
) -> DataFrame:
    """A rival: Σ_j r(u, j) cos(i, j), over the `item_k` items j most similar to i."""
    model = fit(ratings, replace(params, method="blend", item_share=1.0, beta=0.0), users=users, keep=keep)
    weights = item_side.by_source(model.item_side.links)
    return model.with_ids(coded_lists(*model.parts(None, weights), [model.params]), F.lit("item-knn"))


def sweep(
    ratings: DataFrame, grid: Sequence[RatingsParams], *, users: DataFrame | None = None, keep: Keep = cached
) -> DataFrame:
    """The lists under every setting, whose index is in the column `setting`. A search serves every smaller k."""
    tables = []
    everything = list(range(len(grid)))
    for shared, same_data in enumerate(_grouped(grid, everything, "duplicates", "min_rating", "damping", "because")):
        results = max(grid[index].k for index in same_data) + 3 * sum(grid[index].n for index in same_data)
        model = fit(ratings, grid[same_data[0]], users=users, keep=_named(keep, shared), results=results)
        weights = _item_weights(model, [grid[index] for index in same_data if grid[index].method == "blend"])
        lists = []
        for search, same_search in enumerate(_grouped(grid, same_data, "neighbour_formula", "max_raters")):
            links = model.links_under(max((grid[index] for index in same_search), key=lambda params: params.k))
            passes = _grouped(grid, same_search, "regression_formula")
            links = links.kept(model.keep, f"links_{search}") if len(passes) > 1 else links
            for indexes in passes:
                settings = [grid[index] for index in indexes]
                parts = model.parts(links, weights.get(settings[0].regression_formula))
                own = coded_lists(*parts, settings)
                lists.append(own.withColumn("setting", F.lit(indexes)[F.col("setting")]))
        method = F.lit([params.method for params in grid])[F.col("setting")]
        tables.append(model.with_ids(_union(lists), method, "setting"))
    return _union(tables)


def merged(ratings: DataFrame, params: RatingsParams) -> DataFrame:
    """One row per user and item, with its rating after `duplicates` and its timestamp and decay, for splitting."""
    rule, rows = merge_rule(ratings, params), ratings
    if "rating" not in rows.columns:
        rows = rows.withColumn("rating", F.lit(1.0))
    pair, others = ["user_id", "item_id"], [name for name in ("timestamp", "decay") if name in rows.columns]
    if rule == "latest":
        newest = F.row_number().over(Window.partitionBy(*pair).orderBy(F.desc("timestamp"), F.desc("rating")))
        return rows.withColumn("age", newest).where("age = 1").select(*pair, "rating", *others)
    decay = "max_by(decay, rating)" if rule == "max" else "coalesce(try_divide(sum(rating), sum(rating / decay)), 1)"
    sql = {"rating": f"{rule}(rating)", "timestamp": "max(timestamp)", "decay": decay}
    return rows.groupBy(*pair).agg(*(F.expr(sql[name]).alias(name) for name in ("rating", *others)))


def _grouped(grid: Sequence[RatingsParams], indexes: list[int], *names: str) -> list[list[int]]:
    groups = defaultdict(list)
    for index in indexes:
        groups[tuple(getattr(grid[index], name) for name in names)].append(index)
    return list(groups.values())


def _item_weights(model: RatingsModel, blends: list[RatingsParams]) -> dict[tuple, Shards]:
    sides: dict[int, item_side.ItemSide] = {}
    weights: dict[tuple, Shards] = {}
    for params in blends:
        keep = _named(model.keep, len(weights))
        if params.item_k not in sides:
            sides[params.item_k] = item_side.similar_items(model.collection, params, keep)
        if (key := params.regression_formula) not in weights:
            weights[key] = item_side.regression_weights(sides[params.item_k], params).kept(keep, "item_weights")
    return weights


def _named(keep: Keep, number: int) -> Keep:
    return lambda name, table: keep(f"{name}_{number}", table)


def _union(tables: list[DataFrame]) -> DataFrame:
    return functools.reduce(lambda rows, more: rows.unionByName(more, allowMissingColumns=True), tables)
