"""A split of a click log."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame

from langrec_spark.evaluation import splits
from langrec_spark.models.baselines.popularity import most_popular
from langrec_spark.models.baselines.sessions import SessionRivals
from langrec_spark.models.sequences.model import Counts, Model, answer, marginalised, mine, sequences
from langrec_spark.params.inputs import EventsInput
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.runtime.reading import read_events
from langrec_spark.workflows.trials.base import Trial, with_setting


class SessionTrial(Trial):
    def lists(self, grid: Sequence[Any], rival: str | None = None) -> DataFrame:
        queries = self.questions.history
        if rival == "popularity":
            return with_setting([most_popular(self.train, queries, self.owners, self.params)])
        if rival == "co-views":
            return with_setting([self._rivals.co_views(self.counts(self.params).pairs)])
        if rival:
            return self._rivals.session_knn(grid)
        return with_setting([answer(self._fitted(one), queries, one, keep=self.staged) for one in grid])

    @property
    def support(self) -> int | None:
        return self.counts(self.params).min_support

    def counts(self, params: SequenceParams) -> Counts:
        """What the model may learn from. Settings that mine alike share one mining."""
        return self._mining(params)[0]

    def _mining(self, params: SequenceParams) -> tuple[Counts, Any]:
        """The counts and, if triplets are held out, the targets of those."""
        key = (params.min_support, params.max_triplets, params.max_session_length, params.targets_per_triplet)
        if key not in self._mined:
            counts, held = mine(self.train, params, self.staged), None
            for share, seed in self.cuts if self.split == "triplets" else []:
                triplets, _ = splits.held_out_triplets(counts.triplets, share, seed, self.fold)
                targets, held = splits.held_out_triplets(counts.triplet_targets, share, seed, self.fold)
                tables = {"pairs": counts.pairs, "triplets": triplets, "triplet_targets": targets}
                staged: Any = {name: self.staged(name, table) for name, table in tables.items()}
                counts = dataclasses.replace(counts, **staged)
            self._mined[key] = counts, held
        return self._mined[key]

    def _fitted(self, params: SequenceParams) -> Model:
        counts = self.counts(params)
        if id(counts) not in self._models:  # `answer` adds what one scorer alone needs.
            self._models[id(counts)] = marginalised(counts, self.run.keep)
        return self._models[id(counts)]

    @functools.cached_property
    def _rivals(self) -> SessionRivals:
        return SessionRivals(self.train, self.questions.history, self.params, self.staged)

    def _divide(self) -> None:
        self._mined: dict[tuple, tuple[Counts, Any]] = {}
        self._models: dict[int, Model] = {}
        keep, (events, *given) = self.staged, self._read(read_events, EventsInput)
        for share, _ in self.cuts if self.split == "time" else []:
            events, *given = splits.by_time(events, share)
        train = sequences(events, self.params, keep)
        if given:
            test = sequences(given[0], self.params, keep, ordered=False)
        for share, seed in self.cuts:
            if self.split == "sessions":
                train, test = splits.held_out_sessions(train, share, seed, self.fold)
            elif self.split == "last":
                train, test = splits.leave_last_out(train, "session_id", "position", seed)
        if self.split != "triplets":
            train, test = splits.stored((train, test), keep)
        self.train = train
        if self.split == "triplets":
            questions = splits.triplet_questions(keep("targets", self._mining(self.params)[1]), train)
            self.notes.append(
                "Held-out triplets share sessions with the training triplets and the pair counts, as in the challenge. "
                "To learn how the model does on new visitors, hold out sessions instead."
            )
        elif self.split == "last":
            questions = splits.last_item_questions(train, test)
        else:
            questions = splits.session_questions(train, test, self.settings.given)
        self.questions = dataclasses.replace(questions, history=keep("queries", questions.history))
