"""A model through the Python API, on a stock session: python -m benchmarks.from_python JOB INPUT OUTPUT."""

import sys

import langrec_spark
from benchmarks.spark_peers import stock_session

if __name__ == "__main__":
    job, source, output = sys.argv[1:]
    read = stock_session().read
    rows = read.csv(source, header=True) if source.endswith(".csv") else read.parquet(source)
    lists = langrec_spark.recommend(rows, k=50) if job == "recommend" else langrec_spark.next_items(rows)
    lists.write.parquet(output)
