"""`python -m langrec_spark.demo [FOLDER]`: both models on a generated shop, and a few of their lists."""

import argparse
import shlex
import sys

from langrec_spark import cli
from langrec_spark.sample import write_sample


def main(folder: str) -> int:
    sample = write_sample(f"{folder}/sample")
    for command in (
        ["recommend", "--input", sample.ratings, "--output", folder, "--n", "5"],
        ["next-items", "--input", sample.events, "--output", folder, "--n", "5"],
        ["show", folder, "--items", sample.items, "--lists", "2"],
    ):
        print(f"\n$ langrec {shlex.join(command)}", flush=True)
        if status := cli.main(command):  # In this process, so that Spark starts once.
            return status
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m langrec_spark.demo", description=__doc__)
    parser.add_argument("folder", nargs="?", default="out/demo", help="where the sample and the runs go [out/demo]")
    sys.exit(main(parser.parse_args().folder))
