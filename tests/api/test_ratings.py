"""The ratings model from Python, against the oracle and under a caller's own names."""

import json

import pandas as pd
import pytest

from langrec_spark import InputError, Rules, fit_ratings, load_ratings, recommend
from tests.ratings_cases import as_frame, assert_same, awkward_ratings, both, by_user

RATINGS = awkward_ratings()
ORACLE, PARAMS = both(RATINGS, k=5, plan="tiles")


def lists_of(table, owner="the.buyer"):
    return by_user(table.collect(), "sku", "score", "source", owner=owner)


@pytest.fixture(scope="module")
def frame(spark):
    return as_frame(spark, RATINGS).toDF("the.buyer", "sku", "stars")


@pytest.fixture(scope="module")
def model(frame):
    with fit_ratings(frame, PARAMS, user_column="the.buyer") as model:
        yield model


def test_every_stage_matches_the_oracle(model):
    assert model.user_totals().columns == ["the.buyer", "total", "count"]
    assert {row["sku"]: row["total"] for row in model.item_totals().collect()} == pytest.approx(dict(ORACLE.total))
    neighbours = by_user(model.neighbours().collect(), "neighbour_id", "similarity", owner="the.buyer")
    lists = lists_of(model.recommendations())
    for user in RATINGS:
        assert_same(neighbours[user], ORACLE.neighbours(user))
        assert_same(lists[user], ORACLE.recommendations(user))


def test_some_users_with_rules_whose_ids_have_other_types(spark, model):
    rules = Rules(blocked=spark.sql("SELECT 1.0D AS x"), excluded=spark.sql("SELECT '2' AS sku, 4 AS `the.buyer`"))
    lists = lists_of(model.recommendations(spark.sql("SELECT explode(array('4', '4', '99'))"), rules=rules, n=3))
    assert set(lists) == {4, 99}
    assert_same(lists[4], ORACLE.recommendations(4, barred={1, 2})[:3])
    assert [source for *_, source in lists[99]] == ["popularity"] * 3


def test_a_new_profile_is_scored_from_its_own_rows(spark, model):
    newcomer = spark.sql("SELECT 'guest' AS who, explode(array(0, 5, 777)) AS sku, 4 AS stars")
    lists = lists_of(model.recommend_profiles(newcomer, user_column="who"), "who")
    assert_same(lists["guest"], ORACLE.recommendations("guest", seen={0: 4, 5: 4}))


def test_explanations_add_up_to_the_score(spark, model):
    item, score, _ = ORACLE.recommendations(4)[0]
    rows = model.explanations(spark.sql(f"SELECT 4 AS user_id, {item} AS item_id")).collect()
    assert sum(row.amount for row in rows if row.kind != "neighbour") == pytest.approx(score)
    assert {row.neighbour_id for row in rows if row.kind == "neighbour"} <= dict(ORACLE.neighbours(4)).keys()


def test_one_call_leaves_only_its_result_behind(spark, frame, cached_tables):
    settings, mine = spark.sql("SET").collect(), frame.select("*").cache()
    mine.count()
    before = cached_tables()
    lists = recommend(mine, PARAMS, user_column="the.buyer", n=2)
    assert len(cached_tables() - before) == 1
    lists.unpersist()
    assert cached_tables() == before
    assert_same(lists_of(lists)[4], ORACLE.recommendations(4)[:2])  # From the lineage, as after a lost executor.
    assert mine.storageLevel.useMemory and mine.columns == frame.columns and spark.sql("SET").collect() == settings
    mine.unpersist()


def test_bad_rows_are_refused_in_python_words_and_leave_no_cache(spark, cached_tables):
    with pytest.raises(InputError, match=r"negative \(negative_ratings seen"):
        fit_ratings(spark.sql("SELECT 1 AS user, 2 AS item, -1 AS rating"))
    assert not cached_tables()


def test_bad_arguments_are_refused(spark, frame, model):
    for message, call in {
        "Did you mean min_rating": lambda: fit_ratings(frame, min_ratings=1),
        "Unknown setting separator": lambda: fit_ratings(frame, separator=","),
        "k must be at least 1": lambda: fit_ratings(frame, k=0),
        "Choose one with user_column": lambda: fit_ratings(frame),
        "not pandas.DataFrame": lambda: fit_ratings(pd.DataFrame()),
        "Unknown setting k in recommendations": lambda: model.recommendations(k=3),
        "needs rules=Rules": lambda: model.recommendations(max_per_category=1),
        "users must be a Spark DataFrame, not list": lambda: model.recommendations([1]),
        "rules.excluded has no user column": lambda: model.recommendations(rules=Rules(excluded=frame.select("sku"))),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.slow
def test_nobody_and_lists_too_long_for_the_blocks_of_the_fit(spark, model, monkeypatch):
    assert model.recommendations(spark.range(0)).collect() == []
    monkeypatch.setattr("langrec_spark.models.ratings.planning.SHARD_RESULTS", 1000)
    lists = lists_of(model.recommendations(n=40))
    oracle, _ = both(RATINGS, k=5, n=40)
    for user in RATINGS:
        assert_same(lists[user], oracle.recommendations(user))


@pytest.mark.slow
def test_a_saved_blend_serves_python_and_the_command(spark, frame, langrec, tmp_path):
    oracle, params = both(RATINGS, k=5, method="blend", item_k=6, ridge=10.0, item_share=0.5)
    with fit_ratings(frame, params, user_column="the.buyer") as model:
        similar = by_user(model.similar_items().collect(), "similar_id", "similarity", owner="sku")
        assert_same(similar[0], oracle.similar_items(0))
        model.save(folder := tmp_path / "model")
        with pytest.raises(InputError, match="already holds a model"):
            model.save(folder)
    with load_ratings(spark, folder) as loaded:
        assert_same(lists_of(loaded.recommendations())[4], oracle.recommendations(4), 1e-5)
    langrec("recommend", "--model", folder, "--output", tmp_path / "out")
    explained = langrec("explain", tmp_path / "out", "--user", 4).out
    assert explained.startswith(f"{oracle.recommendations(4)[0][0]} is number 1") and "the item side" in explained

    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps({**manifest, "format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        load_ratings(spark, folder)
