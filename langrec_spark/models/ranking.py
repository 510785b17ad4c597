"""The one order of results: higher score first, then the lower id."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import StringType


def id_order(rows: DataFrame, name: str) -> list[Column]:
    """Text ids go by length and then by bytes, so that 9 comes before 10 as it does among integers."""
    is_text = isinstance(rows.schema[name].dataType, StringType)
    return [F.length(name), F.col(name)] if is_text else [F.col(name)]


def top_k(rows: DataFrame, *, per: Sequence[str], by: str, tie: str, k: int) -> DataFrame:
    """The best k rows of each group, with their `rank` from 1."""
    best_first = Window.partitionBy(*per).orderBy(F.desc(by), *id_order(rows, tie))
    return rows.withColumn("rank", F.row_number().over(best_first)).where(F.col("rank") <= k)


def numbered(rows: DataFrame, name: str, code: str) -> DataFrame:
    """Add `code`: 0, 1, … in id order, for rows with distinct ids. Kernels see codes only, and the lower one wins."""
    return rows.withColumn(code, F.row_number().over(Window.orderBy(*id_order(rows, name))) - 1)
