"""spark-submit jobs/next_items.py takes the flags of `langrec next-items`."""

import sys

from langrec_spark.cli import main

sys.exit(main(["next-items", *sys.argv[1:]]))
