from langrec_spark.cli import run

run()
