"""`langrec next-items`: a click log, pooled tables or a published run in; counts and next-item lists out."""

import logging
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from langrec_spark.errors import InputError
from langrec_spark.kernels.tiers import SOURCES
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.sequences.counts import Counts, items_of, mine
from langrec_spark.models.sequences.model import Model, answer, marginalised, with_scorer
from langrec_spark.models.sequences.pooled import pooled_counts
from langrec_spark.models.sequences.sessions import is_cut, packed_log, sequences, with_sessions
from langrec_spark.models.staging import cached
from langrec_spark.params.sequences import NextItemsSettings, SequenceParams
from langrec_spark.runtime import reading
from langrec_spark.runtime.active_run import Run
from langrec_spark.runtime.publishing import new_run
from langrec_spark.runtime.runs import StoredRun, current_run
from langrec_spark.runtime.session import get_session
from langrec_spark.tables import (
    COEFFICIENTS,
    DOUBLETS,
    NEXT_ITEMS,
    PAIRS,
    QUERIES,
    SESSIONS,
    SINGLES,
    TRIPLET_TARGETS,
    TRIPLETS,
    Keep,
    Table,
)

RANKER = "ranker.txt"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Questions:
    sequences: DataFrame
    rules: Rules


def main(settings: NextItemsSettings) -> None:
    if settings.model and not (settings.queries or settings.input):
        raise InputError("--model needs --queries, the events of the sessions to make lists for.")
    if not (settings.input or settings.model or settings.triplets):
        raise InputError("There is nothing to learn from. Give --input, a log of events; or --model, or pooled tables.")
    spark = get_session(settings.input)
    stored = _with_tables(spark, current_run(settings.model, "next-items", spark=spark)) if settings.model else None
    if stored:
        settings = replace(settings, scorer=settings.scorer or stored.manifest["settings"]["scorer"])
    with new_run(spark, "next-items", settings, partial=bool(settings.queries or stored)) as run:
        if stored:
            model, questions = _from_stored_run(run, settings, stored)
        else:
            counts, questions = (_from_pooled_tables if settings.triplets else _from_log)(run, settings)
            model = _fitted(run, settings, counts)
        with run.stage("lists"):
            lists = answer(model, questions.sequences, settings, rules=questions.rules, keep=run.keep)
            lists = run.save(NEXT_ITEMS, lists)
            _report_tiers(run, lists)
        run.check_lists(lists, None if settings.repeats else questions.sequences, "session_id")


def load_model(spark: SparkSession, run: StoredRun, keep: Keep = cached, *, scorer: str | None = None) -> Model:
    """The model behind a stored run, ready for that run's scorer or for another one. Nothing is mined again."""
    scorer, run = scorer or run.params(SequenceParams).scorer, _with_tables(spark, run)
    params = replace(run.params(SequenceParams), scorer=scorer)  # type: ignore[arg-type]
    names = (PAIRS, TRIPLETS, TRIPLET_TARGETS, DOUBLETS, SINGLES, COEFFICIENTS, SESSIONS)
    tables = {table: run.read(spark, table.name) for table in names if table.name in run.manifest["tables"]}
    counts = Counts(tables[PAIRS], tables[TRIPLETS], tables[TRIPLET_TARGETS], run.manifest["notes"].get("min_support"))
    if SESSIONS in tables:
        counts = counts.mined_from(packed_log(tables[SESSIONS].select(*SESSIONS.columns), params, keep))
    model = Model(counts, items_of(counts, keep), tables[DOUBLETS], tables[SINGLES], tables.get(COEFFICIENTS))
    trees = None
    if run.manifest["settings"]["scorer"] == "learned":
        trees = run.read_text(RANKER) if RANKER in run.manifest["files"] else ""
    return with_scorer(model, params, keep, trees=trees)


def _with_tables(spark: SparkSession, run: StoredRun) -> StoredRun:
    """The run itself or, if it only answered queries, the run that it answered them from."""
    earlier = run.manifest["notes"].get("model_run")
    return current_run(earlier, "next-items", spark=spark) if earlier else run


def _from_log(run: Run, settings: NextItemsSettings) -> tuple[Counts, _Questions]:
    with run.stage("reading"):
        events = reading.read_events(run.spark, settings, run.keep)
        run.record_input(events)
        sessions = sequences(events.rows, settings, lambda _, rows: run.save(SESSIONS, rows))
        item_type = sessions.schema["item_id"].dataType
        if settings.queries:
            questions = _read_queries(run, settings, item_type)
        else:
            questions = _Questions(sessions, _rules(run, settings, events.rows, item_type))
    with run.stage("counts"):
        counts = mine(sessions, settings, run.keep, run.save)
    run.note(min_support=counts.min_support, robots=counts.log and counts.log.robots)
    if settings.max_accuracy_drop is not None and not settings.queries:
        from langrec_spark.workflows.accuracy import measure  # Loads the evaluation code, which most runs do without.

        measure(run, settings, events.rows)
    return counts, questions


def _from_pooled_tables(run: Run, settings: NextItemsSettings) -> tuple[Counts, _Questions]:
    def read(table: Table, path: str | None, names: tuple[str, ...], **like: DataType) -> DataFrame:
        mapped = dict(zip(table.columns, names, strict=False))
        return reading.read_table(
            run.spark, path or "", table.columns, like=like, names=mapped, encoding=settings.encoding
        )

    with run.stage("reading"):
        triplets = read(TRIPLETS, settings.triplets, settings.triplets_columns)
        item_type = triplets.schema["item_a"].dataType
        if len({triplets.schema[name].dataType for name in TRIPLETS.key}) > 1:
            triplets = read(TRIPLETS, settings.triplets, settings.triplets_columns, item_id=item_type)
        targets = read(TRIPLET_TARGETS, settings.targets, settings.targets_columns, item_id=item_type)
        pairs = read(PAIRS, settings.pairs, settings.pairs_columns, item_id=item_type)
        questions = _read_queries(run, settings, item_type)
        return pooled_counts(pairs, triplets, targets, run.save), questions


def _from_stored_run(run: Run, settings: NextItemsSettings, stored: StoredRun) -> tuple[Model, _Questions]:
    log.info("Answering from %s, with the scorer %s.", stored.folder, settings.scorer)
    run.note(model_run=stored.folder)
    with run.stage("reading"):
        questions = _read_queries(run, settings, stored.read(run.spark, PAIRS.name).schema["item_a"].dataType)
        return load_model(run.spark, stored, run.keep, scorer=settings.scorer), questions


def _fitted(run: Run, settings: NextItemsSettings, counts: Counts) -> Model:
    with run.stage("doublets"):
        model = marginalised(counts, run.keep, run.save)
    if settings.scorer in ("learned", "coefficients"):
        with run.stage("fitting"):
            model = with_scorer(model, settings, run.keep, run.save)
    if model.ranker:
        run.note(ranker="trees" if model.ranker.text else "fixed weights", **vars(model.ranker.features))
        if model.ranker.text:
            run.write_text(RANKER, model.ranker.text)
    return model


def _read_queries(run: Run, settings: NextItemsSettings, item_type: DataType) -> _Questions:
    events = reading.read_events(run.spark, settings, run.keep, settings.queries)
    run.record_input(events, "queries" if run.manifest["input"] else "input")
    queries = run.save(QUERIES, sequences(events.rows, settings, ordered=False))
    return _Questions(queries, _rules(run, settings, events.rows, item_type))


def _rules(run: Run, settings: NextItemsSettings, events: DataFrame, item_type: DataType) -> Rules:
    """In a log of users, an exclusion names a user and holds for each of that user's sessions."""
    owner = "session_id" if "session_id" in events.columns else "user_id"
    like = {owner: events.schema[owner].dataType, "item_id": item_type}
    rules = Rules(**reading.read_rules(run.spark, settings, like))
    if is_cut(events, settings):
        log.info("A session ends after %g minutes of silence; a user's k-th is named USER#k.", settings.session_gap)
    if rules.excluded is None or owner == "session_id":
        return rules
    sessions = with_sessions(events, settings).select("user_id", "session_id").distinct()
    return replace(rules, excluded=rules.excluded.join(sessions, "user_id", "inner").select("session_id", "item_id"))


def _report_tiers(run: Run, lists: DataFrame) -> None:
    """As in the paper's §4: for each tier, the queries whose lists the tiers above it did not fill."""
    tier = F.expr(f"array_position(array{SOURCES}, source) - 1")  # PySpark 3.5's function takes no column there.
    reached = lists.groupBy("session_id").agg(F.min(tier).alias("first"), F.max(tier).alias("last"))
    spans = reached.groupBy("first", "last").count().collect()
    used = sorted({tier for span in spans for tier in span[:2]})
    needed = {SOURCES[tier]: sum(span[2] for span in spans if span["last"] >= tier) for tier in used}
    run.note(queries_by_tier=needed)
    log.info("Queries that needed each tier: %s.", ", ".join(f"{name} {n:,}" for name, n in needed.items()) or "none")
