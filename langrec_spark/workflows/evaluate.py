"""langrec evaluate: the model, its variants, its rivals and outside lists, judged on one split."""

import dataclasses
import logging
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.evaluation import trec
from langrec_spark.evaluation.metrics import Judge, by_fold, stacked
from langrec_spark.models.ranking import top_k
from langrec_spark.params.evaluation import EvaluateSettings
from langrec_spark.params.grids import variant_of
from langrec_spark.runtime.active_run import Run
from langrec_spark.runtime.publishing import new_run
from langrec_spark.runtime.reading import read_table
from langrec_spark.runtime.redaction import redacted_text
from langrec_spark.runtime.session import get_session
from langrec_spark.runtime.storage import is_connect
from langrec_spark.tables import Table
from langrec_spark.workflows.trials import judging, wording
from langrec_spark.workflows.trials.base import Trial, trial_of

if TYPE_CHECKING:
    from langrec_spark.evaluation.report import Curve

log = logging.getLogger(__name__)

LISTS, TRUTH, TRAIN = Table("lists", ("model", "fold")), Table("truth", ("fold",)), Table("train", ("fold",))
CURVE = Table("curve", ("similarity", "lambda"))
CURVE_USERS = 10_000


def main(settings: EvaluateSettings) -> None:
    params, rivals = settings.model_params, settings.rival_names
    own = {params.method if settings.task == "recommend" else params.scorer: params}
    own |= {text: variant_of(text, params) for text in settings.compare}
    outside = _named_paths(settings.lists, [*own, *rivals])
    judging.preload(settings.task, tests=bool(rivals or outside or settings.compare))
    spark = get_session(settings.path_of("input", 1), runs_als="als" in rivals)
    with new_run(spark, "evaluate", settings, partial=True) as run:
        if "als" in rivals and spark.version < "4" and is_connect(spark):
            log.warning("Leaving out the rival als: MLlib runs through Spark Connect only from Spark 4.0.")
            rivals.remove("als")
        with run.stage("split"):
            trials = [trial_of(run, settings, fold, settings.folds) for fold in range(1, settings.folds + 1)]
            judge = judging.judge_of(run, settings, trials)
            titles = judging.titles_of(run, settings, judge)
            tables = [_outside_lists(run, trial, *one) for one in outside.items() for trial in trials]
        entries = [(None, own), *((rival, {rival: settings.params_of(rival)}) for rival in rivals)]
        for rival, named in entries:
            with run.stage(rival or "model"):
                for trial in trials:
                    lists = judging.labelled(
                        trial.lists(list(named.values()), rival), list(named), judge.owner, trial.fold
                    )
                    # Alone, it is computed by the write below. Among others, each stage should show its own time.
                    tables.append(trial.staged("lists", lists) if len(entries) * len(trials) > 1 else lists)
                if named is entries[-1][1]:
                    lists = run.save(LISTS, stacked(tables))
        models = {name: wording.settings_text(one, rival) for rival, named in entries for name, one in named.items()}
        models |= {name: f"Lists made elsewhere: {redacted_text(path)}" for name, path in outside.items()}
        curve = _curve(run, settings, trials, judge)
        with run.stage("metrics"):
            found = judging.findings_of(run, settings, trials[0], judge, lists, models, titles)
            _export(run, settings, trials, judge, lists, list(models))
        with run.stage("report"):
            method = wording.split_text(settings, judge.sizes, folds=settings.folds)
            judging.conclude(run, found, found.verdict(), method=method, curve=curve)


def _named_paths(texts: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for text in texts:
        named = re.fullmatch(r"(\w[\w .-]*)=(.+)", text)
        name, path = (
            named.groups() if named else (PurePath(text).name.split(".")[0].replace("{fold}", "") or text, text)
        )
        if name in (*taken, *paths):
            raise InputError(f"Two models would be called {name}. Give these lists another name, as NAME={path}.")
        paths[name] = path
    return paths


def _outside_lists(run: Run, trial: Trial, name: str, path: str) -> DataFrame:
    """Ordered by rank, or else by score. An item that a list holds twice keeps its better place."""
    truth, owner, path = trial.questions.truth, trial.questions.owner, path.replace("{fold}", str(trial.fold))
    like = {key: truth.schema[key].dataType for key in (owner, "item_id")}
    rows = read_table(
        run.spark, path, list(like), optional=["rank", "score"], like=like, encoding=trial.settings.encoding
    )
    if not {"rank", "score"} & set(rows.columns):
        raise InputError(f"{redacted_text(path)} has neither a rank nor a score column, so its lists have no order.")
    merit = -F.col("rank") if "rank" in rows.columns else F.col("score")
    best = rows.groupBy(owner, "item_id").agg(F.max(merit).cast("double").alias("score"))
    lists = top_k(best, per=[owner], by="score", tie="item_id", k=trial.params.n).join(truth, owner, "semi")
    if lists.isEmpty():
        raise InputError(
            f"{redacted_text(path)} has a list for none of the test {trial.noun}s. Are its ids the input's?"
        )
    if not trial.test_path:
        trial.notes.append(
            f"langrec made this split itself. Unless {name} learnt from its training part alone (--save-train), "
            "it has seen the answers or left them out as known, and its figures mean nothing."
        )
    return judging.labelled(lists.withColumn("setting", F.lit(0)), [name], owner, trial.fold)


def _curve(run: Run, settings: EvaluateSettings, trials: Sequence[Trial], judge: Judge) -> "Curve | None":
    from langrec_spark.evaluation.report import Curve

    lambdas = sorted(set(settings.curve or ()))
    if settings.curve is None and settings.rival_names and settings.task == "recommend":
        lambdas = [tenths / 10 for tenths in range(1, 11)]
    if not lambdas:
        return None
    with run.stage("λ curve"):
        grid = [dataclasses.replace(settings.model_params, similarity="ql-jm", lambda_=value) for value in lambdas]
        grid.append(dataclasses.replace(settings.model_params, similarity="cosine"))
        names, sample = [*map(str, lambdas), "cosine"], ""
        if judge.sizes["test_users"].max() > CURVE_USERS:
            trials = [trial.sampled(CURVE_USERS) for trial in trials]
            judge = judging.judge_of(run, settings, trials)
            sample = f", for a seeded sample of {CURVE_USERS:,} test users"
        tables = [judging.labelled(trial.lists(grid), names, judge.owner, trial.fold) for trial in trials]
        lists = stacked([trials[0].staged("lists", table) for table in tables])
        values = judge.scores(lists, judge.per_user(lists, names)).values.loc[names, settings.plotted_metrics]
        rows = values.assign(similarity=[one.similarity for one in grid], **{"lambda": [*lambdas, None]})
        judging.save_rows(run, CURVE, rows)
    caption = f"{grid[0].method} with k = {grid[0].k} on the test data{sample}. To choose λ, use langrec tune instead."
    return Curve(values.iloc[:-1].set_axis(lambdas), values.iloc[-1], caption)


def _export(
    run: Run, settings: EvaluateSettings, trials: Sequence[Trial], judge: Judge, lists: DataFrame, models: Sequence[str]
) -> None:
    if settings.save_train:
        run.save(TRAIN, by_fold([trial.train for trial in trials]))
        run.save(TRUTH, judge.truth)
        if settings.task == "next-items":
            run.save(Table("queries", ("fold",)), by_fold([trial.questions.history for trial in trials]))
    if settings.trec:
        lists = lists.join(judge.truth, ["fold", judge.owner], "semi")
        files = {"truth.qrels": trec.qrels(judge.truth, judge.owner, settings.folds)}
        for model in models:
            tag = re.sub(r"[^\w.-]+|^[_.]", "-", model)
            tag += f"-{len(files)}" * (f"{tag}.run" in files)
            files[f"{tag}.run"] = trec.run(lists.where(F.col("model") == model), judge.owner, settings.folds, tag)
        for name, lines in files.items():
            run.write_lines(name, lines)
