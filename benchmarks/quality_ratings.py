"""`make quality` for ratings: the defaults and `langrec tune`, against tuned EASE and ALS."""

import argparse
import contextlib
import functools
import io
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from benchmarks import yardsticks
from benchmarks.places import DATA, PAPER_CONFIG
from langrec_spark import cli
from langrec_spark.evaluation.significance import compare
from langrec_spark.runtime.runs import current_run

SETS = {  # The file, its separator, whether it has a header, and nDCG's gains.
    "ml-100k": ("u.data", "\t", False, "rating"),
    "ml-1m": ("ratings.csv", ",", True, "rating"),
    "movietweetings-100k": ("ratings.dat", "::", False, "rating"),
    "lastfm-hetrec": ("user_artists.dat", "\t", True, "binary"),
    "amazon-beauty": ("events.csv", ",", True, "binary"),
}
_PENALTIES = [3, 10, 30, 100, 300, 1000, 3000]
_VALIDATION_USERS = 4_000


def split(rows: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A random fifth of each user's rows, to the nearest whole row, is held out."""
    by_user = pd.Series(np.random.default_rng(seed).random(len(rows)), rows.index).groupby(rows["user"])
    held_out = by_user.rank() <= (0.2 * by_user.transform("size")).round()
    return rows[~held_out], rows[held_out]


def load(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    file, separator, header, _ = SETS[name]
    rows = pd.read_csv(DATA / name / file, sep=separator, header=0 if header else None, engine="python").iloc[:, :3]
    rows.columns = ["user", "item", "rating"]
    rows = rows.assign(user=pd.factorize(rows["user"], sort=True)[0], item=pd.factorize(rows["item"], sort=True)[0])
    if name == "amazon-beauty":  # Its third column is a position.
        rows["rating"] = 1
    return (rows[20_000:], rows[:20_000]) if name == "ml-100k" else split(rows, seed=0)  # That is its first fold.


def top_ten(scorer: yardsticks.Scorer, train: pd.DataFrame, users: np.ndarray) -> pd.DataFrame:
    tables = []
    for some in np.array_split(users, len(users) // 1000 + 1):
        scores, seen = scorer(some), train[train["user"].isin(some)]
        scores[np.searchsorted(some, seen["user"]), seen["item"]] = -np.inf
        items = np.argpartition(-scores, 10)[:, :10]
        items = np.take_along_axis(items, np.argsort(-np.take_along_axis(scores, items, 1)), 1)
        tables += [pd.DataFrame({"user": some.repeat(10), "item": items.ravel(), "rank": [*range(1, 11)] * len(some)})]
    return pd.concat(tables)


def outside_lists(train: pd.DataFrame, test: pd.DataFrame, gains: str) -> dict[str, pd.DataFrame]:
    shape = tuple(max(train[name].max(), test[name].max()) + 1 for name in ("user", "item"))
    inner, validation = split(train, seed=1)
    validation = validation[validation["rating"] > 0]
    users = np.sort(np.random.default_rng(0).permutation(validation["user"].unique())[:_VALIDATION_USERS])
    validation = validation[validation["user"].isin(users)]
    validation = validation.assign(gain=validation["rating"] if gains == "rating" else 1)

    def dcg(rows: pd.DataFrame, rank: pd.Series) -> pd.Series:
        return (rows["gain"] / np.log2(rank + 1) * (rank <= 10)).groupby(rows["user"]).sum()

    ideal = dcg(validation, validation.groupby("user")["gain"].rank(method="first", ascending=False))

    def lists(model: Callable, rows: pd.DataFrame, asked: np.ndarray, setting: yardsticks.Setting) -> pd.DataFrame:
        return top_ten(model(csr_matrix((rows["rating"], (rows["user"], rows["item"])), shape), **setting), rows, asked)

    def quality(model: Callable, setting: yardsticks.Setting) -> float:
        hits = lists(model, inner, users, setting).merge(validation, on=["user", "item"])
        return (dcg(hits, hits["rank"]) / ideal).sum()

    weights = list(yardsticks.WEIGHTS) if train["rating"].nunique() > 1 else ["log"]
    ease_axes: dict[str, list] = {"weights": weights, "penalty": _PENALTIES}
    als_axes = {**ease_axes, "alpha": [1, 3, 10, 30, 100, 300]}
    by_ease, by_als = (functools.partial(quality, model) for model in (yardsticks.ease, yardsticks.als))
    ease = yardsticks.climbed({"weights": "log", "penalty": 300}, ease_axes, by_ease)
    als_64 = yardsticks.climbed({"weights": "log", "penalty": 100, "alpha": 10, "rank": 64}, als_axes, by_als)
    als = yardsticks.climbed(als_64, {**als_axes, "rank": [16, 32, 64, 128, 256]}, by_als)
    chosen: dict[str, tuple[Callable, yardsticks.Setting]] = {
        "ease": (yardsticks.ease, ease),
        "als-64": (yardsticks.als, als_64),
        "als": (yardsticks.als, als),
    }
    print("\n".join(f"{name}: {setting}" for name, (_, setting) in chosen.items()))
    return {name: lists(model, train, np.unique(test["user"]), one) for name, (model, one) in chosen.items()}


def cut_to_a_third(train: pd.DataFrame) -> int:
    """The largest max_raters under which the search does at most a third of the exact join's work."""
    raters = train["item"].value_counts().to_numpy()
    return max(most for most in range(1, raters.max()) if 3 * raters @ np.minimum(raters, most) <= raters @ raters)


def langrec(*argv: object) -> str:
    """Returns the last line printed: the folder of a partial run."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if code := cli.main(list(map(str, argv))):
            raise SystemExit(code)
    return printed.getvalue().rstrip().rpartition("\n")[2]


def measure(name: str, folder: Path) -> None:
    (train, test), gains = load(name), SETS[name][3]
    train.to_parquet(folder / "train.parquet", index=False)
    test.to_parquet(folder / "test.parquet", index=False)
    data = ("--input", folder / "train.parquet", "--output", folder / "out")
    judged = (*data, "--test", folder / "test.parquet", "--gains", gains)
    best = current_run(langrec("tune", *judged, "--test-users", _VALIDATION_USERS)).path("best.toml")
    print(" ".join(line for line in Path(best).read_text().splitlines() if not line.startswith("#")))
    lists, flags = {}, {"tuned": ("--config", best), "paper": ("--config", PAPER_CONFIG)}
    if name == "ml-1m":  # The one set with enough raters per item for a cut to matter.
        flags["max-raters"] = ("--max-raters", cut_to_a_third(train))
    for model, own in flags.items():
        langrec("recommend", *own, "--input", data[1], "--output", folder / model)
        lists[model] = (run := current_run(folder / model)).path("recommendations")
        if recall := run.manifest["notes"].get("neighbour_recall"):
            print(f"{model}: {recall}")
    for model, rows in outside_lists(train, test, gains).items():
        rows.to_parquet(lists.setdefault(model, str(folder / f"{model}.parquet")), index=False)
    named = (f"{model}={path}" for model, path in lists.items())
    run = current_run(langrec("evaluate", *judged, "--rivals", "none", "--lists", *named))
    per_user = pd.read_parquet(run.path("per_user")).replace({"model": {"rm2": "default"}})
    per_user = per_user.set_index(["model", "user_id"])
    values = per_user.groupby("model")["ndcg@10"].mean()
    table = values.to_frame()
    for ours in ("default", "tuned"):
        tests = compare(per_user, ours, ["ndcg@10"]).set_index("rival")
        table[f"{ours} leads by"], table[f"{ours} p"] = tests["difference"] / values, tests["permutation_holm"]
    print(table.round(4).to_string(na_rep=""), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality_ratings", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(SETS), default=list(SETS))
    for name in parser.parse_args().only:
        print(f"\n## {name}")
        if not (DATA / name).exists():
            print(f"Skipped: {DATA / name} is absent. Set LANGREC_DATA.")
            continue
        with tempfile.TemporaryDirectory() as folder:
            measure(name, Path(folder))


if __name__ == "__main__":
    main()
