"""A split of ratings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from langrec_spark.errors import InputError
from langrec_spark.evaluation import splits
from langrec_spark.models.baselines.als import als
from langrec_spark.models.baselines.popularity import most_popular
from langrec_spark.models.ratings import model
from langrec_spark.params.inputs import RatingsInput
from langrec_spark.runtime.reading import read_ratings
from langrec_spark.workflows.trials.base import Trial, with_setting


class RatingsTrial(Trial):
    def lists(self, grid: Sequence[Any], rival: str | None = None) -> DataFrame:
        users, keep = self.owners, self.run.keep
        chosen = None if self.asks_most else users  # Lists for everyone save picking out the profiles.
        rated = self.train.where("rating > 0")
        if rival == "popularity":
            return with_setting([most_popular(rated, self.train, users, self.params)])
        if rival == "als":  # It knows nothing of a new user, so in fairness it gets the model's fallback.
            fallback = most_popular(rated, self.train, users.join(rated, "user_id", "anti"), self.params)
            lists = [als(self.train, users, one, self.params, self.staged) for one in grid]
            return with_setting([one.unionByName(fallback) for one in lists])
        if rival:
            grid = [replace(self.params, item_k=one.knn_k, damping=one.knn_damping, min_rating=0) for one in grid]
            return with_setting([model.item_knn(self.train, one, users=chosen, keep=keep) for one in grid])
        return model.sweep(self.train, grid, users=chosen, keep=keep)

    def _divide(self) -> None:
        train, *given = self._read(read_ratings, RatingsInput)
        if self.split == "last" and "timestamp" not in train.columns:
            raise InputError("--split last needs a time, and the input has none. Name it with --time-column.")
        if given or self.split == "time":
            # Repeats are merged on each side alone: a sum over both would carry the future into training.
            for share, _ in self.cuts:
                train, *given = splits.by_time(train, share)
            train, test = model.merged(train, self.params), model.merged(given[0], self.params)
            if not self.params.repeats:  # No list may hold what its user has already.
                test = test.join(train, ["user_id", "item_id"], "anti")
        else:
            train = model.merged(train, self.params)
            for share, seed in self.cuts:
                if self.split == "last":
                    train, test = splits.leave_last_out(train, "user_id", "timestamp", seed)
                elif self.folds > 1:
                    train, test = splits.fold_per_user(train, self.fold, self.folds, seed)
                else:
                    train, test = splits.random_per_user(train, share, seed)
        train, test = splits.stored((train, test), self.staged)
        self.train, binary = train, self.settings.gains == "binary"
        self.questions = splits.rating_questions(train, test, binary=binary, relevant_from=self.settings.relevant_from)
