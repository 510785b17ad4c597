"""A tiny publishing command, so that runs can be tested without a model."""

from dataclasses import dataclass
from types import SimpleNamespace

from langrec_spark.params.base import param
from langrec_spark.params.lists import RuleFiles
from langrec_spark.params.runs import PublishParams
from langrec_spark.runtime.publishing import new_run
from langrec_spark.tables import RECOMMENDATIONS, USER_TOTALS


@dataclass(frozen=True, kw_only=True)
class Settings(PublishParams, RuleFiles):
    """Test"""

    input: str = param("ratings.csv", help="")
    until: str | None = param(None, help="")
    days: int | None = param(None, help="")


def publish(spark, output, *, users=4, rows=100, item="7", score="1.0", partial=False, during=None, **settings):
    """Every user has seen item 0 and is given `item`. `during(run)` is called between the two tables."""
    layout = {"layout": settings.pop("layout")} if "layout" in settings else {}
    ids = spark.range(0, users, 1, 1)
    with new_run(spark, "recommend", Settings(output=str(output), **settings), partial=partial) as run:
        run.note(**layout)
        run.record_input(SimpleNamespace(description={"path": "ratings.csv"}, count=rows, rejected=None))
        seen = run.keep("seen", ids.selectExpr("id AS user_id", "0 AS item_id"))
        with run.stage("totals"):
            run.save(USER_TOTALS, ids.selectExpr("1 AS count", "id AS user_id", "2.0d AS total"))
        if during:
            during(run)
        values = [f"{item} AS item_id", "1 AS rank", f"double({score}) AS score", "'rm2' AS source"]
        lists = run.save(RECOMMENDATIONS, ids.selectExpr("id AS user_id", *values))
        run.check_lists(lists, None if settings.get("repeats") else seen, "user_id")
    return run


def die(run):
    raise RuntimeError("the kernel broke")
