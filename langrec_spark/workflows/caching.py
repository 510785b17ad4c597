"""Keeping tables for a caller that has no run: the Python API, and explain."""

from contextlib import suppress
from typing import Any

from pyspark.sql import DataFrame

from langrec_spark.models import staging
from langrec_spark.tables import Keep


def cached(name: str, table: DataFrame) -> DataFrame:
    return staging.cached(name, _with_short_plan(table))


class Cache:
    """A `Keep` that can give back what it took."""

    def __init__(self, keep: Keep = cached) -> None:
        self._keep = keep
        self._tables: list[DataFrame] = []

    def __call__(self, name: str, table: DataFrame) -> DataFrame:
        self._tables.append(kept := self._keep(name, table))
        return kept

    def release(self) -> None:
        while self._tables:  # Last first, or Spark would plan the later ones again.
            with suppress(Exception):  # There may be no cache, or no session any more.
                self._tables.pop().unpersist()


def _with_short_plan(table: Any) -> DataFrame:
    """The same rows behind a plan of one node. Runs the table's shuffles now; Spark Connect has no such call.

    Plans over chains of caches grow exponentially, and a cached shuffle keeps all of spark.sql.shuffle.partitions.
    Unlike a local checkpoint, this keeps the lineage below the plan, so Spark can recompute what an executor loses.
    """
    if not hasattr(table, "_jdf"):
        return table
    spark, rows = table.sparkSession, table._jdf.queryExecution().toRdd()
    return DataFrame(spark._jsparkSession.internalCreateDataFrame(rows, table._jdf.schema(), False), spark)
