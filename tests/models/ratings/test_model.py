"""The ratings model on Spark against the oracle."""

import itertools
import math
from dataclasses import replace

import chispa
import pytest

from langrec_spark.errors import InputError
from langrec_spark.kernels import sparse
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.ratings import neighbours as search
from langrec_spark.models.ratings import planning, profiles, scoring, shards, shipping
from langrec_spark.models.ratings.approximate import sampled_recall
from langrec_spark.models.ratings.explaining import pair_reasons, pair_scores
from langrec_spark.models.ratings.model import fit, item_knn, merged, sweep
from langrec_spark.models.ratings.planning import Size, join_plan, shard_count
from langrec_spark.models.ratings.shipping import Need, in_blocks
from langrec_spark.params.ratings import RatingsParams
from tests.ratings_cases import SIMILARITIES, SMOOTHINGS, as_frame, assert_same, awkward_ratings, both, by_user
from tests.reference import best_first

RATINGS = awkward_ratings()
LIST = ("item_id", "score", "source")


def assert_lists(rows, oracle, users=RATINGS, tolerance=1e-9):
    lists = by_user(rows, *LIST)
    assert set(lists) <= set(users)
    for user in users:
        assert_same(lists[user], oracle.recommendations(user), tolerance)


@pytest.mark.parametrize("plan", ["rows", "tiles"])
def test_every_similarity_and_smoothing_matches_the_oracle_in_many_tiles(spark, keep, plan):
    cases = [
        both(RATINGS, similarity=similarity, smoothing=smoothing, k=3 + index % 4, n=6, plan=plan, block_size=8)
        for index, (similarity, smoothing) in enumerate(itertools.product(SIMILARITIES, SMOOTHINGS))
    ]
    rows = sweep(as_frame(spark, RATINGS), [params for _, params in cases], keep=keep).collect()
    for index, (oracle, _) in enumerate(cases):
        assert_lists([row for row in rows if row.setting == index], oracle)


def test_plans_partitions_id_types_and_ansi_mode_change_nothing(spark, keep):
    def tables(frame, **settings):
        oracle, params = both(RATINGS, similarity="ql-dirichlet", k=4, neighbour_power=2, **settings)
        model = fit(frame, params, keep=keep)
        as_numbers = ("cast(user_id as long) as user_id", "rank")
        neighbours = model.neighbours().selectExpr(*as_numbers, "cast(neighbour_id as long) as id", "similarity")
        lists = model.recommendations().selectExpr(*as_numbers, "cast(item_id as long) as id", "score")
        return oracle, sorted(neighbours.collect()), sorted(lists.collect())

    oracle, *whole = tables(as_frame(spark, RATINGS).coalesce(1), plan="tiles")
    neighbours = by_user(whole[0], "id", "similarity")
    for user in RATINGS:
        assert_same(neighbours[user], oracle.neighbours(user))
    before = {name: spark.conf.get(name) for name in ("spark.sql.ansi.enabled", "spark.sql.autoBroadcastJoinThreshold")}
    try:
        spark.conf.set("spark.sql.ansi.enabled", before["spark.sql.ansi.enabled"] != "true")
        spark.conf.set("spark.sql.autoBroadcastJoinThreshold", -1)
        for plan in ("rows", "tiles"):  # To the last bit.
            assert (
                list(tables(as_frame(spark, RATINGS, "string").repartition(7), plan=plan, block_size=13)[1:]) == whole
            )
        lists = fit(as_frame(spark, RATINGS), RatingsParams(), keep=keep).recommendations()
        assert "Broadcast" not in lists._jdf.queryExecution().executedPlan().toString()
    finally:
        for name, value in before.items():
            spark.conf.set(name, value)


def test_candidates_that_come_in_pieces_and_tiles_merged_in_rounds_change_nothing(spark, keep, monkeypatch):
    for module, name, value in (
        (planning, "SHARD_ENTRIES", 20), (planning, "POOL_BYTES", 1_500), (profiles, "POOL_ENTRIES", 20),
        (search, "POOL_ENTRIES", 20), (search, "_MERGED_AT_ONCE", 2),
    ):  # fmt: skip
        monkeypatch.setattr(module, name, value)
    oracle, params = both(RATINGS, k=4, plan="tiles")
    model = fit(as_frame(spark, RATINGS), params, keep=keep)
    assert 2 < model.plan.candidate_blocks < model.plan.query_blocks
    neighbours = by_user(model.neighbours().collect(), "neighbour_id", "similarity")
    for user in RATINGS:
        assert_same(neighbours[user], oracle.neighbours(user))


def test_totals_leave_out_what_was_only_seen(spark, keep):
    collection = profiles.collect_ratings(
        as_frame(spark, {1: {7: 2, 8: 0}, 2: {7: 0.5}, 3: {8: 0}}), RatingsParams(), keep
    )
    for actual, name, rows in (
        (profiles.user_totals(collection), "user_id", "(1L, 2D, 1L), (2L, .5D, 1L)"),
        (profiles.item_totals(collection), "item_id", "(7L, 2.5D, 2L)"),
    ):
        expected = spark.sql(f"VALUES {rows}").toDF(name, "total", "count")
        chispa.assert_df_equality(actual, expected, ignore_row_order=True, ignore_nullable=True)


def test_rules_act_before_the_cut_for_chosen_and_unknown_users(spark, keep):
    categories = {item: [item % 3, *([3] if item % 4 == 0 else [])] for item in range(25)}
    rules = Rules(
        allowed=spark.range(1, 28).toDF("item_id"),
        blocked=spark.range(2, 4).toDF("item_id"),
        excluded=spark.sql("VALUES (5L, 1L), (5L, 4L), (99L, 1L), (5L, 777L)").toDF("user_id", "item_id"),
        categories=spark.createDataFrame([(i, c) for i in categories for c in categories[i]], ["item_id", "category"]),
    )
    oracle, params = both(RATINGS, k=3, n=8, max_per_category=2)
    users = [5, 6, 21, 22, 23, 99]
    asked = spark.createDataFrame([(user,) for user in [*users, 5]], ["user_id"])
    model = fit(as_frame(spark, RATINGS), params, rules=rules, users=asked, keep=keep)
    lists = by_user(model.recommendations().collect(), *LIST)
    assert set(lists) == set(users) - {23}
    for user in users:
        barred = {0, 2, 3, 28, 29, 30, *{5: (1, 4), 99: (1,)}.get(user, ())}
        assert_same(lists[user], oracle.recommendations(user, barred=barred, categories=categories))


def test_blend_its_similar_items_and_its_reasons_match_the_oracle(spark, keep):
    item_side = {"item_k": 5, "weights_per_rater": 1, "ridge": 0.5, "item_share": 0.4}
    oracle, params = both(RATINGS, method="blend", k=4, block_size=16, because=True, **item_side)
    assert any(len(oracle.regression(item)) < len(oracle.similar_items(item)) for item in oracle.total)
    model = fit(as_frame(spark, RATINGS), params, keep=keep)
    lists = keep("lists", model.recommendations())
    assert_lists(lists.collect(), oracle, tolerance=1e-5)
    similar = by_user(model.similar_items().collect(), "similar_id", "similarity", owner="item_id")
    for item in oracle.total:
        assert_same(similar[item], oracle.similar_items(item))

    pairs = lists.where("source = 'blend' AND user_id < 19")
    scores = {(row.user_id, row.item_id): row.score for row in pair_scores(model, pairs).collect()}
    reasons = pair_reasons(model, pairs).where("kind != 'neighbour'").collect()
    for row in pairs.collect():
        own = {one.own_item_id: one.amount for one in reasons if one[:2] == (row.user_id, row.item_id)}
        assert sum(own.values()) == pytest.approx(row.score) == scores[row.user_id, row.item_id]
        assert own[row.because_id] == max(amount for item, amount in own.items() if item is not None)

    model.rules = Rules(blocked=spark.range(3).toDF("item_id"))
    del model.catalogue
    similar = by_user(model.similar_items().collect(), "similar_id", "similarity", owner="item_id")
    for item in oracle.total:
        assert_same(similar[item], oracle.similar_items(item, among=set(oracle.total) - {0, 1, 2}))


def test_a_sweep_gives_each_blend_its_own_weights_and_counts_them_where_they_may_not_fit(spark, keep, monkeypatch):
    blend = {"method": "blend", "k": 4, "item_k": 20, "ridge": 0.5, "item_share": 0.4}
    cases = [both(RATINGS, **blend, weights_per_rater=most) for most in (1, 2)]
    most = max(sum(len(oracle.regression(item)) for item in oracle.total) for oracle, _ in cases)
    monkeypatch.setattr(scoring, "WEIGHT_ENTRIES", most)
    monkeypatch.delattr(shipping, "_shipped")  # They all fit, though item_k for every item would not.
    rows = sweep(as_frame(spark, RATINGS), [params for _, params in cases], keep=keep).collect()
    for index, (oracle, _) in enumerate(cases):
        assert_lists([row for row in rows if row.setting == index], oracle, tolerance=1e-5)


def test_item_knn_sums_ratings_times_cosines(spark, keep):
    oracle, params = both(RATINGS, item_k=5, n=3)
    lists = by_user(item_knn(as_frame(spark, RATINGS), params, keep=keep).collect(), "item_id", "source")
    for user, own in RATINGS.items():
        votes = {
            i: sum(own.get(j, 0) * cos for j, cos in oracle.similar_items(i)) for i in oracle.total if i not in own
        }
        expected = [item for item, vote in best_first(votes) if vote > 0][:3]
        assert [item for item, source in lists[user] if source == "item-knn"] == expected


def test_blocks_shrink_until_their_neighbours_fit_or_the_run_is_refused(spark, keep, monkeypatch):
    oracle, params = both(RATINGS, k=2)
    model = fit(as_frame(spark, RATINGS), params, keep=keep)
    monkeypatch.setattr(planning, "NARROW_ENTRIES", 60)
    parts, blocks = model.parts(model.links, None)
    loads = parts["pool"].groupBy("block").sum("count").collect()
    assert blocks > 1 and max(load for _, load in loads) <= 60
    assert_lists(model.recommendations().collect(), oracle)
    monkeypatch.setattr(planning, "NARROW_ENTRIES", 3)
    with pytest.raises(InputError, match="Lower k"):
        model.recommendations()


def test_a_block_gets_the_rows_that_it_asks_for_though_some_shards_are_empty(spark):
    def as_shards(entries, count):
        rows = spark.createDataFrame(entries, "row int, column int, value double")
        return shards.Shards(shards.from_entries(rows, count, shards.by_column), count, 10, len(entries))

    source = as_shards([(0, 7, 1.0), (0, 8, 2.0), (3, 7, 3.0), (4, 9, 4.0)], 3)
    wanted = as_shards([(0, 0, 0.0), (0, 2, 0.0), (1, 3, 0.0), (1, 0, 0.0), (1, 6, 0.0)], 2)
    parts, blocks = in_blocks({"own": wanted}, {"rows": Need(wanted, source, budget=3)}, block_size=None)
    got = {block: shards.unpacked(records) for block, records in parts["rows"].toPandas().groupby("block")}
    assert blocks == 2 and {block: rows.values.tolist() for block, rows in got.items()} == {0: [1, 2], 1: [1, 2, 3]}


def test_shards_of_several_records_change_nothing(spark, keep):
    def cut(rows):
        def halves(shard, own):
            for first in (0, 1):
                yield shards.packed(shard, sparse.rows_for(own, own.codes[first::2]))

        return replace(rows, frame=shards.for_each_record(rows, halves, shards.SHARD_SCHEMA))

    oracle, params = both(RATINGS, k=3, block_size=13, plan="tiles")
    model = fit(as_frame(spark, RATINGS), params, keep=keep)
    users = replace(model.collection.users, shards=cut(model.collection.users.shards))
    model.collection, model.queries = replace(model.collection, users=users), users
    model.links = cut(model.links)
    assert_lists(model.recommendations().collect(), oracle)


def test_merged_follows_the_duplicates_rule(spark):
    rows = spark.sql("VALUES (1, 1, 2D, 9D), (1, 1, 3D, 1D)").toDF("user_id", "item_id", "rating", "timestamp")
    found = [merged(frame, RatingsParams()) for frame in (rows, rows.drop("timestamp"), rows.drop("rating"))]
    assert [frame.first().rating for frame in found] == [2, 3, 2]
    with pytest.raises(InputError, match="needs a time"):
        merged(rows.drop("timestamp"), RatingsParams(duplicates="latest"))


def test_the_plan_and_the_blocks_follow_from_the_data():
    def plan(rows, entries, join, cores=2):
        shards = shard_count(rows, entries, 80, cores, None)
        return join_plan(Size(rows, entries, shards, join), entries, shards, RatingsParams())

    assert plan(20, 100, 900).name == "rows"
    assert plan(6_000, 1_000_000, 8e8).name == "tiles"
    assert plan(100_000_000, 200_000_000, 5e8).name == "rows"  # Hardly anything is shared, and tiles would be many.
    billion = plan(10_000_000, 1_000_000_000, 5e14, cores=1000)
    assert billion.name == "tiles" and billion.query_blocks >= 1000 and 1e9 / billion.candidate_blocks < 1e7


@pytest.mark.parametrize("block_size", [None, 13])
def test_the_linear_search_rescores_the_best_of_the_cut_posting_lists(spark, keep, block_size):
    oracle, params = both(RATINGS, similarity="cosine", k=2, max_raters=3, block_size=block_size)
    unit = {u: {i: r / math.hypot(*own.values()) for i, r in own.items()} for u, own in oracle.r.items()}
    raters = {i: dict(best_first({u: own[i] for u, own in unit.items() if i in own})[:3]) for i in oracle.total}
    model = fit(as_frame(spark, RATINGS), params, keep=keep)
    neighbours, found, wanted = by_user(model.neighbours().collect(), "neighbour_id", "similarity"), 0, 0
    for user, own in unit.items():
        others = {other for item in own for other in raters[item]} - {user}
        rough = best_first({other: sum(own[i] * raters[i].get(other, 0) for i in own) for other in others})[:8]
        exact = {other: sum(oracle.overlap_and_offset(oracle.r[user], other)) for other, _ in rough}
        assert_same(neighbours[user], best_first(exact)[:2])
        found += len(dict(neighbours[user]).keys() & dict(oracle.neighbours(user)))
        wanted += len(oracle.neighbours(user))
    recall = sampled_recall(model.queries.shards, model.links, model.collection, model.catalogue, params)[1]
    assert recall == pytest.approx(found / wanted) and recall < 1
