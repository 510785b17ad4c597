"""Truth and lists as the lines that trec_eval and ranx read. Ids are URL-encoded, since spaces divide the fields."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def qrels(truth: DataFrame, owner: str, folds: int) -> DataFrame:
    """Relevance must be whole. If a gain is not, all are given in thousandths, which leaves nDCG as it is."""
    scale = 1 if truth.where("gain != floor(gain)").isEmpty() else 1_000
    relevance = F.greatest(F.round(F.col("gain") * scale), F.lit(1)).cast("long")
    return _lines(truth, owner, folds, "0", "item_id", relevance)


def run(lists: DataFrame, owner: str, folds: int, tag: str) -> DataFrame:
    """The score is minus the rank: trec_eval sorts by score, and ours compare only within one source."""
    return _lines(lists, owner, folds, "Q0", "rank", F.col("rank"), -F.col("rank"), F.lit(tag))


def _lines(rows: DataFrame, owner: str, folds: int, second: str, order: str, *rest: Column) -> DataFrame:
    query, item = (F.url_encode(F.col(name).cast("string")) for name in (owner, "item_id"))
    query = F.concat_ws(":", "fold", query) if folds > 1 else query
    in_order = rows.repartition(1).sortWithinPartitions("fold", owner, order)
    return in_order.select(F.concat_ws(" ", query, F.lit(second), item, *rest))
