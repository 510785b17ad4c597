"""spark-submit jobs/langrec.py COMMAND ... runs any command with the cluster's settings: doctor, rollback, prune."""

import sys

from langrec_spark.cli import main

sys.exit(main(sys.argv[1:]))
