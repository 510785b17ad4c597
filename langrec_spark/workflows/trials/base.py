"""One split of the data, and the lists that a model or a rival makes from its training part."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.evaluation import splits
from langrec_spark.evaluation.metrics import stacked
from langrec_spark.params.evaluation import TrialSettings
from langrec_spark.params.inputs import InputParams
from langrec_spark.runtime.active_run import Run
from langrec_spark.runtime.reading import Input

# Named, not imported, so that an evaluation loads only the model that it runs.
TRIALS = {"recommend": f"{__package__}.ratings:RatingsTrial", "next-items": f"{__package__}.sessions:SessionTrial"}


class Trial(ABC):
    """`train` and `questions` for one fold. With a `validation` share, both come from the training part alone."""

    train: DataFrame
    questions: splits.Questions

    def __init__(
        self, run: Run, settings: TrialSettings, fold: int = 1, folds: int = 1, validation: float | None = None
    ) -> None:
        self.run, self.settings, self.fold, self.folds = run, settings, fold, folds
        self.staged = run.staged  # Not a cache, which keeps the plan: that doubles with each table built on the last.
        self.params, self.split = settings.model_params, settings.split_name
        self.test_path = None if validation else settings.test
        # Each cut takes a (share, seed) out of what the one before it left for training.
        self.cuts = [] if settings.test else [(1 / folds if folds > 1 else settings.share, settings.seed)]
        self.cuts += [(validation, settings.seed + 1)] if validation else []
        self.notes: list[str] = []  # What a reader of the results should know about this split.
        self.asks_most = False  # Whether the owners are a good part of the training users, and none from outside.
        self._divide()
        if (most := settings.test_users) and (count := self.owners.count()) > most:
            self.questions = self.sampled(most).questions
            self.notes.append(f"A seeded sample of {most:,} of the {count:,} {self.noun}s is judged (--test-users).")

    @property
    def owners(self) -> DataFrame:
        return self.questions.truth.select(self.questions.owner).distinct()

    @property
    def noun(self) -> str:
        return "triplet" if self.split == "triplets" else self.questions.owner.removesuffix("_id")

    @property
    def support(self) -> int | None:
        """The min_support that a log is mined at."""
        return None

    def sampled(self, most: int) -> "Trial":
        """The same split, asking about a seeded sample of its owners."""
        fewer = copy.copy(self)
        chosen = splits.sampled(self.questions, most, self.settings.seed)
        history, truth = self.staged("history", chosen.history), self.staged("truth", chosen.truth)
        fewer.questions = dataclasses.replace(chosen, history=history, truth=truth)
        return fewer

    @abstractmethod
    def lists(self, grid: Sequence[Any], rival: str | None = None) -> DataFrame:
        """The lists of the model, or of a rival, with `setting`: the index in `grid`."""

    @abstractmethod
    def _divide(self) -> None:
        """Set `train` and `questions`."""

    def _read(self, read: Callable[..., Input], group: type[InputParams]) -> list[DataFrame]:
        """The rows of the input and, if there is one, of the test file, with ids of the same types."""
        tables = []
        params = dataclasses.replace(self.settings.only(group), input=self.settings.path_of("input", self.fold))
        for name, path in (("input", self.settings.input), ("test", self.test_path)):
            if path or name == "input":
                numbered = self.settings.path_of(name, self.fold)
                found = read(self.run.spark, params, self.run.keep, numbered if name == "test" else None)
                if self.fold == 1 or numbered != path:
                    self.run.record_input(found, name if self.fold == 1 else f"{name}_{self.fold}")
                tables.append(found.rows)
        ids = {pair for table in tables for pair in table.dtypes if pair[0].endswith("_id")}
        mixed = {name for name, kind in ids if any(name == other and kind != its for other, its in ids)}
        if self.split == "time" and "timestamp" not in tables[0].columns:
            raise InputError("--split time needs a time, and the input has none. Name it with --time-column.")
        as_text = {name: F.col(name).cast("string") for name in mixed}
        return [table.withColumns(as_text) for table in tables] if mixed else tables  # Connect refuses an empty one.


def with_setting(tables: Sequence[DataFrame]) -> DataFrame:
    return stacked([table.withColumn("setting", F.lit(index)) for index, table in enumerate(tables)])


def trial_of(
    run: Run, settings: TrialSettings, fold: int = 1, folds: int = 1, validation: float | None = None
) -> Trial:
    return resolve_name(TRIALS[settings.task])(run, settings, fold, folds, validation)
