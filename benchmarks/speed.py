"""`make bench`: whole processes, ours and the peers', one after another on fresh seeded inputs."""

import argparse
import secrets
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from benchmarks import generate
from benchmarks.measuring import measure
from benchmarks.places import DATA, PAPER_CONFIG, ROOT
from benchmarks.single_machine import kernel_seconds

PEER_LIMIT = {"ml-1m": 4.0, "dense": 4.0, "sparse": 10.0, "fifa98": 5.5}  # A peer is stopped at this × our time.


class Bench:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.seed = folder, seed
        self.rows: list[dict[str, object]] = []

    def file(self, name: str, make: Callable[[], pd.DataFrame] | None = None) -> Path:
        if not (path := self.folder / f"{name}.parquet").exists():
            rows = make() if make else generate.ratings(*generate.SHAPES[name], self.seed)
            rows.to_parquet(path, index=False, row_group_size=500_000)
        return path

    def run(self, case: str, name: str, *command: object, may_stop: bool = False) -> None:
        """The first run of a case is what the others are measured against."""
        first = next((row["seconds"] for row in self.rows if row["case"] == case), None)
        limit = first * PEER_LIMIT[case.split()[0]] if may_stop and isinstance(first, float) else float("inf")
        self.add(case, name, **asdict(measure(command, limit)))

    def add(self, case: str, name: str, seconds: float, **more: object) -> None:
        self.rows.append({"case": case, "run": name, "seconds": seconds, **more})
        print(f"{case}, {name}: {'over ' * bool(more.get('stopped'))}{seconds:.1f} s", file=sys.stderr, flush=True)

    def ours(self, case: str, name: str, command: str, source: Path, *flags: object, may_stop: bool = False) -> None:
        self.run(case, name, "langrec", command, "--input", source, "--output", "{out}", *flags, may_stop=may_stop)

    def module(self, case: str, name: str, module: str, *argv: object, may_stop: bool = False) -> None:
        self.run(case, name, "python", "-m", f"benchmarks.{module}", *argv, may_stop=may_stop)

    def interfaces(self, case: str, command: str, source: Path, *flags: object) -> None:
        self.ours(case, "langrec", command, source, *flags)
        job = f"jobs/{command.replace('-', '_')}.py"
        self.run(case, "langrec, spark-submit", "spark-submit", job, "--input", source, "--output", "{out}", *flags)
        self.module(case, "langrec, Python on a stock session", "from_python", command, source, "{out}")


def ml_1m(bench: Bench) -> None:
    source = DATA / "ml-1m" / "ratings.csv"
    bench.interfaces("ml-1m", "recommend", source, "--k", 50)
    bench.ours("ml-1m", "langrec, defaults", "recommend", source)
    bench.module("ml-1m", "MLlib ALS", "spark_peers", "als", source, "{out}")
    bench.module("ml-1m", "MLlib ALS, our JVM flags", "spark_peers", "als", source, "{out}", "tuned")
    bench.module("ml-1m", "floor", "spark_peers", "floor", source, "{out}")
    bench.ours("ml-1m", "langrec, rows plan", "recommend", source, "--k", 50, "--plan", "rows", may_stop=True)


def large(bench: Bench, shape: str) -> None:
    source = bench.file(shape)
    bench.ours(shape, "langrec", "recommend", source, "--k", 50)
    bench.module(shape, "MLlib ALS", "spark_peers", "als", source, "{out}", may_stop=True)
    bench.module(shape, "similaripy, no Spark", "single_machine", "user-knn", source, "{out}")
    bench.module(shape, "implicit ALS, no Spark", "single_machine", "als", source, "{out}", may_stop=True)


def settings(bench: Bench) -> None:
    case, source = "dense settings", bench.file("dense")
    bench.ours(case, "the paper's", "recommend", source, "--config", PAPER_CONFIG)
    bench.ours(case, "defaults", "recommend", source)
    bench.ours(case, "blend", "recommend", source, "--method", "blend")
    text = bench.file("text", lambda: generate.with_text_ids(pd.read_parquet(source)))
    bench.ours(case, "the paper's, text ids", "recommend", text, "--config", PAPER_CONFIG)


def skew(bench: Bench) -> None:
    small = pd.read_parquet(bench.file("small"))
    inputs = {
        "100k ratings": bench.file("small"),
        "the same, binary": bench.file("binary", lambda: small.drop(columns="rating")),
        "the same, and a user with 50,000 items": bench.file("bot", lambda: generate.with_bot(small, 50_000)),
        "100,000 users who share one item": bench.file("shared", lambda: generate.one_shared_item(100_000)),
    }
    for name, source in inputs.items():
        bench.ours("skew", name, "recommend", source, "--k", 50)


def kernels(bench: Bench) -> None:
    sources = {"ml-1m": DATA / "ml-1m" / "ratings.csv", "dense": bench.file("dense"), "sparse": bench.file("sparse")}
    for shape, source in sources.items():
        for name, seconds in kernel_seconds(str(source)).items() if source.exists() else ():
            bench.add(f"{shape} kernel", name, seconds)


def fifa98(bench: Bench) -> None:
    source, paper = DATA / "fifa98" / "events.csv", ("--min-support", 300, "--scorer", "sum")
    bench.module("fifa98", "floor", "spark_peers", "floor", source, "{out}")
    bench.ours("fifa98", "langrec, sum", "next-items", source, *paper)
    bench.ours("fifa98", "langrec, learned", "next-items", source, "--min-support", 300)
    pd.read_csv(source).query("session < 4000").to_csv(first := bench.folder / "first.csv", index=False)
    bench.ours("fifa98 first 4,000", "langrec, sum", "next-items", first, *paper)
    bench.module("fifa98 first 4,000", "Spark SQL self-join", "sql_triplets", first, "{out}", 300, may_stop=True)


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
    bench.run("commands", "recommend", "langrec", "recommend", "--input", source, "--output", runs)
    bench.ours("commands", "evaluate, no rivals", "evaluate", source, "--rivals", "none")
    bench.ours("commands", "tune, the paper's grid", "tune", source, "--search", "paper")
    bench.run("commands", "estimate", "langrec", "estimate", "--input", source)
    bench.run("commands", "explain", "langrec", "explain", runs, "--user", 1)
    for argv in (["path", runs, "neighbours"], ["runs", runs], ["show", runs, "--user", 1], ["--help"]):
        bench.run("commands", str(argv[0]), "langrec", *argv)


def scale(bench: Bench) -> None:
    bench.ours("80M ratings", "langrec", "recommend", bench.file("huge"), "--k", 50)
    log = bench.file("clicks", lambda: generate.events(2_000_000, 400_000, 5, bench.seed))
    bench.ours("10M events", "langrec", "next-items", log)


CASES: dict[str, Callable[[Bench], None]] = {
    "ml-1m": ml_1m,
    "dense": lambda bench: large(bench, "dense"),
    "sparse": lambda bench: large(bench, "sparse"),
    **{case.__name__: case for case in (settings, skew, kernels, fifa98, sessions, commands, scale)},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all but scale")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    print(f"Seed {options.seed}. A first run, not timed, fills the caches of kernels and classes.", file=sys.stderr)
    measure(["python", "-m", "benchmarks.warm_up", "{out}"])
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.seed)
        for case in options.cases or [case for case in CASES if case != "scale"]:
            if case in ("ml-1m", "fifa98") and not (DATA / case).exists():
                print(f"{case} is skipped: it is not in {DATA}. Set LANGREC_DATA.", file=sys.stderr)
            else:
                CASES[case](bench)
            (ROOT / "out").mkdir(exist_ok=True)
            pd.DataFrame(bench.rows).to_csv(ROOT / "out" / "speed.csv", index=False)
    if bench.rows:
        table = pd.DataFrame(bench.rows)
        table.insert(3, "× first", table["seconds"] / table.groupby("case")["seconds"].transform("first"))
        print(table.round(2).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
