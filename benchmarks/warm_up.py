"""Both models on small inputs, so that what is compiled once per installation is not timed."""

import sys
from pathlib import Path

from benchmarks import generate
from langrec_spark import cli

if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    generate.ratings(2_000, 2_000, 20_000, 20, seed=0).to_csv(folder / "ratings.csv", index=False)
    generate.events(5_000, 300, 6, seed=0).to_parquet(folder / "events.parquet")
    for command, source, *flags in (
        ("recommend", "ratings.csv"),
        ("recommend", "ratings.csv", "--method", "blend"),
        ("next-items", "events.parquet", "--scorer", "sum"),
        ("next-items", "events.parquet"),
    ):
        if code := cli.main([command, "--input", str(folder / source), "--output", str(folder / "runs"), *flags]):
            sys.exit(code)
