"""The Spark jobs that langrec is timed against: python -m benchmarks.spark_peers als|floor INPUT OUTPUT [tuned]."""

import os
import sys

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F


def stock_session() -> SparkSession:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    # Spark's default of 1 GB is too little for ALS on the large inputs.
    return SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g").getOrCreate()


def als(rows: DataFrame) -> DataFrame:
    from pyspark.ml.recommendation import ALS

    model = ALS(rank=64, maxIter=10, implicitPrefs=True, seed=0).fit(rows.toDF("user", "item", "rating"))
    return model.recommendForAllUsers(10).select("user", F.inline("recommendations"))


def floor(rows: DataFrame) -> DataFrame:
    """The least that any such job does: read, run a trivial grouped UDF, write."""

    def count(group: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"rows": [len(group)]})

    return rows.withColumn("block", F.col("a") % 8).groupBy("block").applyInPandas(count, "rows long")


def main(job: str, source: str, output: str, tuned: str = "") -> None:
    if tuned:
        from langrec_spark.runtime.session import get_session

        spark = get_session(source)
    else:
        spark = stock_session()
    if source.endswith(".csv"):
        rows = spark.read.csv(source, "a int, b int, c float", header=True)
    else:
        rows = spark.read.parquet(source).toDF("a", "b", "c")
    {"als": als, "floor": floor}[job](rows).write.parquet(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
