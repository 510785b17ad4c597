"""`make quality` for click logs: the learned scorer, untuned, against tuned session-kNNs and the paper's scorers."""

import argparse
import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.places import DATA
from langrec_spark.evaluation import splits
from langrec_spark.evaluation.metrics import Judge, collected, stacked
from langrec_spark.evaluation.significance import compare
from langrec_spark.models.baselines.popularity import most_popular
from langrec_spark.models.baselines.sessions import SessionRivals
from langrec_spark.models.sequences.model import answer, marginalised, mine, sequences
from langrec_spark.params import searches
from langrec_spark.params.evaluation import TuneSettings
from langrec_spark.params.grids import combinations
from langrec_spark.params.inputs import EventsInput
from langrec_spark.params.rivals import SessionKnnParams
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.runtime.reading import read_events
from langrec_spark.runtime.session import get_session
from langrec_spark.tables import NEXT_ITEMS

SESSION_LOGS = ("diginetica", "fifa98", "amazon-beauty")
TRIPLET_LOGS = {"diginetica": (5, "true"), "fifa98": (300, "CAST(session_id AS INT) < 4000")}  # min_support, sessions
GOAL = 0.05
_VALIDATION_QUERIES = 5_000
_BLIND_TO_ORDER = {"sknn_recency": 1.0, "sknn_distance": 1.0, "sknn_earlier": 1.0, "sknn_idf": 0.0}


def keep(name: object, table: DataFrame) -> DataFrame:
    return table.localCheckpoint()


def held_out_sessions(log: DataFrame) -> pd.DataFrame:
    """recall@10 of the rest of a session, given its first three items."""
    train, test = (keep("", part) for part in splits.held_out_sessions(log, 0.2, seed=0))
    inner, validation = (keep("", part) for part in splits.held_out_sessions(train, 0.2, seed=1))
    trial = _kept(splits.sampled(splits.session_questions(inner, validation, 3), _VALIDATION_QUERIES, seed=0))
    kinds = {"session-knn": _tuned(inner, trial, _BLIND_TO_ORDER), "session-knn with order": _tuned(inner, trial, {})}
    questions, params = _kept(splits.session_questions(train, test, 3)), SequenceParams()
    queries = questions.history
    knn = keep("", SessionRivals(train, queries, params, keep).session_knn(list(kinds.values())))
    model = marginalised(mine(train, params, keep, keep), keep, keep)
    variants = {
        "learned": params,
        "fixed weights": SequenceParams(training_queries=0),
        "sum": SequenceParams(scorer="sum"),
    }
    lists = {name: answer(model, queries, one, keep=keep) for name, one in variants.items()}
    lists |= {name: knn.where(F.col("setting") == at) for at, name in enumerate(kinds)}
    lists["popularity"] = most_popular(train, queries, queries.select("session_id").distinct(), params)
    for name, chosen in kinds.items():
        print(f"{name}: {chosen.as_dict()}")
    return _compared(questions, lists, "recall@10")


def held_out_triplets(log: DataFrame, support: int) -> pd.DataFrame:
    """MARp, as in the challenge. No scorer sees the log, or anything of a held-out triplet."""
    params = SequenceParams(min_support=support)
    counts = mine(log, params, keep, keep)
    triplets, _ = splits.held_out_triplets(counts.triplets, 0.35, seed=0)
    targets, truth = splits.held_out_triplets(counts.triplet_targets, 0.35, seed=0)
    model = marginalised(dataclasses.replace(counts, triplets=triplets, triplet_targets=targets), keep, keep)
    questions = _kept(splits.triplet_questions(truth, log))
    lists = {
        scorer: answer(model, questions.history, dataclasses.replace(params, scorer=scorer), keep=keep)  # type: ignore[arg-type]
        for scorer in ("learned", *searches.PAPER_SCORERS)
    }
    return _compared(questions, lists, "marp")


def _tuned(train: DataFrame, questions: splits.Questions, held: Mapping[str, float]) -> SessionKnnParams:
    """The rounds of `langrec tune --rival session-knn`, with the `held` settings fixed."""
    rivals, judge = SessionRivals(train, questions.history, SequenceParams(), keep), Judge([questions], [10], keep=keep)
    best = SessionKnnParams(**held)  # type: ignore[arg-type]
    for grids in searches.rounds(TuneSettings(task="next-items", rival="session-knn")):
        free = ({name: values for name, values in axes.items() if name not in held} for axes in grids)
        grid = list(dict.fromkeys([best, *(one for axes in free for one in combinations(best, axes))]))
        if len(grid) > 1:
            lists = rivals.session_knn(grid).selectExpr("*", "string(setting) model", "1 fold")
            scores = judge.per_user(lists, [str(at) for at in range(len(grid))])
            means = {row[0]: row[1] for row in scores.groupBy("model").agg(F.round(F.avg("recall@10"), 12)).collect()}
            best = grid[max(range(len(grid)), key=lambda at: means[str(at)])]
    return best


def _compared(questions: splits.Questions, lists: Mapping[str, DataFrame], metric: str) -> pd.DataFrame:
    """Each model's value, and the learned scorer's lead over it with the 95% interval and Holm's p."""
    rows = stacked([one.select(*NEXT_ITEMS.columns, F.lit(name).alias("model")) for name, one in lists.items()])
    judge = Judge([questions], [10], marp=metric == "marp", keep=keep)
    scores = judge.per_user(rows.withColumn("fold", F.lit(1)), list(lists)).select("model", "session_id", metric)
    per_query = collected(scores).set_index(["model", "session_id"])
    values = per_query.groupby("model")[metric].mean()[list(lists)]
    tests = compare(per_query, "learned", [metric]).set_index("rival")
    leads = tests[["difference", "low", "high"]].div(values, axis=0).rename(columns={"difference": "lead"})
    print(f"{len(per_query) // len(lists):,} test queries")
    return values.to_frame().join(leads).join(tests["permutation_holm"].rename("p")).rename_axis(None)


def _kept(questions: splits.Questions) -> splits.Questions:
    return dataclasses.replace(questions, history=keep("", questions.history), truth=keep("", questions.truth))


def _log(spark: SparkSession, path: Path, wanted: str = "true") -> DataFrame:
    return sequences(read_events(spark, EventsInput(input=str(path)), keep).rows.where(wanted), SequenceParams(), keep)


def main(argv: list[str] | None = None) -> int:
    """Returns 0 if every goal is met, 1 if one is not, and 2 if there is no data."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality_sequences", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--only", nargs="+", choices=SESSION_LOGS, default=SESSION_LOGS)
    parser.add_argument("--splits", nargs="+", choices=("sessions", "triplets"), default=("sessions", "triplets"))
    options = parser.parse_args(argv)
    met = []
    for split, name in ((split, name) for split in options.splits for name in options.only):
        if split == "triplets" and name not in TRIPLET_LOGS:
            continue
        if not (path := options.data / name / "events.csv").exists():
            print(f"Skipping {name}: it is not in {options.data}. Set LANGREC_DATA.", file=sys.stderr)
            continue
        print(f"\n## {name}, held-out {split}")
        if split == "sessions":
            table, rival = held_out_sessions(_log(get_session(), path)), "session-knn"
        else:
            support, wanted = TRIPLET_LOGS[name]
            table = held_out_triplets(_log(get_session(), path, wanted), support)
            rival = str(table["marp"].drop("learned").idxmax())
        met.append(table["lead"][rival] >= GOAL and table["p"][rival] < 0.05)
        formats = dict.fromkeys(("lead", "low", "high"), "{:+.1%}".format) | {"p": "{:.2g}".format}
        print(table.to_string(formatters=formats, float_format="{:.4f}".format, na_rep=""))
        print(f"Goal, {GOAL:.0%} over {rival}: {'met' if met[-1] else 'MISSED'}", flush=True)
    return 2 if not met else int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
