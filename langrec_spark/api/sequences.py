"""The sequence model, from Python."""

import os
from dataclasses import astuple, replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from langrec_spark.api.frames import Names, checked_rules, id_names, renamed, side_table, spark_frame
from langrec_spark.api.holding import Holder, computed, fitting
from langrec_spark.api.keywords import PER_CALL, check_names, given, in_python_words, names_of, updated
from langrec_spark.api.saving import reading_of
from langrec_spark.errors import InputError
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.sequences import sessions
from langrec_spark.models.sequences.counts import Counts, mine
from langrec_spark.models.sequences.explanation import explain
from langrec_spark.models.sequences.model import Model, answer, marginalised, with_scorer
from langrec_spark.models.sequences.pooled import pooled_counts
from langrec_spark.params.inputs import EventsInput
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.runtime.reading import Input, check_events
from langrec_spark.runtime.runs import current_run
from langrec_spark.tables import PAIRS, TRIPLET_TARGETS, TRIPLETS, Keep
from langrec_spark.workflows.caching import Cache
from langrec_spark.workflows.next_items import load_model


class SequenceRecommender(Holder):
    """A sequence model, from `fit_sequences`, `fit_pooled` or `load_sequences`. The scorer is fitted on first use."""

    def __init__(
        self, source: Counts | Model, params: SequenceParams, reading: EventsInput, cache: Cache,
        events: Input | None = None,
    ) -> None:  # fmt: skip
        super().__init__(cache)
        self._counts = source.counts if isinstance(source, Model) else source
        self._built = source if isinstance(source, Model) else None
        self._reading, self._events = reading, events
        self.params = params
        self.min_support = self._counts.min_support
        self.rejected = events.rejected if events else None  # The rows that max_bad_share set aside, if any.

    def sequences(self) -> DataFrame:
        """(session, item, position): the log, cut into sessions and without repeats."""
        return renamed(self._own_sequences(), self._names(self._events))

    def pairs(self) -> DataFrame:
        """(item_a, item_b, count)."""
        return self._counts.pairs.select("*")

    def triplets(self) -> DataFrame:
        """(item_a, item_b, item_c, count)."""
        return self._counts.triplets.select("*")

    def triplet_targets(self) -> DataFrame:
        """(item_a, item_b, item_c, target_id, count)."""
        return self._counts.triplet_targets.select("*")

    def doublets(self) -> DataFrame:
        """(item_a, item_b, target_id, probability)."""
        return self._marginalised().doublets.select("*")

    def singles(self) -> DataFrame:
        """(item_a, target_id, probability)."""
        return self._marginalised().singles.select("*")

    @in_python_words()
    def next_items(self, queries: DataFrame | None = None, *, rules: Rules | None = None, **settings: Any) -> DataFrame:
        """(session, item, rank, score, source), for the sessions in the events `queries`; by default the log's own.

        `settings` may be n, repeats, max_per_category, because, and those that say how to read `queries`.
        """
        check_names(settings, [*PER_CALL, *(names_of(EventsInput) if queries is not None else ())], "next_items()")
        params = updated(self.params, settings)
        events, asked = self._queries(queries, settings)
        rules = self._rules(rules, params, events, asked)
        return renamed(answer(self._fitted(), asked, params, rules=rules, keep=self._cache), self._names(events))

    @in_python_words()
    def explanation(self, session: Any, item: Any, queries: DataFrame | None = None, **settings: Any) -> DataFrame:
        """(evidence, items, value, contribution, score, source): why `item` has its score for one session.

        The contributions add up to the score, or multiply to it in the doublet tiers of the scorer `product`.
        """
        check_names(settings, names_of(EventsInput) if queries is not None else (), "explanation()")
        history = self._queries(queries, settings)[1].where(F.col("session_id").cast("string") == str(session))
        if history.isEmpty():
            raise InputError(f"There is no session {session!r} in the {'log' if queries is None else 'queries'}.")
        model = self._fitted()
        found = explain(model, history, item, self.params, self._cache)
        if found is None:
            raise InputError(f"The model does not know the item {item!r}.")
        schema = (
            f"evidence string, items array<{dict(model.items.rows.dtypes)['item_id']}>, "
            "value double, contribution double, score double, source string"
        )
        rows = [(*astuple(part), found.score, found.source) for part in found.parts]
        return history.sparkSession.createDataFrame(rows, schema)

    def _marginalised(self) -> Model:
        self._built = self._built or marginalised(self._counts, self._cache, _saving(self._cache))
        return self._built

    def _fitted(self) -> Model:
        self._built = with_scorer(self._marginalised(), self.params, self._cache, _saving(self._cache))
        return self._built

    def _own_sequences(self) -> DataFrame:
        if not self._counts.log:
            raise InputError("Pooled tables hold no sessions. Pass the events of some as queries.")
        return self._counts.log.sequences

    def _queries(self, queries: DataFrame | None, settings: dict[str, Any]) -> tuple[Input | None, DataFrame]:
        if queries is None:
            return self._events, self._own_sequences()
        reading = updated(replace(self._reading, until=None, days=None), settings)
        events = check_events(spark_frame(queries, "queries"), reading, self._cache)
        return events, self._cache("queries", sessions.sequences(events.rows, self.params, ordered=False))

    def _names(self, events: Input | None) -> Names:
        """Where a log of users is not cut, a session is a user. Where it is, sessions have ids of our making."""
        names = id_names(events) if events else {}
        if events and "user_id" in names and not sessions.is_cut(events.rows, self.params):
            names["session_id"] = names["user_id"]
        return names

    def _rules(self, rules: Rules | None, params: SequenceParams, events: Input | None, asked: DataFrame) -> Rules:
        """In a log of users, an exclusion names a user and holds for each of that user's sessions."""
        rows, item = events.rows if events else asked, self._counts.pairs.schema["item_a"].dataType
        owner = rows.schema["session_id" if "session_id" in rows.columns else "user_id"]
        rules = checked_rules(rules, params, owner, item, id_names(events) if events else {})
        if rules.excluded is None or owner.name == "session_id":
            return rules
        visits = sessions.with_sessions(rows, params).select("user_id", "session_id").distinct()
        return replace(rules, excluded=rules.excluded.join(visits, "user_id", "inner").drop("user_id"))


def fit_sequences(
    events: DataFrame, params: SequenceParams | None = None, *, keep: Keep | None = None, **settings: Any
) -> SequenceRecommender:
    """Check `events` and mine them. `settings` are those of `langrec next-items`, and beat `params`."""
    known = {*names_of(SequenceParams), *names_of(EventsInput)} - {"half_life"}
    check_names(settings, known, "fit_sequences()")
    with fitting(keep) as cache:
        params, reading = updated(given(params, SequenceParams), settings), updated(EventsInput(), settings)
        read = check_events(spark_frame(events, "events"), reading, cache)
        counts = mine(sessions.sequences(read.rows, params, cache), params, cache, _saving(cache))
        return SequenceRecommender(counts, params, reading, cache, read)


def fit_pooled(
    pairs: DataFrame, triplets: DataFrame, targets: DataFrame, params: SequenceParams | None = None, *,
    keep: Keep | None = None, **settings: Any,
) -> SequenceRecommender:  # fmt: skip
    """A model from counts made elsewhere, with the columns of `pairs()`, `triplets()` and `triplet_targets()`."""
    check_names(settings, names_of(SequenceParams), "fit_pooled()")
    with fitting(keep) as cache:
        params = updated(given(params, SequenceParams), settings)
        item = side_table(triplets, "triplets", ["item_a"], {}, {})[0].schema["item_a"].dataType
        like = dict.fromkeys(TRIPLET_TARGETS.key, item)
        pairs, triplets, targets = (
            side_table(frame, table.name, table.columns, like, {})[0]
            for table, frame in ((PAIRS, pairs), (TRIPLETS, triplets), (TRIPLET_TARGETS, targets))
        )
        return SequenceRecommender(
            pooled_counts(pairs, triplets, targets, _saving(cache)), params, EventsInput(), cache
        )


def next_items(
    events: DataFrame, params: SequenceParams | None = None, *, queries: DataFrame | None = None,
    rules: Rules | None = None, keep: Keep | None = None, **settings: Any,
) -> DataFrame:  # fmt: skip
    """Fit, make the lists and release the model. Only the lists stay cached, until their `unpersist()`."""
    with fit_sequences(events, params, keep=keep, **settings) as model:
        return computed(model.next_items(queries, rules=rules), keep)


def load_sequences(
    spark: SparkSession, folder: str | os.PathLike[str], *, keep: Keep | None = None
) -> SequenceRecommender:
    """The model of the current run of `langrec next-items` in `folder`. Nothing is mined or fitted again."""
    with fitting(keep) as cache:
        stored = current_run(folder, "next-items", spark=spark)
        params = replace(stored.params(SequenceParams), max_per_category=None)
        return SequenceRecommender(load_model(spark, stored, cache), params, reading_of(stored, EventsInput), cache)


def _saving(keep: Keep) -> sessions.Save:
    return lambda table, rows: keep(table.name, rows)
