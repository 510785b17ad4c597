"""The whole sequence model: events -> sequences -> counts -> a fitted model -> lists."""

import functools
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels.evidence import COEFFICIENT, DOUBLET, PAIR, SINGLE
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.sequences import doublets as marginal
from langrec_spark.models.sequences import scoring
from langrec_spark.models.sequences.coefficients import coefficients
from langrec_spark.models.sequences.counts import Counts, items_of, mine
from langrec_spark.models.sequences.delivery import Asked, per_query_block
from langrec_spark.models.sequences.evidence import Shelf, both_ways, entries, shelf
from langrec_spark.models.sequences.sessions import Items, packed, sequences
from langrec_spark.models.staging import Keep, cached
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.tables import COEFFICIENTS, DOUBLETS, PAIRS, SINGLES

__all__ = ["Counts", "Model", "answer", "fit", "mine", "next_items", "sequences"]

_NO_RULES = Rules()


@dataclass(frozen=True)
class Model:
    counts: Counts
    items: Items
    doublets: DataFrame
    singles: DataFrame
    coefficients: DataFrame | None = None


def next_items(
    counts: Counts, queries: DataFrame, params: SequenceParams, *, rules: Rules = _NO_RULES, keep: Keep = cached
) -> DataFrame:
    """Counts and queries, which have the form of `sequences` -> NEXT_ITEMS."""
    return answer(fit(counts, params, keep), queries, params, rules=rules, keep=keep)


def fit(counts: Counts, params: SequenceParams, keep: Keep = cached) -> Model:
    """Everything that does not depend on the queries. Each table is passed to `keep` under its own name."""
    sums = keep("doublet_sums", marginal.doublet_sums(counts))
    doublets, singles = keep(DOUBLETS.name, marginal.doublets(sums)), keep(SINGLES.name, marginal.singles(sums))
    return with_scorer(Model(counts, items_of(counts, keep), doublets, singles), params, keep)


def with_scorer(model: Model, params: SequenceParams, keep: Keep = cached) -> Model:
    """The model, with what `params.scorer` needs fitted unless it is there already."""
    if params.scorer == "coefficients" and model.coefficients is None:
        fitted = coefficients(model.counts, model.doublets, model.items, keep)
        return replace(model, coefficients=keep(COEFFICIENTS.name, fitted))
    return model


def answer(
    model: Model, queries: DataFrame, params: SequenceParams, *, rules: Rules = _NO_RULES, keep: Keep = cached
) -> DataFrame:
    """Queries, which have the form of `sequences` -> NEXT_ITEMS."""
    model = with_scorer(model, params, keep)
    asked = _asked(model, queries, params, keep)
    score = functools.partial(scoring.by_tiers, scorer=params.scorer, n=params.n)
    run = functools.partial(scoring.list_rows, scoring=score, because=params.because)
    schema = scoring.list_schema(queries, params.because)
    rows = per_query_block(asked, _shelf(model, params), model.items, rules, params, keep, run, schema)
    return scoring.with_ids(rows, model.items)


def _asked(model: Model, queries: DataFrame, params: SequenceParams, keep: Keep) -> Asked:
    log = model.counts.log
    if log and queries is log.sequences:
        return Asked(log.packed, log.sessions + log.robots, "queries")
    views, count = queries.agg(F.count("*"), F.count_distinct("session_id")).collect()[0]
    return Asked(keep("packed_queries", packed(queries, model.items, views)), count, "queries")


def _shelf(model: Model, params: SequenceParams) -> Shelf:
    tables = {
        SINGLE: entries(model.singles, *SINGLES.columns),
        PAIR: entries(both_ways(model.counts.pairs), *PAIRS.columns),
    }
    if params.scorer != "singles":
        tables[DOUBLET] = entries(model.doublets, *DOUBLETS.columns)
    if params.scorer == "coefficients" and model.coefficients is not None:
        tables[COEFFICIENT] = entries(model.coefficients, *COEFFICIENTS.key, "", "coefficient")
    return shelf(tables, model.items)
