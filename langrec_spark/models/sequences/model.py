"""The whole sequence model: events -> sequences -> counts -> a fitted model -> lists."""

import functools
import logging
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import log_features, pooled_features
from langrec_spark.kernels.evidence import COEFFICIENT, DOUBLET, PAIR, SINGLE
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.sequences import doublets as marginal
from langrec_spark.models.sequences import learned, scoring, shortlists
from langrec_spark.models.sequences.coefficients import coefficients
from langrec_spark.models.sequences.counts import Counts, items_of, mine
from langrec_spark.models.sequences.delivery import Source, per_query_block
from langrec_spark.models.sequences.evidence import entries, shelf, table_entries
from langrec_spark.models.sequences.neighbourhood import Neighbourhood
from langrec_spark.models.sequences.sessions import Asked, Items, Save, packed, sequences, unsaved
from langrec_spark.models.staging import cached
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.tables import COEFFICIENTS, DOUBLETS, SINGLES, Keep

__all__ = ["Counts", "Model", "answer", "fit", "mine", "next_items", "sequences", "with_scorer"]

_WORTH_KEEPING = 1_000_000  # Views of queries. Only a large model reads them more than once.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    """Everything that does not depend on the queries or the business rules."""

    counts: Counts
    items: Items
    doublets: DataFrame
    singles: DataFrame
    coefficients: DataFrame | None = None
    ranker: learned.Ranker | None = None


def next_items(
    counts: Counts, queries: DataFrame, params: SequenceParams, *, rules: Rules = Rules(), keep: Keep = cached
) -> DataFrame:
    """Counts and queries, which have the form of `sequences` -> NEXT_ITEMS."""
    return answer(fit(counts, params, keep), queries, params, rules=rules, keep=keep)


def fit(counts: Counts, params: SequenceParams, keep: Keep = cached, save: Save = unsaved) -> Model:
    return with_scorer(marginalised(counts, keep, save), params, keep, save)


def marginalised(counts: Counts, keep: Keep = cached, save: Save = unsaved) -> Model:
    """The model for the scorers that fit nothing."""
    sums = keep("doublet_sums", marginal.doublet_sums(counts))
    doublets, singles = save(DOUBLETS, marginal.doublets(sums)), save(SINGLES, marginal.singles(sums))
    return Model(counts, items_of(counts, keep), doublets, singles)


def with_scorer(
    model: Model, params: SequenceParams, keep: Keep = cached, save: Save = unsaved, *, trees: str | None = None
) -> Model:
    """The model with what `params.scorer` needs, fitted unless it is there. `trees` is a stored ranker's text."""
    if params.scorer == "coefficients" and model.coefficients is None:
        return replace(
            model, coefficients=save(COEFFICIENTS, coefficients(model.counts, model.doublets, model.items, keep))
        )
    if params.scorer == "learned" and model.ranker is None:
        return replace(model, ranker=_ranker(model, params, keep, trees))
    return model


def answer(
    model: Model, queries: DataFrame, params: SequenceParams, *, rules: Rules = Rules(), keep: Keep = cached
) -> DataFrame:
    """Queries, which have the form of `sequences` -> NEXT_ITEMS."""
    source, score = scorer_of(with_scorer(model, params, keep), params, keep)
    run = functools.partial(scoring.list_rows, scoring=score, because=params.because)
    schema = scoring.list_schema(queries, params.because)
    rows = per_query_block(as_asked(model, queries, params, keep), source, model.items, rules, params, run, schema)
    return scoring.with_ids(rows, model.items)


def as_asked(model: Model, queries: DataFrame, params: SequenceParams, keep: Keep) -> Asked:
    own = model.counts.log
    if own and queries is own.sequences and not own.robots:
        return Asked(own.packed, own.sessions)
    views, count = queries.agg(F.count("*"), F.count_if(F.col("position") == 0)).collect()[0]
    rows = packed(queries, model.items, views, known_last=params.scorer == "learned")
    return Asked(keep("packed_queries", rows) if views > _WORTH_KEEPING else rows, count)


def scorer_of(model: Model, params: SequenceParams, keep: Keep) -> tuple[Source, scoring.Scoring]:
    """The evidence that the scorer reads, and what it does with a block."""
    if params.scorer == "learned" and (ranker := model.ranker):
        score = functools.partial(shortlists.by_ranker, features=ranker.features, forest=ranker.forest(), n=params.n)
        return ranker.source, score
    kinds = (SINGLE, PAIR) if params.scorer == "singles" else (DOUBLET, SINGLE, PAIR)
    tables = table_entries(model.counts, model.doublets, model.singles, kinds)
    if params.scorer == "coefficients" and model.coefficients is not None:
        tables[COEFFICIENT] = entries(model.coefficients, *COEFFICIENTS.key, "", "coefficient")
    return shelf(tables, model.items, keep), functools.partial(scoring.by_tiers, scorer=params.scorer, n=params.n)


def _ranker(model: Model, params: SequenceParams, keep: Keep, text: str | None) -> learned.Ranker:
    source: Source
    features: shortlists.Features
    if model.counts.log:
        source = sessions = Neighbourhood(model.counts.log, params.seed)
        features = shortlists.FromLog(sessions.sample, sessions.stepping_stones)
        examples = learned.session_starts(sessions, params)
        log.info(
            "The learned scorer reads the %d sessions most like a query, out of a seeded sample of %s per item.",
            *(log_features.NEIGHBOURS, f"{sessions.sample:,}"),
        )
    else:
        tables = table_entries(model.counts, model.doublets, model.singles, pooled_features.KINDS)
        source, features = shelf(tables, model.items, keep, reused=True), shortlists.FromTables()
        examples = learned.sampled_triplets(model.counts.triplet_targets, model.items, params)
    if text is None:
        text = learned.train(examples, source, features, model.items, params)
    return learned.Ranker(source, features, text)
