"""The ratings model, from Python."""

import math
import os
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from langrec_spark.api import saving
from langrec_spark.api.frames import Names, checked_rules, id_names, renamed, side_table, spark_frame
from langrec_spark.api.holding import Holder, computed, fitting
from langrec_spark.api.keywords import PER_CALL, check_names, given, in_python_words, names_of, updated
from langrec_spark.models.blocks import cores
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.ratings import profiles
from langrec_spark.models.ratings.explaining import pair_reasons, pair_scores
from langrec_spark.models.ratings.model import RatingsModel, fit
from langrec_spark.models.ratings.planning import shard_count
from langrec_spark.models.ratings.profiles import Profiles
from langrec_spark.models.ratings.shards import resharded
from langrec_spark.params.inputs import RatingsInput
from langrec_spark.params.ratings import RatingsParams
from langrec_spark.runtime.reading import check_ratings
from langrec_spark.tables import Keep
from langrec_spark.workflows.caching import Cache


class RatingsRecommender(Holder):
    """A fitted ratings model, from `fit_ratings` or `load_ratings`. Each stage is computed when first asked for."""

    def __init__(
        self, model: RatingsModel, reading: RatingsInput, names: Names, cache: Cache, rejected: DataFrame | None = None
    ) -> None:
        super().__init__(cache)
        self._model, self._reading, self._names = model, reading, names
        self.params = model.params
        self.rejected = rejected  # The rows that max_bad_share set aside, if any.

    def users(self) -> DataFrame:
        """(user): everyone in the input, also those whose ratings carry no weight."""
        return renamed(self._model.collection.users.codes.select("user_id"), self._names)

    def user_totals(self) -> DataFrame:
        """(user, total, count)."""
        return renamed(profiles.user_totals(self._model.collection), self._names)

    def item_totals(self) -> DataFrame:
        """(item, total, count)."""
        return renamed(profiles.item_totals(self._model.collection), self._names)

    @in_python_words()
    def neighbours(self, users: DataFrame | None = None) -> DataFrame:
        """(user, neighbour_id, rank, similarity), for everyone or for `users`."""
        queries, wanted = self._chosen(users)
        rows = self._asking(queries).neighbours()
        return renamed(rows if wanted else rows.limit(0), self._names)

    @in_python_words()
    def similar_items(self, *, rules: Rules | None = None) -> DataFrame:
        """(item, similar_id, rank, similarity): each item's `item_k` most similar among those that `rules` allow."""
        base = self._model
        model = RatingsModel(base.collection, self.params, rules=self._rules(rules, RatingsParams()), keep=self._cache)
        model.item_side = base.item_side
        return renamed(model.similar_items(), self._names)

    @in_python_words()
    def recommendations(
        self, users: DataFrame | None = None, *, rules: Rules | None = None, **settings: Any
    ) -> DataFrame:
        """(user, item, rank, score, source), for everyone or for `users`. Unknown users get the popular items.

        `settings` may be n, repeats, max_per_category and because.
        """
        check_names(settings, PER_CALL, "recommendations(), which takes " + ", ".join(PER_CALL))
        params = updated(self.params, settings)
        rules = self._rules(rules, params)
        queries, wanted = self._chosen(users)
        rows = self._asking(queries, params, rules).recommendations()
        return renamed(rows if wanted else rows.limit(0), self._names)

    @in_python_words()
    def recommend_profiles(self, ratings: DataFrame, *, rules: Rules | None = None, **settings: Any) -> DataFrame:
        """Lists for the users in `ratings`, from those ratings alone. The model does not change.

        `ratings` is read as the model's input was, without its window of days, unless `settings` say otherwise.
        """
        check_names(settings, [*PER_CALL, *names_of(RatingsInput)], "recommend_profiles()")
        params = updated(self.params, settings)
        reading = updated(replace(self._reading, until=None, days=None), settings)
        read = check_ratings(spark_frame(ratings, "ratings"), reading, self._cache)
        rules = self._rules(rules, params, read.rows)
        queries = profiles.new_profiles(self._model.collection, read.rows, params, self._cache)
        return renamed(self._asking(queries, params, rules).recommendations(), id_names(read))

    @in_python_words()
    def scores(self, pairs: DataFrame) -> DataFrame:
        """(user, item, score), for those of the (user, item) `pairs` that the model can score."""
        return renamed(pair_scores(*self._about(pairs)), self._names)

    @in_python_words()
    def explanations(self, pairs: DataFrame) -> DataFrame:
        """(user, item, kind, own_item_id, neighbour_id, amount), for the same pairs as `scores`.

        The rows of kinds `base` and `item` add up to the score. Those of kind `neighbour` split the `item` rows another
        way, less what the item side of a blend added.
        """
        return renamed(pair_reasons(*self._about(pairs)), self._names)

    @in_python_words()
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model into a new folder, for `load_ratings` or `langrec recommend --model`."""
        saving.save(self._model, self._reading, self._names, folder)

    def _table(self, frame: DataFrame, what: str, *columns: str) -> tuple[DataFrame, int]:
        collection = self._model.collection
        like = {field.name: field.dataType for field in (*collection.users.codes.schema, *collection.items.schema)}
        return side_table(frame, what, columns, like, self._names)

    def _rules(self, rules: Rules | None, params: RatingsParams, with_users: DataFrame | None = None) -> Rules:
        collection = self._model.collection
        owner = (collection.users.codes if with_users is None else with_users).schema["user_id"]
        return checked_rules(rules, params, owner, collection.items.schema["item_id"].dataType, self._names)

    def _chosen(self, users: DataFrame | None) -> tuple[Profiles | None, bool]:
        """The profiles of `users`, or None for everyone, and whether anyone was asked for."""
        if users is None:
            return None, True
        rows, count = self._table(users, "users", "user_id")
        return self._profiles(rows, count), count > 0

    def _about(self, pairs: DataFrame) -> tuple[RatingsModel, DataFrame]:
        rows, count = self._table(pairs, "pairs", "user_id", "item_id")
        return self._asking(self._profiles(rows, count)), rows

    def _profiles(self, users: DataFrame, count: int) -> Profiles | None:
        return profiles.chosen_profiles(self._model.collection, users, self.params, self._cache) if count else None

    def _asking(
        self, queries: Profiles | None, params: RatingsParams | None = None, rules: Rules = Rules()
    ) -> RatingsModel:
        """The model of one call. It shares with the fitted one whatever the call leaves the same."""
        base, params = self._model, params or self.params
        asked = queries or base.queries
        # Blocks were sized for the lists of the fit, and longer ones must still fit in a task.
        shards, spark = asked.shards, asked.codes.sparkSession
        needed = shard_count(shards.rows, shards.entries, 3 * params.n, cores(spark), params.block_size)
        count = shards.count * math.ceil(needed / shards.count)
        asked = replace(asked, shards=resharded(shards, count))
        model = RatingsModel(base.collection, params, queries=asked, rules=rules, keep=self._cache)
        model.item_weights = base.item_weights
        if rules == Rules():
            model.catalogue = base.catalogue
        if queries is None:
            model.links = resharded(base.links, count)
        return model


def fit_ratings(
    ratings: DataFrame, params: RatingsParams | None = None, *, keep: Keep | None = None, **settings: Any
) -> RatingsRecommender:
    """Check `ratings` and fit the model. `settings` are those of `langrec recommend`, and beat `params`."""
    check_names(settings, [*names_of(RatingsParams), *names_of(RatingsInput)], "fit_ratings()")
    with fitting(keep) as cache:
        params, reading = updated(given(params, RatingsParams), settings), updated(RatingsInput(), settings)
        read = check_ratings(spark_frame(ratings, "ratings"), reading, cache)
        return RatingsRecommender(fit(read.rows, params, keep=cache), reading, id_names(read), cache, read.rejected)


def recommend(
    ratings: DataFrame, params: RatingsParams | None = None, *, users: DataFrame | None = None,
    rules: Rules | None = None, keep: Keep | None = None, **settings: Any,
) -> DataFrame:  # fmt: skip
    """Fit, make the lists and release the model. Only the lists stay cached, until their `unpersist()`."""
    with fit_ratings(ratings, params, keep=keep, **settings) as model:
        return computed(model.recommendations(users, rules=rules), keep)


def load_ratings(
    spark: SparkSession, folder: str | os.PathLike[str], *, keep: Keep | None = None
) -> RatingsRecommender:
    """The model that `save` wrote into `folder`, or that of the current run of `langrec recommend` there."""
    with fitting(keep) as cache:
        return RatingsRecommender(*saving.load(spark, folder, cache), cache)
