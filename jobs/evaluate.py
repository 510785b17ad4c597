"""spark-submit jobs/evaluate.py takes the flags of `langrec evaluate`."""

import sys

from langrec_spark.cli import main

sys.exit(main(["evaluate", *sys.argv[1:]]))
