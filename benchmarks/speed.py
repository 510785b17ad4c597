"""`make bench`: whole processes, ours and the peers', one after another on fresh seeded inputs."""

import argparse
import functools
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import generate
from benchmarks.measuring import measure
from benchmarks.places import DATA, PAPER_CONFIG, ROOT
from benchmarks.single_machine import kernel_seconds
from benchmarks.speed_plot import draw

RESULTS = ROOT / "out" / "speed.csv"
MEMORY_CAP_MB = 7_000  # On the two largest cases.


class Bench:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.seed = folder, seed
        self.rows: list[dict[str, Any]] = []

    def file(self, name: str, make: Callable[[], pd.DataFrame] | None = None) -> Path:
        if not (path := self.folder / f"{name}.parquet").exists():
            rows = make() if make else generate.ratings(*generate.SHAPES[name], self.seed)
            rows.to_parquet(path, index=False, row_group_size=500_000)
        return path

    def run(self, case: str, name: str, *command: object, stop_at: float = 0, **how: Any) -> None:
        """The first run of a case is what the others are measured against; `stop_at` is a multiple of its time."""
        first = next((row["seconds"] for row in self.rows if row["case"] == case), 0)
        self.add(case, name, **asdict(measure(command, first * stop_at or float("inf"), **how)))

    def add(self, case: str, name: str, **figures: Any) -> None:
        self.rows.append({"case": case, "run": name, "seed": self.seed, **figures})
        shown = ", ".join(f"{key} {value:.4g}" for key, value in figures.items() if value)
        print(f"{case}, {name}: {shown}", file=sys.stderr, flush=True)

    def ours(self, case: str, name: str, command: str, source: Path, *flags: object, **how: Any) -> None:
        self.run(case, name, "langrec", command, "--input", source, "--output", "{out}", *flags, **how)

    def module(self, case: str, name: str, module: str, *argv: object, stop_at: float = 0) -> None:
        self.run(case, name, "python", "-m", f"benchmarks.{module}", *argv, stop_at=stop_at)

    def interfaces(self, case: str, command: str, source: Path, *flags: object) -> None:
        self.ours(case, "langrec", command, source, *flags)
        job = f"jobs/{command.replace('-', '_')}.py"
        self.run(case, "langrec, spark-submit", "spark-submit", job, "--input", source, "--output", "{out}", *flags)
        self.module(case, "langrec, Python on a stock session", "from_python", command, source, "{out}")

    def estimate(self, case: str, source: Path) -> None:
        command = [sys.executable, "-m", "langrec_spark", "estimate", "--input", str(source), "--k", "50"]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stdout.replace(",", "")
        labels = {"join_rows": "join", "shuffle_mb": "shuffle", "worker_mb": "largest task"}
        figures = {key: float(re.findall(rf"{label}: +(\d+)", said)[0]) for key, label in labels.items()}
        self.add(case, "what estimate expected", **figures)


def ml_1m(bench: Bench) -> None:
    source = DATA / "ml-1m" / "ratings.csv"
    bench.interfaces("ml-1m", "recommend", source, "--k", 50)
    quick = ("--driver-java-options", "-XX:TieredStopAtLevel=1", "jobs/recommend.py", "--input", source, "--k", 50)
    bench.run("ml-1m", "langrec, spark-submit, first compiler only", "spark-submit", *quick, "--output", "{out}")
    bench.module("ml-1m", "MLlib ALS", "spark_peers", "als", source, "{out}")
    bench.module("ml-1m", "MLlib ALS, our JVM flags", "spark_peers", "als", source, "{out}", "tuned")
    bench.module("ml-1m", "floor", "spark_peers", "floor", source, "{out}")
    bench.ours("ml-1m", "langrec, rows plan", "recommend", source, "--k", 50, "--plan", "rows", stop_at=3)


def dense(bench: Bench) -> None:
    source = bench.file("dense")
    bench.ours("dense", "langrec", "recommend", source, "--k", 50)
    bench.module("dense", "similaripy, no Spark", "single_machine", "user-knn", source, "{out}")
    bench.module("dense", "implicit ALS, no Spark", "single_machine", "als", source, "{out}")
    bench.module("dense", "MLlib ALS", "spark_peers", "als", source, "{out}", stop_at=4)
    bench.estimate("dense", source)


def sparse(bench: Bench) -> None:
    source = bench.file("sparse")
    bench.ours("sparse", "langrec", "recommend", source, "--k", 50)
    bench.module("sparse", "similaripy, no Spark", "single_machine", "user-knn", source, "{out}")
    bench.module("sparse", "MLlib ALS", "spark_peers", "als", source, "{out}", stop_at=10)
    bench.estimate("sparse", source)


def settings(bench: Bench, shape: str) -> None:
    case, source, paper = f"{shape} settings", bench.file(shape), ("--config", PAPER_CONFIG)
    bench.ours(case, "the paper's", "recommend", source, *paper)
    bench.ours(case, "defaults", "recommend", source)
    bench.ours(case, "blend", "recommend", source, "--method", "blend")
    if shape == "dense":
        run = ("recommend", "--input", source, "--output", "{out}", *paper)
        bench.run(case, "the paper's, spark-submit", "spark-submit", "jobs/langrec.py", *run)
        bench.run(case, "the paper's, one core", "taskset", "--cpu-list", 0, "langrec", *run)


def text_ids(bench: Bench) -> None:
    """In turns, because the difference is no larger than a shared machine's drift."""
    integers = bench.file("dense")
    text = bench.file("text", lambda: generate.with_text_ids(pd.read_parquet(integers)))
    for name, source in [("integers", integers), ("text", text)] * 2:
        bench.ours("text ids", name, "recommend", source, "--k", 50)


def skew(bench: Bench) -> None:
    def binary_with_bot() -> pd.DataFrame:
        return generate.with_bot(pd.read_parquet(bench.file("dense")), 50_000).drop(columns="rating")

    inputs = {
        "dense, binary, and a user with 50,000 items": bench.file("bot", binary_with_bot),
        "100,000 users who share one item": bench.file("shared", lambda: generate.one_shared_item(100_000)),
    }
    for name, source in inputs.items():
        bench.ours("skew", name, "recommend", source, log_tasks=True)


def kernels(bench: Bench) -> None:
    sources = {"ml-1m": DATA / "ml-1m" / "ratings.csv", "dense": bench.file("dense"), "sparse": bench.file("sparse")}
    for shape, source in sources.items():
        for name, seconds in kernel_seconds(str(source)).items() if source.exists() else ():
            bench.add(f"{shape} kernel", name, seconds=seconds)


def fifa98(bench: Bench) -> None:
    source, paper = DATA / "fifa98" / "events.csv", ("--min-support", 300, "--scorer", "sum")
    bench.module("fifa98", "floor", "spark_peers", "floor", source, "{out}")
    bench.ours("fifa98", "langrec, sum", "next-items", source, *paper)
    bench.ours("fifa98", "langrec, learned", "next-items", source, "--min-support", 300)
    pd.read_csv(source).query("session < 4000").to_csv(first := bench.folder / "first.csv", index=False)
    bench.ours("fifa98 first 4,000", "langrec, sum", "next-items", first, *paper)
    bench.module("fifa98 first 4,000", "Spark SQL self-join", "sql_triplets", first, "{out}", 300, stop_at=5)


def sessions(bench: Bench) -> None:
    bench.interfaces(
        "short sessions", "next-items", bench.file("short", lambda: generate.events(200_000, 40_000, 5, bench.seed))
    )
    bench.ours(
        "long sessions",
        "langrec",
        "next-items",
        bench.file("long", lambda: generate.events(30_000, 4_000, 33, bench.seed)),
    )


def commands(bench: Bench) -> None:
    source, runs = bench.file("small"), bench.folder / "runs"
    timed = bench.file("timed", lambda: pd.read_parquet(source).assign(timestamp=1_700_000_000))
    bench.run("commands", "recommend", "langrec", "recommend", "--input", source, "--output", runs)
    bench.ours("commands", "evaluate, no rivals", "evaluate", source, "--rivals", "none")
    bench.ours("commands", "tune, the paper's grid", "tune", source, "--search", "paper")
    bench.run("commands", "estimate", "langrec", "estimate", "--input", source)
    bench.run("commands", "explain", "langrec", "explain", runs, "--user", 1)
    (config := bench.folder / "nightly.toml").write_text(f"output = '{runs}'\n[recommend]\ninput = '{timed}'\n")
    for argv in (
        ["nightly", "--config", config, "--date", "2026-01-01"], ["doctor", "--output", runs], ["axioms"],
        ["export", runs, "--to", bench.folder / "lists.jsonl"], ["path", runs, "neighbours"], ["runs", runs],
        ["show", runs, "--user", 1], ["prune", runs, "--keep", 1], ["--help"],
    ):  # fmt: skip
        bench.run("commands", str(argv[0]), "langrec", *argv)


def scale(bench: Bench) -> None:
    bench.ours("80M ratings", "langrec", "recommend", bench.file("huge"), "--k", 50, cap_mb=MEMORY_CAP_MB)
    bench.estimate("80M ratings", bench.file("huge"))


def long_log(bench: Bench) -> None:
    log = bench.file("clicks", lambda: generate.events(2_000_000, 400_000, 5, bench.seed))
    bench.ours("10M events", "langrec", "next-items", log, cap_mb=MEMORY_CAP_MB)


CASES: dict[str, Callable[[Bench], None]] = {
    "ml-1m": ml_1m,
    **{f"{shape}-settings": functools.partial(settings, shape=shape) for shape in ("dense", "sparse")},
    **{case.__name__: case for case in (dense, sparse, skew, kernels, fifa98, sessions, commands)},
    "text-ids": text_ids,
    "80m-ratings": scale,
    "10m-events": long_log,
}


def save(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """The cases of this run replace their earlier rows; the others stay."""
    table = pd.DataFrame(rows)
    if RESULTS.exists():
        earlier = pd.read_csv(RESULTS)
        table = pd.DataFrame([*earlier[~earlier["case"].isin(table["case"])].to_dict("records"), *rows])
    RESULTS.parent.mkdir(exist_ok=True)
    table.to_csv(RESULTS, index=False)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    print(f"Seed {options.seed}. A first run, not timed, fills the caches of kernels and classes.", file=sys.stderr)
    measure(["python", "-m", "benchmarks.warm_up", "{out}"])
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.seed)
        for case in options.cases or CASES:
            if case in ("ml-1m", "fifa98") and not (DATA / case).exists():
                print(f"{case} is skipped: it is not in {DATA}. Set LANGREC_DATA.", file=sys.stderr)
            else:
                CASES[case](bench)
                draw(save(bench.rows), RESULTS.with_suffix(".svg"))
    if bench.rows:
        table = pd.DataFrame(bench.rows).drop(columns="seed")
        table.insert(3, "× first", table["seconds"] / table.groupby("case")["seconds"].transform("first"))
        print(table.round(2).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
