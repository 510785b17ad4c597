"""The checks that a finished run must pass to become current."""

from collections.abc import Iterator, Mapping
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.params.runs import PublishParams

Manifest = Mapping[str, Any]


def list_facts(lists: DataFrame, seen: DataFrame | None, owner: str) -> dict[str, Any]:
    """All that the gates and the summary need to know of the lists, from one query."""
    finite = F.coalesce(F.abs("score") < float("inf"), F.lit(False))  # Spark puts NaN above infinity.
    flags = lists.select("source", (F.col("rank") == 1).alias("first"), (~finite).alias("odd"))
    if seen is not None:
        leaks = _leaks(lists, seen, [owner, "item_id"])
        flags = flags.union(leaks.select(F.lit(None).cast("string"), F.lit(False), F.lit(False)))
    groups = flags.groupBy("source").agg(F.count("*"), F.count_if("first"), F.count_if("odd")).collect()
    return {
        "owner": owner,
        "covered": sum(group[2] for group in groups),
        "not_finite": sum(group[3] for group in groups),
        "seen": sum(group[1] for group in groups if group[0] is None),
        "sources": {group[0]: group[1] for group in sorted(groups, key=lambda group: -group[1]) if group[0]},
    }


def _leaks(lists: DataFrame, seen: DataFrame, ids: list[str]) -> DataFrame:
    """The rows of `seen` that are listed. The join is on one hash of the ids, which Spark sorts far faster than two."""
    alike = all(seen.schema[name].dataType == lists.schema[name].dataType for name in ids)
    keys = [F.col(name) if alike else F.col(name).cast("string") for name in ids]
    rows, listed = (
        table.select(F.xxhash64(*keys), *keys).toDF(*(f"{side}_{name}" for name in ("hash", "owner", "item")))
        for side, table in (("seen", seen), ("listed", lists))
    )
    # BETWEEN tests for equality without making Spark sort by that column too.
    same = [f"seen_{name} BETWEEN listed_{name} AND listed_{name}" for name in ("owner", "item")]
    return rows.join(listed, F.expr(" AND ".join(["seen_hash = listed_hash", *same])), "left_semi")


def churn(lists: DataFrame, earlier: DataFrame, owner: str, n: int) -> float | None:
    """Of the first n items of those who have a list in both runs, the share that the earlier first n lacked."""

    def top(rows: DataFrame) -> DataFrame:
        return rows.where(F.col("rank") <= n).select(*(F.col(name).cast("string") for name in (owner, "item_id")))

    before = top(earlier)
    rows = top(lists).join(before, owner, "left_semi").join(before.withColumn("old", F.lit(1)), before.columns, "left")
    return rows.agg(F.avg(F.col("old").isNull().cast("int"))).collect()[0][0]


def failed_gates(run: Manifest, baseline: Manifest | None, limits: PublishParams) -> Iterator[str]:
    """Why the run must not be published. `baseline` is the manifest of the run that it would replace."""
    lists = run["lists"]
    if lists.get("not_finite"):
        yield f"{lists['not_finite']:,} scores are not finite"
    if lists.get("seen"):
        yield f"the lists hold seen items ({lists['seen']:,} rows of the input are listed again)"
    if baseline is None:
        return
    days, days_before = run["settings"].get("days"), baseline["settings"].get("days")
    window = min(1, days / days_before) if days and days_before else 1  # A window cut on purpose holds less.
    owners = lists.get("owner", "user_id").removesuffix("_id") + "s"
    for what, section, key in (("input rows", "input", "rows"), (f"{owners} covered", "lists", "covered")):
        now, before = run[section].get(key), baseline[section].get(key)
        if now is not None and before and now < before * window * (1 - limits.max_shrink):
            yield f"the {what} fell from {before:,} to {now:,} (max_shrink is {limits.max_shrink:g})"
    if limits.max_churn is not None and (lists.get("churn") or 0) > limits.max_churn:
        yield f"{lists['churn']:.1%} of the listed items are new to their list (max_churn is {limits.max_churn:g})"
    for metric, now in run["accuracy"].items():
        before, drop = baseline["accuracy"].get(metric), limits.max_accuracy_drop
        if before and drop is not None and now < before * (1 - drop):
            yield f"held-out {metric} fell from {before:.4f} to {now:.4f} (max_accuracy_drop is {drop:g})"
