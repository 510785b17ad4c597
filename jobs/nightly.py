"""spark-submit jobs/nightly.py takes the flags of `langrec nightly`."""

import sys

from langrec_spark.cli import main

sys.exit(main(["nightly", *sys.argv[1:]]))
