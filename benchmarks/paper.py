"""`make paper`: both papers' tables for each data set that is present, beside the published values."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks import movielens
from benchmarks.places import DATA, PAPER_CONFIG, ROOT
from langrec_spark import cli
from langrec_spark.errors import InputError
from langrec_spark.evaluation.findings import number
from langrec_spark.params.searches import PAPER_LAMBDAS
from langrec_spark.runtime.runs import StoredRun, current_run

METRICS = ("ndcg@10", "gini@10", "msi@10")
COSINE = "similarity=cosine"


@dataclass(frozen=True)
class Ratings:
    """A column of Tables 2 and 3 in Valcarce, Parapar and Barreiro."""

    input: str  # Patterns of file names.
    test: str | None
    k: int
    lambda_: float
    cosine: tuple[float, float, float]
    ql_jm: tuple[float, float, float]
    tolerance: float | None  # As a share. 0 is the last digit; None is not checked.


@dataclass(frozen=True)
class Log:
    """The challenge's data is gone, so `expected` is what the method must give on this public log."""

    min_support: int
    sessions_below: int | None
    expected: dict[str, float]


RATINGS = {
    "ml-100k": Ratings("u{fold}.base", "u{fold}.test", 50, 0.7, (0.3958, 0.0610, 11.175), (0.4031, 0.0669, 11.425), 0),
    "ml-1m": Ratings("ratings.*", None, 100, 0.85, (0.3562, 0.0362, 12.109), (0.3680, 0.0469, 12.907), 0.02),
    "r3-yahoo": Ratings("*train*", "*test*", 125, 0.7, (0.0262, 0.0481, 18.605), (0.0270, 0.0623, 19.709), None),
    "librarything": Ratings("ratings.*", None, 25, 0.8, (0.1835, 0.0171, 27.997), (0.1739, 0.0221, 29.405), None),
}
LOGS = {
    "diginetica": Log(5, None, {"singles": 0.50852, "sum": 0.60966, "product": 0.61133, "entropy": 0.61087}),
    "fifa98": Log(300, 4_000, {"singles": 0.76376, "sum": 0.88231, "product": 0.88297, "entropy": 0.69223}),
}
# Kreiner and Abraham's Table 1, on the challenge's complete test set.
CHALLENGE = {"singles": 0.42057, "sum": 0.61134, "coefficients": 0.61172, "entropy": 0.61285, "product": None}
MARP_TOLERANCE = 0.00005

Row = dict[str, str]


def main(argv: list[str] | None = None) -> int:
    """Returns 0 if every value that is checked agrees, 1 if one does not, and 2 if there is no data."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--output", type=Path, default=ROOT / "out" / "paper")
    parser.add_argument("--only", nargs="+", choices=[*RATINGS, *LOGS], default=[*RATINGS, *LOGS])
    parser.add_argument("--no-figures", action="store_true", help="skip the 20 values of λ")
    parser.add_argument("--download", action="store_true", help="fetch missing MovieLens sets, under GroupLens's terms")
    parser.add_argument("--source", default=movielens.GROUPLENS, help="where --download finds the archives")
    options = parser.parse_args(argv)
    sections, wrong = [], 0
    try:
        for name in options.only:
            if not (folder := _folder(name, options)):
                hint = " --download fetches it." * (name in movielens.MD5)
                print(f"Skipping {name}: it is not in {options.data}.{hint}", file=sys.stderr)
                continue
            measure = _first_paper if name in RATINGS else _second_paper
            run, rows, remark = measure(name, folder, options)
            wrong += sum(row["agrees"] == "NO" for row in rows)
            sections.append(f"## {name}\n\n{_markdown(rows)}\n\n{remark}\nReport: {run.path('report.html')}\n")
            print(sections[-1], flush=True)
        if not sections:
            raise InputError("None of the data sets was found. Set LANGREC_DATA, or give --download.")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    (options.output / "tables.md").write_text("\n".join(sections), encoding="utf-8")
    print(f"{wrong} values disagree." if wrong else "Every checked value agrees.")
    return int(wrong > 0)


def _folder(name: str, options: argparse.Namespace) -> Path | None:
    downloads = options.output / "data"
    found = next((folder / name for folder in (options.data, downloads) if (folder / name).is_dir()), None)
    if not found and options.download and name in movielens.MD5:
        return movielens.download(name, downloads, options.source)
    return found


def _first_paper(name: str, folder: Path, options: argparse.Namespace) -> tuple[StoredRun, list[Row], str]:
    paper = RATINGS[name]
    flags = ["--input", folder / paper.input, "--k", paper.k, "--lambda", paper.lambda_, "--compare", COSINE]
    flags += ["--test", folder / paper.test] if paper.test else []
    flags += ["--folds", 5] if "{fold}" in paper.input else []
    run = _evaluate(options.output / name, *flags, "--curve", *([] if options.no_figures else PAPER_LAMBDAS))
    values = _table(run, "metrics", "model")["value"]

    def rows() -> Iterator[Row]:
        for label, model, published in (("cosine", COSINE, paper.cosine), ("ql-jm", "rm2", paper.ql_jm)):
            for metric, theirs in zip(METRICS, published, strict=True):
                ours, shown = values[model, metric], number(metric, theirs)
                agrees = number(metric, ours) == shown or abs(ours / theirs - 1) <= (paper.tolerance or 0)
                row = {"neighbours": label, "metric": metric, "langrec": number(metric, ours), "paper": shown}
                check = "" if paper.tolerance is None else _yes(agrees)
                yield row | {"difference": f"{ours / theirs - 1:+.1%}", "agrees": check}

    test = _table(run, "significance", "rival").loc[COSINE, METRICS[0]]
    remark = (
        f"k = {paper.k}, λ = {paper.lambda_}. ql-jm minus cosine in {METRICS[0]}: {test['difference']:+.4f}, "
        f"permutation p = {test['permutation_p']:.2g}, Wilcoxon p = {test['wilcoxon_p']:.2g}."
    )
    return run, list(rows()), remark


def _second_paper(name: str, folder: Path, options: argparse.Namespace) -> tuple[StoredRun, list[Row], str]:
    log, events = LOGS[name], folder / "events.csv"
    if log.sessions_below:
        first = pd.read_csv(events).query(f"session < {log.sessions_below}")
        options.output.mkdir(parents=True, exist_ok=True)
        first.to_csv(events := options.output / f"{name}.csv", index=False)
    models = {scorer: scorer if scorer == "sum" else f"scorer={scorer}" for scorer in CHALLENGE}
    flags = ["--task", "next-items", "--input", events, "--split", "triplets", "--min-support", log.min_support]
    run = _evaluate(options.output / name, *flags, "--compare", *(model for model in models.values() if model != "sum"))
    values, tests = _table(run, "metrics", "model")["value"], _table(run, "significance", "rival")["wilcoxon_p"]
    rows = []
    for scorer, model in models.items():
        ours, expected, theirs = values[model, "marp"], log.expected.get(scorer), CHALLENGE[scorer]
        rows.append(
            {
                "scorer": scorer,
                "MARp": f"{ours:.5f}",
                "Wilcoxon p against sum": "" if model == "sum" else f"{tests[model, 'marp']:.2g}",
                "paper, on its own data": f"{theirs:.5f}" if theirs else "",
                "expected here": f"{expected:.5f}" if expected else "",
                "agrees": _yes(abs(ours - expected) <= MARP_TOLERANCE) if expected else "",
            }
        )
    part = f", sessions below {log.sessions_below:,}" if log.sessions_below else ""
    return run, rows, f"Held-out triplets at min_support {log.min_support}{part}."


def _evaluate(output: Path, *flags: object) -> StoredRun:
    argv = ["evaluate", "--config", PAPER_CONFIG, "--output", output, "--rivals", "none", *flags]
    with contextlib.redirect_stdout(sys.stderr):
        if code := cli.main([str(flag) for flag in argv]):
            raise SystemExit(code)
    return current_run(output)


def _table(run: StoredRun, name: str, key: str) -> pd.DataFrame:
    return pd.read_parquet(run.path(name)).set_index([key, "metric"])


def _yes(agrees: bool) -> str:
    return "yes" if agrees else "NO"


def _markdown(rows: list[Row]) -> str:
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    lines = [{name: name for name in widths}, {name: "-" * width for name, width in widths.items()}, *rows]
    return "\n".join(
        "| " + " | ".join(line[name].ljust(width) for name, width in widths.items()) + " |" for line in lines
    )


if __name__ == "__main__":
    sys.exit(main())
