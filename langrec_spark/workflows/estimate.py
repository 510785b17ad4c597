"""`langrec estimate`: what a ratings run would cost, from one pass that only counts."""

from langrec_spark.models.blocks import cores
from langrec_spark.models.ratings.costs import costs_of
from langrec_spark.models.staging import cached
from langrec_spark.params.ratings import EstimateSettings
from langrec_spark.runtime import reading
from langrec_spark.runtime.session import get_session


def main(settings: EstimateSettings) -> None:
    spark = get_session(settings.input)
    ratings = reading.read_ratings(spark, settings, cached)
    task_slots = settings.cores or cores(spark)
    costs = costs_of(ratings.rows, settings, task_slots)
    size, plan = costs.size, costs.plan
    tiles = f"{plan.query_blocks:,} × {plan.candidate_blocks:,} tiles"
    lines = {
        "input": f"{size.entries:,} ratings, {size.rows:,} users, {costs.items:,} items",
        "join": f"{plan.join_rows:,.0f} rows",
        "plan": f"{plan.name}{f', {tiles}' if plan.name == 'tiles' else ''}, for {task_slots:,} cores",
        "shuffle": f"{costs.shuffle_bytes / 1e6:,.0f} MB of files",
        "largest task": f"{costs.task_bytes / 1e6:,.0f} MB of worker memory",
    }
    if plan.join_rows > settings.max_join:
        lines["join"] += f", more than max_join; with --max-raters 1000 at most {1000 * size.entries:,}"
    if settings.method == "blend" or settings.max_raters:
        lines["not counted"] = "the item side of blend, and what max_raters saves"
    print("\n".join(f"{name + ':':<14}{text}" for name, text in lines.items()))
