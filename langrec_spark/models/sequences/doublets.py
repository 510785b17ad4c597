"""Doublet and single probabilities, by marginalising the triplets (Kreiner and Abraham, Eq. 3 and 7)."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.models.sequences.counts import Counts
from langrec_spark.tables import DOUBLETS, SINGLES


def doublet_sums(counts: Counts) -> DataFrame:
    """(item_a, item_b, target_id, count): Σ_v f(a,b,v;t), and Σ_v f(a,b,v) in the row whose target is null."""
    rows = counts.triplet_targets.unionByName(counts.triplets, allowMissingColumns=True)
    doublets = F.expr("stack(3, item_a, item_b, item_a, item_c, item_b, item_c) AS (item_a, item_b)")
    return rows.select(doublets, "target_id", "count").groupBy(*DOUBLETS.key).agg(F.sum("count").alias("count"))


def doublets(sums: DataFrame) -> DataFrame:
    """`doublet_sums` -> DOUBLETS: p(t|a,b) = Σ_v f(a,b,v;t) / Σ_v f(a,b,v)."""
    return _ratios(sums, ["item_a", "item_b"]).select(*DOUBLETS.columns)


def singles(sums: DataFrame) -> DataFrame:
    """`doublet_sums` -> SINGLES. A triplet reaches an item through two doublets, both above and below the line."""
    rows = sums.select(F.expr("stack(2, item_a, item_b) AS item_a"), "target_id", "count")
    return _ratios(rows.groupBy(*SINGLES.key).agg(F.sum("count").alias("count")), ["item_a"]).select(*SINGLES.columns)


def _ratios(sums: DataFrame, given: Sequence[str]) -> DataFrame:
    support = F.max(F.when(F.col("target_id").isNull(), F.col("count"))).over(Window.partitionBy(*given))
    return sums.withColumn("probability", F.col("count") / support).where(F.col("target_id").isNotNull())
