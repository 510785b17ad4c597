"""spark-submit jobs/tune.py takes the flags of `langrec tune`."""

import sys

from langrec_spark.cli import main

sys.exit(main(["tune", *sys.argv[1:]]))
