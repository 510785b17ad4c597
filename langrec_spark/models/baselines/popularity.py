"""The same best sellers for everyone, less what each has already."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.models.ranking import id_order
from langrec_spark.params.lists import ListParams


def most_popular(usage: DataFrame, history: DataFrame, owners: DataFrame, params: ListParams) -> DataFrame:
    """Lists for `owners`, whose one column is also in `history`. `usage` has a row each time someone has an item."""
    (owner,) = owners.columns
    seen = history.where(F.lit(not params.repeats)).groupBy(owner).agg(F.collect_list("item_id").alias("seen"))
    counts = usage.groupBy("item_id").agg(F.count("*").cast("double").alias("score"))
    places = counts.withColumn(
        "place", F.row_number().over(Window.orderBy(F.desc("score"), *id_order(counts, "item_id")))
    )
    # No list reaches further down the chart than n places past the longest history.
    reach = seen.agg(F.expr(f"ifnull(max(size(seen)), 0) + {params.n} reach"))
    chart = places.crossJoin(reach).where("place <= reach")
    chart = chart.agg(F.expr("sort_array(collect_list(struct(place, item_id))).item_id chart"))
    unseen = f"array_except(slice(chart, 1, {params.n} + size(seen)), seen)"
    listed = f"posexplode(slice(if(seen is null, chart, {unseen}), 1, {params.n})) as (place, item_id)"
    lists = owners.join(seen, owner, "left").crossJoin(chart).selectExpr(owner, listed).join(counts, "item_id", "inner")
    return lists.selectExpr(owner, "item_id", "place + 1 rank", "score", "'popularity' source")
