"""langrec tune: search on a validation split, and write the winner as a file that --config takes."""

import logging
from typing import TYPE_CHECKING, Any

import pandas as pd
import tomlkit
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.evaluation.findings import WORSE, Findings, relative
from langrec_spark.evaluation.metrics import Judge, stacked
from langrec_spark.params import searches
from langrec_spark.params.evaluation import RIVAL_GROUPS, SplitParams, TuneSettings
from langrec_spark.params.grids import changes, combinations
from langrec_spark.params.inputs import EventsInput, RatingsInput
from langrec_spark.runtime.publishing import new_run
from langrec_spark.runtime.session import get_session
from langrec_spark.tables import Table
from langrec_spark.workflows.trials import judging, wording
from langrec_spark.workflows.trials.base import Trial, trial_of

if TYPE_CHECKING:
    from langrec_spark.evaluation.report import Curve

log = logging.getLogger(__name__)

TRIALS = Table("trials", ("trial",), ("round",))
_SHOWN_TRIALS = 15


def main(settings: TuneSettings) -> None:
    judging.preload(settings.task, tests=True)
    share = settings.validation_share or settings.share
    spark = get_session(settings.path_of("input", 1), runs_als=settings.rival == "als")
    with new_run(spark, "tune", settings, partial=True) as run:
        with run.stage("split"):
            trial = trial_of(run, settings, validation=share)
            judge = judging.judge_of(run, settings, [trial])
            titles = judging.titles_of(run, settings, judge)
        search = Search(settings, trial, judge)
        for number, grids in enumerate(searches.rounds(settings, None if settings.rival else trial.support), 1):
            if grid := search.untried(grids):
                with run.stage(f"round {number}, {len(grid)} setting{'s' * (len(grid) > 1)}"):
                    search.judge(grid, number)
                score = search.values.loc[search.best, search.metric]
                log.info("Best so far: %s %.4f, with %s.", search.metric, score, search.name(search.best))
        with run.stage("report"):
            finalists = {"best": search.best} | ({"start": 0} if search.best else {})
            lists = stacked(
                [search.lists_of(index).withColumn("model", F.lit(name)) for name, index in finalists.items()]
            )
            models = {name: wording.settings_text(search.tried[at], settings.rival) for name, at in finalists.items()}
            found = judging.findings_of(run, settings, trial, judge, lists, models, titles)
            found.notes.append(
                "The winner was chosen on this data, so its lead is flattered. Confirm it with evaluate."
            )
            config = _config(settings, search.tried[search.best])
            path = run.write_text("best.toml", config)
            judging.save_rows(run, TRIALS, search.table())
            leaders = search.values.sort_values(search.metric, ascending=False, kind="stable").head(_SHOWN_TRIALS)
            judging.conclude(
                run, found, _verdict(search, found), method=wording.split_text(settings, judge.sizes, validation=share),
                curve=search.curve(), trials=leaders[settings.plotted_metrics].rename(index=search.name), config=config,
            )  # fmt: skip
            log.info("To use the winner: --config %s", path)


class Search:
    """The settings tried so far, and their metrics by index. Index 0 is the start: the settings as they were given."""

    def __init__(self, settings: TuneSettings, trial: Trial, judge: Judge) -> None:
        self.settings, self.metric, self._trial, self._judge = settings, settings.deciding_metric, trial, judge
        self.start = settings.params_of(settings.rival)
        self.tried: list[Any] = []
        self.values = pd.DataFrame()
        self._lists: dict[int, DataFrame] = {}  # By round.

    @property
    def best(self) -> int:
        """The earliest wins a tie, so nothing changes without a gain."""
        return int(self.values[self.metric].idxmax())

    def untried(self, grids: searches.Round) -> list[Any]:
        """A round's settings around the best so far, without any that would give the lists of an earlier one."""
        base, held = (
            self.tried[self.best] if self.tried else self.start,
            {key.replace("-", "_") for key in self.settings.hold},
        )
        free = [{name: values for name, values in axes.items() if name.rstrip("_") not in held} for axes in grids]
        distinct: dict[str, Any] = {}
        for params in [*self.tried, self.start, *(one for axes in free for one in combinations(base, axes))]:
            distinct.setdefault(repr(searches.used(params)), params)
        return list(distinct.values())[len(self.tried) :]

    def judge(self, grid: list[Any], number: int) -> None:
        """All of a round's lists are made together, and judged in one pass."""
        names = [str(index) for index in range(len(self.tried), len(self.tried) + len(grid))]
        lists = judging.labelled(self._trial.lists(grid, self.settings.rival), names, self._judge.owner)
        self._lists[number] = lists = self._trial.staged("lists", lists)
        values = self._judge.scores(lists, self._judge.per_user(lists, names)).values.loc[names].rename(index=int)
        self.tried += grid
        self.values = pd.concat([self.values, values.assign(round=number)])

    def lists_of(self, index: int) -> DataFrame:
        return self._lists[self.values["round"][index]].where(F.col("model") == str(index))

    def name(self, index: int) -> str:
        used = searches.used(self.tried[index])
        changed = [f"{key}={value}" for key, value in changes(self.start, self.tried[index]).items() if key in used]
        return ", ".join(changed) or "the starting settings"

    def table(self) -> pd.DataFrame:
        """Each trial's metrics, and its value of every setting that varied."""
        settings = pd.DataFrame([params.as_dict() for params in self.tried])
        return settings.loc[:, settings.nunique(dropna=False) > 1].join(self.values).reset_index(names="trial")

    def curve(self) -> "Curve | None":
        """Of the groups of trials that differ only in λ, one of the largest: the one with the best trial."""
        from langrec_spark.evaluation.report import Curve

        if not hasattr(self.start, "lambda_"):
            return None
        used = [searches.used(params) for params in self.tried]
        rest = [", ".join(f"{k}={v}" for k, v in one.items() if k not in ("similarity", "lambda")) for one in used]
        rows = self.values.assign(rest=rest, similarity=[one["similarity"] for one in used])
        smoothed = rows.assign(at=[params.lambda_ for params in self.tried]).query("similarity == 'ql-jm'")
        groups = smoothed.groupby("rest")[self.metric].agg(["size", "max"]).sort_values(["size", "max"])
        if groups.empty or groups["size"].iloc[-1] < 2:
            return None
        line, plotted = smoothed[smoothed["rest"] == groups.index[-1]], self.settings.plotted_metrics
        cosine = rows.loc[(rows["rest"] == groups.index[-1]) & (rows["similarity"] == "cosine"), plotted]
        params = self.tried[line.index[0]]
        caption = f"{params.method} with k = {params.k} on the validation data."
        return Curve(line.set_index("at")[plotted], None if cosine.empty else cosine.iloc[0], caption)


def _verdict(search: Search, found: Findings) -> str:
    best, start = search.values.loc[[search.best, 0], search.metric]
    tried = f"Of {len(search.tried)} settings tried on {found.audience()}"
    if not search.best:
        return f"{tried}, none beat the starting one, at {search.metric} {start:.4f}."
    sure = "significant" if found.mark("start", search.metric) == WORSE else "not significant"
    lead = f"{relative(best, start)} the start ({start:.4f}, {sure})"
    return f"{tried}, the best is {search.name(search.best)}: {search.metric} {best:.4f}, {lead}."


def _config(settings: TuneSettings, winner: Any) -> str:
    """Every setting of the winner, how the input was read, and for evaluate the split whose test part was left out."""
    reading = RatingsInput if settings.task == "recommend" else EventsInput
    own = changes(reading(), settings.only(reading)) | settings.only(settings.model_group).as_dict()
    shared: dict[str, Any] = {}  # At the top level, where a later evaluate or tune finds them.
    for group in (SplitParams, *RIVAL_GROUPS.values()):
        shared |= changes(group(), settings.only(group))
    # The lists were cut to suit the metrics. Paths, dates and credentials belong to one run.
    tuned = {key: value for key, value in winner.as_dict().items() if key not in ("n", "because", "max_per_category")}
    (shared if settings.rival else own).update(tuned)
    dropped = {"input", "until", "days", "read_options", "task", "test", "test_users", "max_per_category"}
    dropped |= {"split", "test_share"} if settings.test else set()

    def kept(values: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value is not None and key not in dropped}

    sections = {settings.task: kept(own), "evaluate": {"task": settings.task}, "tune": {"task": settings.task}}
    return f"# Chosen by langrec tune, for {settings.deciding_metric}.\n" + tomlkit.dumps(kept(shared) | sections)
