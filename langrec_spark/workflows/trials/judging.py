"""From lists to a run's results: its tables, its report and what the terminal shows."""

import importlib
import logging
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.evaluation import examples, significance
from langrec_spark.evaluation.findings import Findings
from langrec_spark.evaluation.metrics import Judge, NothingToFind, collected
from langrec_spark.evaluation.splits import seeded_hash
from langrec_spark.params.evaluation import TrialSettings
from langrec_spark.runtime.active_run import Run
from langrec_spark.runtime.reading import read_table
from langrec_spark.tables import METRICS, Table
from langrec_spark.workflows.trials.base import TRIALS, Trial

log = logging.getLogger(__name__)

MAX_TESTED = 100_000  # Users whose values the driver collects for the paired tests.
PER_USER = Table("per_user", ("model", "fold"))
INTERVALS = Table("intervals", METRICS.key, ("value", "low", "high"))
FOLD_METRICS = Table("fold_metrics", ("fold", *METRICS.key), METRICS.values)
SIGNIFICANCE = Table("significance", ("model", "rival", "metric"))

_WHY_EMPTY = {
    "random": "No user has enough ratings of at least --relevant-from for --test-share of them to be one.",
    "time": "No held-out row is new to its user, or in a session of more than --given items.",
    "last": "Nobody has two items or more.",
    "sessions": "No held-out session has more than --given items.",
    "triplets": "No held-out triplet has a target. Lower --min-support.",
}


def preload(task: str, tests: bool) -> None:
    """Import in the background what will be needed later, while this thread only waits for Spark."""
    names = [TRIALS[task].partition(":")[0], "langrec_spark.evaluation.report", *["scipy.stats"] * tests]
    threading.Thread(target=lambda: [importlib.import_module(name) for name in names]).start()


def judge_of(run: Run, settings: TrialSettings, trials: Sequence[Trial]) -> Judge:
    try:
        questions = [trial.questions for trial in trials]
        judge = Judge(questions, settings.depths, marp=settings.split == "triplets", keep=run.keep)
    except NothingToFind as error:
        why = _WHY_EMPTY[settings.split_name]
        if trials[0].test_path and settings.task == "recommend":
            why = "Every rating in --test is 0, below --relevant-from, or in --input as well."
        raise InputError(f"{error} {why}") from None
    for trial, size in zip(trials, judge.sizes.to_dict("records"), strict=True):
        trial.asks_most = not size["cold_users"] and 3 * size["test_users"] >= size["users"]
    return judge


def labelled(lists: DataFrame, names: Sequence[str], owner: str, fold: int = 1) -> DataFrame:
    """Lists with `setting` -> the lists that a Judge takes, with `model` = names[setting]."""
    model = F.lit(list(names))[F.col("setting")].alias("model")
    return lists.select(model, F.lit(fold).alias("fold"), owner, "item_id", F.col("rank").cast("int"), "score")


def titles_of(run: Run, settings: TrialSettings, judge: Judge) -> DataFrame | None:
    if not settings.items:
        return None
    like = {"item_id": judge.truth.schema["item_id"].dataType}
    table = read_table(
        run.spark, settings.items, ["item_id"], optional=["title"], like=like, encoding=settings.encoding
    )
    return table if "title" in table.columns else None


def findings_of(
    run: Run, settings: TrialSettings, trial: Trial, judge: Judge, lists: DataFrame, models: Mapping[str, str],
    titles: DataFrame | None,
) -> Findings:  # fmt: skip
    """Judge `models`, given as name -> description, and test the first against each of the others."""
    names, notes = list(models), list(trial.notes)
    if cold := judge.sizes["cold_users"].sum():
        notes.append(f"{cold:,} test users have no training data. They count, and get the most popular items.")
    with ThreadPoolExecutor() as pool:
        shown = pool.submit(examples.of, judge, lists, titles, settings.examples, settings.seed)
        per_user = run.save(PER_USER, judge.per_user(lists, names))
        scores = pool.submit(judge.scores, lists, per_user)
        tests = None
        if len(names) > 1:
            if (count := judge.sizes["test_users"].sum()) > MAX_TESTED:
                per_user = per_user.orderBy(seeded_hash(settings.seed, "fold", judge.owner), "fold", judge.owner)
                per_user = per_user.limit(MAX_TESTED * len(names))
                notes.append(f"The paired tests use a seeded sample of {MAX_TESTED:,} of the {count:,} {trial.noun}s.")
            values = collected(per_user.drop("history")).set_index(["model", "fold", judge.owner]).loc[names]
            metrics = [name for name in values.columns if not name.startswith("user_coverage")]
            tests = significance.compare(values, names[0], metrics, confidence=settings.confidence, seed=settings.seed)
    return Findings(
        models=models, metric=settings.deciding_metric, scores=scores.result(), sizes=judge.sizes, tests=tests,
        confidence=settings.confidence, noun=trial.noun, examples=shown.result(), notes=notes,
    )  # fmt: skip


def conclude(run: Run, found: Findings, verdict: str, **parts: object) -> None:
    """Save the tables and the report, whose further `parts` are those of `report.page`, and print the results."""
    from langrec_spark.evaluation import report

    intervals = found.intervals()
    tables = {METRICS: intervals[list(METRICS.columns)], INTERVALS: intervals}
    if found.tests is not None:
        tables[SIGNIFICANCE] = found.tests.assign(model=found.model)
    if len(found.sizes) > 1:
        tables[FOLD_METRICS] = found.scores.by_fold.melt(var_name="metric", ignore_index=False).reset_index()
    with ThreadPoolExecutor() as pool:
        saving = [pool.submit(save_rows, run, table, rows) for table, rows in tables.items()]
        path = run.write_text("report.html", report.page(found, verdict, run.manifest, **parts))  # type: ignore[arg-type]
        for one in saving:
            one.result()
    run.note(verdict=verdict, notes=found.notes, folds=found.sizes.reset_index().to_dict("records"))
    print(found.as_text(), verdict, sep="\n\n")
    for note in found.notes:
        log.info("%s", note)
    log.info("The report is %s", path)


def save_rows(run: Run, table: Table, rows: pd.DataFrame) -> None:
    """Through JSON, which the JVM parses itself: a Python list would start a worker for each core."""
    kinds = {"f": "double", "i": "long", "b": "boolean"}
    fields = ", ".join(f"`{name}` {kinds.get(kind.kind, 'string')}" for name, kind in rows.dtypes.items())
    parsed = F.from_json(F.lit(rows.to_json(orient="records", double_precision=15)), f"array<struct<{fields}>>")
    run.save(table, run.spark.range(1, numPartitions=1).select(F.inline(parsed)))
