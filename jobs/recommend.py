"""spark-submit jobs/recommend.py takes the flags of `langrec recommend`."""

import sys

from langrec_spark.cli import main

sys.exit(main(["recommend", *sys.argv[1:]]))
