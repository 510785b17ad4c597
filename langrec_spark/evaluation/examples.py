"""A few histories beside their lists, for a person to look at."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.evaluation.metrics import Judge
from langrec_spark.evaluation.splits import seeded_hash

SHOWN = 10


@dataclass(frozen=True)
class Example:
    owner: str
    history_length: int
    history: list[str]  # Its last items, or in ratings its best.
    lists: dict[str, list[tuple[str, bool]]]  # By model: each item, and whether it was to be found.


def of(judge: Judge, lists: DataFrame, titles: DataFrame | None, count: int, seed: int) -> list[Example]:
    """`count` owners of the first fold, chosen by a seeded hash and not by how well they did."""
    if not count:
        return []
    owner, history = judge.owner, judge.folds[0].history
    truth = judge.truth.where("fold = 1")
    first = truth.select(owner).distinct().orderBy(seeded_hash(seed + 2, owner), owner).limit(count)
    chosen = [row[0] for row in first.collect()]
    is_chosen = F.col(owner).isin(chosen)
    own, order = Window.partitionBy(owner), next(name for name in ("position", "rating") if name in history.columns)
    place = F.row_number().over(own.orderBy(F.desc(order), "item_id")).alias("rank")
    rows = history.where(is_chosen).select(F.lit("").alias("model"), owner, "item_id", place, F.count("*").over(own))
    listed = lists.where(is_chosen & (F.col("fold") == 1)).join(truth.where(is_chosen), [owner, "item_id"], "left")
    rows = rows.union(listed.selectExpr("model", owner, "item_id", "rank", "int(gain is not null)"))
    rows = rows.toDF("model", "owner", "item_id", "rank", "number").where(F.col("rank") <= SHOWN)
    found = sorted(rows.collect(), key=lambda row: -row["rank"] if order == "position" and not row[0] else row["rank"])
    names = {row["item_id"]: str(row["item_id"]) for row in found}
    if titles is not None:
        known = titles.where(F.col("item_id").isin(list(names)) & (F.col("title") != ""))
        names |= dict(sorted(known.select("item_id", "title").collect()))

    def example(one: object) -> Example:
        by_model: dict[str, list[tuple[str, int]]] = {}
        for row in found:
            if row["owner"] == one:
                by_model.setdefault(row["model"], []).append((names[row["item_id"]], row["number"]))
        past = by_model.pop("", [])
        hits = {model: [(name, bool(hit)) for name, hit in items] for model, items in by_model.items()}
        return Example(str(one), past[0][1] if past else 0, [name for name, _ in past], hits)

    return [example(one) for one in chosen]
