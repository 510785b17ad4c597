from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from langrec_spark.models.catalogue import Rules
from langrec_spark.models.sequences import learned, neighbourhood, shortlists
from langrec_spark.models.sequences.delivery import per_query_block
from langrec_spark.models.sequences.explanation import explain
from langrec_spark.models.sequences.model import answer, as_asked, fit, mine
from langrec_spark.params.sequences import SequenceParams
from tests.models.sequences.logs import flat, frame, keep, lists_of, themed_log

LOG, UNSEEN = themed_log(0, 3_000), themed_log(1, 200)
QUERIES = [*(views[:3] for views in UNSEEN), [9_999], [5], [5, 9_997, 9_998, 9_999]]
PARAMS = SequenceParams(min_support=3)


@pytest.fixture(scope="module")
def counts(spark):
    return mine(frame(spark, LOG), PARAMS, keep, keep)


@pytest.fixture(scope="module")
def queries(spark):
    return frame(spark, QUERIES)


@pytest.fixture(scope="module", params=["log", pytest.param("tables", marks=pytest.mark.slow)])
def model(request, counts):
    return fit(counts if request.param == "log" else replace(counts), PARAMS, keep, keep)


@pytest.fixture(scope="module")
def lists(model, queries):
    return lists_of(answer(model, queries, replace(PARAMS, n=20)))


def test_it_learns_what_comes_next(model, lists):
    assert model.ranker.text.startswith("tree\n")
    ahead = [(lists[number][0][0] - views[2]) % 20 for number, views in enumerate(UNSEEN)]
    assert np.mean(np.isin(ahead, (1, 2, 3))) > 0.85  # Co-views alone would look backwards as often.
    for number, query in enumerate(QUERIES):
        assert len({item for item, _, _ in lists[number]} - set(query)) == 20
    unknown, known, known_then_unknown = (lists[len(UNSEEN) + at] for at in range(3))
    assert {source for _, _, source in unknown} == {"popularity"}
    assert known[0][2] == known_then_unknown[0][2] == "learned"


def test_rules_remove_items_and_change_no_score(spark, model, queries, lists):
    blocked = range(0, 600, 3)
    rules = Rules(
        blocked=spark.createDataFrame([(item,) for item in blocked], "item_id long"),
        categories=spark.createDataFrame([(item, str(item % 2)) for item in range(600)], ["item_id", "category"]),
    )
    ruled = lists_of(answer(model, queries, replace(PARAMS, n=4, max_per_category=2), rules=rules))
    for number, rows in lists.items():
        used, expected = Counter(), []
        for row in (row for row in rows if row[0] not in blocked):
            used[row[0] % 2] += 1
            expected += [row] * (used[row[0] % 2] <= 2)
        assert [(item, score.expected, source) for item, score, source in ruled[number]] == expected


def test_an_explanation_adds_up_to_the_listed_score(model, queries, lists):
    number, (item, score, _) = next((s, row) for s, rows in lists.items() for row in rows[1:] if row[2] == "learned")
    why = explain(model, queries.where(f"session_id = {number}"), item, PARAMS)
    assert (why.score, why.source) == (score, "learned")
    assert sum(part.contribution for part in why.parts) == pytest.approx(why.score)
    assert len(why.parts) > 5 and {one for part in why.parts for one in part.items} <= set(QUERIES[number])


@pytest.mark.slow
def test_other_blocks_and_text_ids_give_the_same_trees_and_lists(spark, model, lists):
    params = replace(PARAMS, block_size=1_100, n=20)
    counts = mine(frame(spark, LOG, "string").repartition(3), params, keep, keep)
    again = fit(counts if model.counts.log else replace(counts), params, keep, keep)
    assert again.ranker.text == model.ranker.text
    assert lists_of(answer(again, frame(spark, QUERIES, "string"), replace(params, block_size=70))) == lists


@pytest.mark.slow
def test_a_large_log_sends_each_block_the_sessions_that_it_reads(counts, queries, monkeypatch):
    monkeypatch.setattr(neighbourhood, "PART_SAMPLE", 8)
    monkeypatch.setattr(neighbourhood, "VIEWS_PER_BLOCK", 10_000)
    model = fit(counts, replace(PARAMS, training_queries=0), keep, keep)
    assert model.ranker.features == shortlists.FromLog(sample=8, stepping_stones=0) and not model.ranker.text
    in_parts = lists_of(answer(model, queries, PARAMS))
    monkeypatch.setattr(neighbourhood, "VIEWS_PER_BLOCK", 10**9)
    assert lists_of(answer(model, queries, PARAMS)) == in_parts


@pytest.mark.slow
def test_a_training_triplet_looks_as_it_would_if_it_were_held_out(spark, counts):
    targets = flat(counts.triplet_targets)
    triplet = Counter(key[:3] for key in targets).most_common(1)[0][0]
    others = f"array(item_a, item_b, item_c) != array({', '.join(f'{item}L' for item in triplet)})"
    held_out = replace(
        counts, triplets=counts.triplets.where(others), triplet_targets=counts.triplet_targets.where(others)
    )
    params, found = replace(PARAMS, training_queries=0), []

    def features(block):
        short, _ = next(shortlists.FromTables().shortlists(block, block.catalogue, 40))
        return pd.DataFrame({"item": short.items[0], "features": short.features[0].tolist()})

    for tables in (replace(counts), held_out):
        model = fit(tables, params, keep, keep)
        asked = as_asked(model, frame(spark, [triplet]), params, keep)
        rows = per_query_block(
            asked, model.ranker.source, model.items, Rules(), params, features, "item int, features array<double>"
        )
        found.append(dict(rows.where("item >= 0").collect()))
    assert len(found[0]) > 10 and found[0] == found[1]


@pytest.mark.slow
def test_a_kept_triplet_gets_its_own_targets_first(spark, counts):
    targets = flat(counts.triplet_targets)
    triplet = min(targets)[:3]
    own = sorted((-count, key[3]) for key, count in targets.items() if key[:3] == triplet)
    model = fit(replace(counts), replace(PARAMS, training_queries=learned.MIN_EXAMPLES - 1), keep, keep)
    rows = lists_of(answer(model, frame(spark, [triplet]), replace(PARAMS, n=12)))[0]
    assert rows[: len(own)] == [(item, -count, "triplet") for count, item in own]
    assert rows[len(own)][2] == "learned"
