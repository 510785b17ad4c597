"""Running a kernel once per block of rows, as a grouped pandas UDF."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from langrec_spark.machine import local_threads

MAX_TASKS = 4096  # More blocks than this share tasks, one after another.
BROADCAST_ROWS = 1_000_000


def per_block(
    parts: Mapping[str, DataFrame], blocks: int, kernel: Callable[..., pd.DataFrame], schema: str
) -> DataFrame:
    """Call `kernel(block, **parts)` for each block that has rows, giving it each part's rows as a pandas frame.

    Every part has a column `block` from 0 to `blocks` - 1, and other columns that are numbers, text or binary, never
    null. Rows come in no set order, and a block must fit in a worker's memory.
    """
    columns = {name: [column for column in part.columns if column != "block"] for name, part in parts.items()}
    types = {name: kind for part in parts.values() for name, kind in part.dtypes if name != "block"}

    def widened(index: int, name: str) -> DataFrame:
        # A null would turn a column of integers into floats in pandas, so what a part lacks is a blank instead.
        blank = {column: F.lit("" if kind in ("string", "binary") else 0).cast(kind) for column, kind in types.items()}
        values = [column if column in columns[name] else blank[column].alias(column) for column in types]
        return parts[name].select(F.col("block").cast("int"), F.lit(index).cast("byte").alias("_part"), *values)

    def call(rows: pd.DataFrame) -> pd.DataFrame:
        own = {
            name: rows.loc[rows["_part"] == index, names].reset_index(drop=True) if len(columns) > 1 else rows
            for index, (name, names) in enumerate(columns.items())
        }
        return kernel(int(rows["block"].iloc[0]), **own)

    rows = functools.reduce(lambda all_, more: all_.union(more), map(widened, range(len(parts)), parts))
    tasks = min(blocks, MAX_TASKS)
    keys = F.expr(f"array({', '.join(map(str, _partition_keys(tasks)))})")
    # An explicit count stops Spark from merging small shuffles that feed heavy kernels into one task.
    spread = rows.withColumn("_task", keys[F.col("block") % tasks]).repartition(tasks, "_task")
    return spread.groupBy("_task", "block").applyInPandas(call, schema)


def to_blocks(rows: DataFrame, first: Column | int, count: int, step: int = 1) -> DataFrame:
    """A copy of each row for `count` blocks: first, first + step, …"""
    start = F.lit(first)
    numbers = F.sequence(start, start + (count - 1) * step, F.lit(step))
    # Generated code holds all the copies of a row at once. Spark has none for array_sort, so they stream instead.
    return rows.withColumn("block", F.explode(F.array_sort(numbers)))


def cores(spark: SparkSession) -> int:
    """How many tasks can run at once, as far as the settings tell; Spark Connect offers nothing better."""
    setting = functools.partial(_setting, spark)
    if threads := local_threads(setting("master")):
        return threads
    if total := setting("default.parallelism") or setting("cores.max"):
        return int(total)
    if executors := setting("executor.instances"):
        return int(executors) * int(setting("executor.cores") or 1)
    return 200  # Spark's own default; callers cap it by the amount of work.


def small(rows: DataFrame, count: int) -> DataFrame:
    """Hint a broadcast if `count`, the number of rows, is small and the session allows broadcasts at all."""
    allowed = not _setting(rows.sparkSession, "sql.autoBroadcastJoinThreshold").startswith("-1")
    return F.broadcast(rows) if allowed and count <= BROADCAST_ROWS else rows


def _setting(spark: SparkSession, name: str) -> str:
    try:
        return spark.conf.get(f"spark.{name}", None) or ""
    except Exception:  # Serverless platforms refuse most settings, each with an error of its own.
        return ""


@functools.cache
def _partition_keys(tasks: int) -> list[int]:
    """For each partition, an integer that Spark hashes to it. Plain block numbers collide and leave cores idle."""
    partition = _murmur3(np.arange(32 * tasks + 64, dtype=np.uint32)).view(np.int32) % tasks
    return np.unique(partition, return_index=True)[1].tolist()


def _murmur3(values: np.ndarray) -> np.ndarray:
    """Spark's `hash` of 32-bit integers."""

    def rotated(bits: np.ndarray, by: int) -> np.ndarray:
        return (bits << np.uint32(by)) | (bits >> np.uint32(32 - by))

    mixed = rotated(values * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
    state = (rotated(mixed ^ np.uint32(42), 13) * np.uint32(5) + np.uint32(0xE6546B64)) ^ np.uint32(4)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ (state >> np.uint32(shift))) * np.uint32(factor)
    return state
