"""`langrec recommend`: ratings in; totals, neighbours and lists out."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict

from pyspark.sql import DataFrame

from langrec_spark.models.blocks import cores
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.ratings import profiles
from langrec_spark.models.ratings.approximate import sampled_recall
from langrec_spark.models.ratings.model import RatingsModel, fit
from langrec_spark.params.ratings import RecommendSettings
from langrec_spark.runtime import reading
from langrec_spark.runtime.active_run import Run
from langrec_spark.runtime.publishing import new_run
from langrec_spark.runtime.runs import current_run
from langrec_spark.runtime.session import get_session
from langrec_spark.tables import (
    ITEM_CODES,
    ITEM_TOTALS,
    NEIGHBOURS,
    PROFILES,
    RECOMMENDATIONS,
    SIMILAR_ITEMS,
    USER_CODES,
    USER_TOTALS,
)
from langrec_spark.workflows import ratings_run

log = logging.getLogger(__name__)


def main(settings: RecommendSettings) -> None:
    with new_run(
        get_session(settings.input or settings.model),
        "recommend",
        settings,
        partial=bool(settings.users or settings.model),
    ) as run:
        run.note(layout=cores(run.spark))  # Shards follow the cores, so only a run on as many can resume from them.
        model, seen = (_from_stored_run if settings.model else _from_ratings)(run, settings)
        plan = model.plan
        run.note(plan=asdict(plan))
        with run.stage("neighbours"):
            how = f"cut to {limit:,} raters per item" if (limit := model.params.max_raters) else f"by {plan.name}"
            log.info("The self-join has %s rows, and runs %s.", f"{plan.join_rows:,.0f}", how)
            tables = {NEIGHBOURS: model.neighbours()}
            if limit:
                _report_recall(run, model)
        if not settings.model:
            tables[USER_TOTALS] = profiles.user_totals(model.collection)
            tables[ITEM_TOTALS] = profiles.item_totals(model.collection)
            wants_items = settings.similar_items or settings.method == "blend"
            with run.stage("item side") if wants_items else nullcontext():
                tables |= {SIMILAR_ITEMS: model.similar_items()} if wants_items else {}
                run.note(**ratings_run.size_notes(model))
        # The tables are independent, so one is planned on the driver while another has the cores.
        with run.stage("lists"), ThreadPoolExecutor(2) as pool:
            tables = {RECOMMENDATIONS: model.recommendations(), **tables}
            lists, *_ = pool.map(run.save, tables, tables.values())
        run.check_lists(lists, None if settings.repeats else seen, "user_id")


def _report_recall(run: Run, model: RatingsModel) -> None:
    users, recall = sampled_recall(model.queries.shards, model.links, model.collection, model.catalogue, model.params)
    run.note(neighbour_recall={"max_raters": model.params.max_raters, "sampled_users": users, "recall": recall})
    log.info("For a seeded sample of %s users, that found %.1f%% of the exact neighbours.", f"{users:,}", 100 * recall)


def _from_ratings(run: Run, settings: RecommendSettings) -> tuple[RatingsModel, DataFrame]:
    with run.stage("reading"):
        ratings = reading.read_ratings(run.spark, settings, run.keep)
        run.record_input(ratings)
        users, rules = _users_and_rules(run, settings, ratings.rows, ratings.rows)
    with run.stage("totals"):
        model = fit(ratings.rows, settings, rules=rules, users=users, keep=ratings_run.storing(run))
        if repeated := profiles.repeated_rows(model.collection):
            rule = profiles.merge_rule(ratings.rows, settings)
            run.note(repeated_rows=repeated, duplicates=rule)
            log.info("Rows that repeat a user and item, merged by the rule %s: %s.", rule, f"{repeated:,}")
    if settings.max_accuracy_drop is not None and users is None:
        from langrec_spark.workflows.accuracy import measure  # Loads the evaluation code, which most runs do without.

        measure(run, settings, ratings.rows)
    return model, ratings.rows


def _from_stored_run(run: Run, settings: RecommendSettings) -> tuple[RatingsModel, DataFrame | None]:
    """Lists for the new profiles in the input or, with no input, for the run's own users."""
    stored = current_run(settings.model or "", "recommend", spark=run.spark)
    collection, params = ratings_run.open_collection(run.spark, stored), ratings_run.stored_params(stored, settings)
    log.info("Scoring against %s, with its model's settings.", stored.folder)
    run.note(model_run=stored.folder)
    with run.stage("reading"):
        if settings.input:
            ratings = reading.read_ratings(run.spark, settings, run.keep)
            run.record_input(ratings)
            users, rules = _users_and_rules(run, settings, ratings.rows, collection.items)
            queries = profiles.new_profiles(collection, ratings.rows, params, run.keep, users)
        else:
            users, rules = _users_and_rules(run, settings, collection.users.codes, collection.items)
            queries = (
                collection.users if users is None else profiles.chosen_profiles(collection, users, params, run.keep)
            )
        for table, rows in (
            (USER_CODES, queries.codes),
            (ITEM_CODES, collection.items),
            (PROFILES, queries.shards.frame),
        ):
            run.save(table, rows)
    model = ratings_run.open_model(stored, collection, params, queries, rules, run.keep)
    return model, profiles.history(collection, queries)


def _users_and_rules(
    run: Run, settings: RecommendSettings, with_users: DataFrame, with_items: DataFrame
) -> tuple[DataFrame | None, Rules]:
    like = {"user_id": with_users.schema["user_id"].dataType, "item_id": with_items.schema["item_id"].dataType}
    rules = Rules(**reading.read_rules(run.spark, settings, like))
    if not settings.users:
        return None, rules
    return reading.read_table(run.spark, settings.users, ["user_id"], like=like, encoding=settings.encoding), rules
