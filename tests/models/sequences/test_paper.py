"""The paper's method against the oracle."""

import math
from collections import Counter
from dataclasses import replace

import pytest

from langrec_spark.errors import InputError
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.sequences import counts as counting
from langrec_spark.models.sequences import evidence
from langrec_spark.models.sequences.coefficients import coefficients
from langrec_spark.models.sequences.explanation import explain
from langrec_spark.models.sequences.model import answer, fit, mine, next_items, sequences
from langrec_spark.params.sequences import SequenceParams
from tests import reference_sequences as reference
from tests.models.sequences.logs import flat, flattened, frame, keep, lists_of, random_log

LOG = random_log(1)
QUERIES = [*LOG, [999], [999, LOG[0][0]], [*LOG[1], 997, 998, 999]]
PARAMS = SequenceParams(min_support=2, targets_per_triplet=4, scorer="sum")
ORACLE = reference.Model.of(LOG, 2, keep=4)


@pytest.fixture(scope="module")
def model(spark):
    return fit(mine(frame(spark, LOG), PARAMS, keep, keep), PARAMS, keep, keep)


@pytest.fixture(scope="module")
def queries(spark):
    return frame(spark, QUERIES)


def assert_counts(counts, sessions, support, keep):
    pairs, triplets, targets = reference.counts(sessions, support, keep)
    assert flat(counts.pairs) == pairs
    assert flat(counts.triplets) == triplets
    assert flat(counts.triplet_targets) == flattened(targets)


def test_the_worked_example_of_the_paper(spark):
    views = [[1, 7, 2, 1, 4, 5, 6, 3], [4, 5, 8, 1, 6, 3, 7]]
    rows = [(session, item, float(at)) for session, items in enumerate(views) for at, item in enumerate(items)]
    params = SequenceParams(min_support=1)
    counts = mine(sequences(spark.createDataFrame(rows, ["session_id", "item_id", "position"]), params), params)
    after = {key[3]: count for key, count in flat(counts.triplet_targets).items() if key[:3] == (1, 4, 5)}
    assert after == {3: 2, 6: 2, 7: 1}


def test_tables_match_the_oracle(model):
    assert_counts(model.counts, LOG, 2, 4)
    assert flat(model.doublets) == pytest.approx(flattened(ORACLE.doublets))
    assert flat(model.singles) == pytest.approx(flattened(ORACLE.singles))


@pytest.mark.parametrize("scorer", ["product", "entropy", "singles"])
def test_lists_match_the_oracle(model, queries, scorer):
    lists = lists_of(answer(model, queries, replace(PARAMS, scorer=scorer)))
    assert lists == {number: ORACLE.answer(query, scorer) for number, query in enumerate(QUERIES)}
    assert len({source for rows in lists.values() for _, _, source in rows}) == (3 if scorer == "singles" else 6)


def test_text_ids_and_many_blocks_change_nothing(spark):
    params = replace(PARAMS, block_size=25, n=2)
    log = frame(spark, LOG, "string")
    counts = mine(log, params, keep, keep)
    assert_counts(counts, LOG, 2, 4)
    assert lists_of(next_items(counts, log, params, keep=keep)) == {
        s: ORACLE.answer(q, "sum", n=2) for s, q in enumerate(LOG)
    }


def test_each_block_gets_only_the_lists_that_it_reads(model, queries, monkeypatch):
    monkeypatch.setattr(evidence, "BYTES_PER_BLOCK", 10_000)
    lists = answer(model, queries, PARAMS, keep=keep)
    assert lists.rdd.getNumPartitions() > 1
    assert lists_of(lists) == {number: ORACLE.answer(query, "sum") for number, query in enumerate(QUERIES)}


def test_rules_act_before_the_cut(spark, model, queries):
    categories = {item: [item % 4] + [9] * (item % 5 == 0) for item in range(26)}
    allowed, blocked = range(2, 1000), reference.falling(ORACLE.popularity)[:2]
    excluded = {number: ORACLE.answer(query, "sum")[0][0] for number, query in enumerate(QUERIES)}
    rules = Rules(
        allowed=spark.createDataFrame([(item,) for item in allowed], "item_id long"),
        blocked=spark.createDataFrame([(item,) for item in blocked], "item_id long"),
        excluded=spark.createDataFrame([*excluded.items(), (5000, 1), (0, 5000)], "session_id long, item_id long"),
        categories=spark.createDataFrame(
            [(i, str(c)) for i in categories for c in categories[i]], ["item_id", "category"]
        ),
    )
    lists = lists_of(answer(model, queries, replace(PARAMS, n=6, repeats=True, max_per_category=2), rules=rules))
    for number, query in enumerate(QUERIES):
        barred = [0, 1, *blocked, excluded[number]]
        assert lists[number] == ORACLE.answer(query, "sum", 6, barred, True, categories, 2)
    assert any(item in QUERIES[number] for number, rows in lists.items() for item, _, _ in rows)


@pytest.mark.parametrize("groups", [None, pytest.param(4, marks=pytest.mark.slow)])
def test_coefficients_equal_the_greedy_search(spark, groups):
    log, params = random_log(2, sessions=60, items=20, longest=30), SequenceParams(min_support=14, scorer="sum")
    oracle, sessions = reference.Model.of(log, 14), frame(spark, log)
    code = {item: number for number, item in enumerate(sorted(oracle.popularity))}
    oracle.fit_coefficients(order=lambda pair: ((code[pair[0]] + code[pair[1]]) % (groups or 1), pair))
    model = fit(mine(sessions, params, keep, keep), params, keep, keep)
    model = replace(model, coefficients=coefficients(model.counts, model.doublets, model.items, keep, groups))
    assert len(set(oracle.coefficients.values())) > 4
    assert flat(model.coefficients) == {pair: float(value) for pair, value in oracle.coefficients.items()}
    lists = lists_of(answer(model, sessions, replace(params, scorer="coefficients")))
    assert lists == {number: oracle.answer(query, "coefficients") for number, query in enumerate(log)}


@pytest.mark.slow
def test_filtered_counts_forget_the_log(model, queries):
    counts = model.counts
    kept = {name: getattr(counts, name).where("item_c % 3 > 0") for name in ("triplets", "triplet_targets")}
    pooled = replace(counts, **kept)
    assert counts.log and not pooled.log
    pairs, *tables = reference.counts(LOG, 2, keep=4)
    popularity = sum((Counter(dict.fromkeys(pair, count)) for pair, count in pairs.items()), Counter())
    oracle = reference.Model(pairs, *({k: v for k, v in table.items() if k[2] % 3} for table in tables), popularity)
    assert lists_of(next_items(pooled, queries, PARAMS, keep=keep)) == {
        s: oracle.answer(q, "sum") for s, q in enumerate(QUERIES)
    }


@pytest.mark.slow
def test_a_robot_is_not_counted_but_gets_a_list(spark):
    robot, params = [*range(100, 108), *LOG[3][:1], LOG[0][0] + 1], replace(PARAMS, max_session_length=9)
    log = frame(spark, [*LOG, robot])
    counts = mine(log, params, keep, keep)
    assert counts.log.robots == 1
    assert_counts(counts, LOG, 2, 4)
    assert lists_of(next_items(counts, log, params, keep=keep))[len(LOG)] == ORACLE.answer(robot, "sum")


def test_too_many_triplets_names_the_support_that_fits(spark):
    supports = sorted(reference.counts(LOG, 1)[1].values(), reverse=True)
    fits, log = supports[40] + 1, frame(spark, LOG)
    with pytest.raises(InputError, match=f"fits is {fits}, with {sum(s >= fits for s in supports)}"):
        mine(log, SequenceParams(min_support=1, max_triplets=40, block_size=30))
    assert mine(log, SequenceParams(max_triplets=40)).min_support == fits


@pytest.mark.slow
def test_a_projection_too_large_for_a_task_is_refused(spark, monkeypatch):
    monkeypatch.setattr(counting, "MAX_PROJECTION", 20)
    with pytest.raises(InputError, match="item 2 and a more frequent one have 30 views"):
        mine(frame(spark, [[1]] + [[1, 2, 10 + other] for other in range(10)]), PARAMS)


@pytest.mark.slow
def test_an_item_in_every_session(spark):
    """Its list of co-views is as long as the catalogue, and all of its counts but one tie."""
    log = frame(spark, [[0, 1 + number] for number in range(30_000)] + [[0, 25_000]])
    params = SequenceParams(scorer="sum", n=3)
    lists = next_items(mine(log, params, keep, keep), log, params, keep=keep)
    rows = lists.groupBy("rank", "item_id", "source").count().where("count > 10").collect()
    assert {tuple(row[:3]) for row in rows} == {(1, 25_000, "pairs"), (2, 1, "pairs"), (3, 2, "pairs")}


def test_because_names_the_item_that_did_most(model, queries):
    rows = answer(model, queries, replace(PARAMS, because=True)).collect()
    for row in rows:
        last = list(dict.fromkeys(QUERIES[row.session_id]))[-3:]
        if row.source == "popularity":
            assert row.because_id is None
            continue
        table = {"singles": ORACLE.singles, "pairs": ORACLE.pairs}.get(row.source, ORACLE.doublets)
        lists = [(given, values) for given, values in table.items() if set(given) <= set(last)]
        credit = {item: sum(values.get(row.item_id, 0) for given, values in lists if item in given) for item in last}
        assert row.because_id == max(reversed(last), key=credit.get)
    assert len(rows) == 10 * len(QUERIES)


@pytest.mark.parametrize(
    ("scorer", "source"),
    [
        ("entropy", "two_doublets"),
        *(pytest.param("product", one, marks=pytest.mark.slow) for one in ("three_doublets", "pairs")),
    ],
)
def test_an_explanation_gives_the_terms_of_the_score(model, queries, scorer, source):
    number, item, score = next(
        (number, *row[:2])
        for number, query in enumerate(LOG)
        for row in ORACLE.answer(query, scorer)
        if row[2] == source
    )
    why = explain(model, queries.where(f"session_id = {number}"), item, replace(PARAMS, scorer=scorer))
    assert (why.score, why.source) == (pytest.approx(score), source)
    assert {"sum": sum, "product": math.prod}[why.combined](part.contribution for part in why.parts) == pytest.approx(
        score
    )
    table = ORACLE.pairs if source == "pairs" else ORACLE.doublets
    assert [part.value for part in why.parts] == pytest.approx(
        [table[tuple(sorted(part.items))][item] for part in why.parts]
    )


@pytest.mark.slow
@pytest.mark.parametrize("scorer", ["coefficients", "learned"])
def test_a_log_without_a_single_pair(spark, scorer):
    log, params = frame(spark, [[1], [2], [2], [3]]), SequenceParams(scorer=scorer)
    lists = lists_of(next_items(mine(log, params, keep), log, params, keep=keep))
    assert lists[3] == [(2, 2, "popularity"), (1, 1, "popularity")]
