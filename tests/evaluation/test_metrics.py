import math
import random
from collections import Counter

import numpy as np
import pytest

from langrec_spark.errors import InputError
from langrec_spark.evaluation.metrics import Judge, by_fold, gini
from langrec_spark.evaluation.splits import rating_questions

RATINGS = "user_id string, item_id string, rating double"
LISTS = "model string, user_id string, item_id string, rank int"
CUTOFFS = (1, 3, 10)


def plain_gini(slots, m):
    shares = sorted([0] * (m - len(slots)) + [count / sum(slots) for count in slots])
    return 1 - sum((2 * j - m - 1) * share for j, share in enumerate(shares, 1)) / (m - 1)


def plain_marp(listed, truth):
    counts, total = sorted(truth.values(), reverse=True), 0
    for z in (5, 10):
        m = min(z, len(counts))
        total += min(m, sum(truth.get(item, 0) >= counts[m - 1] for item in listed[:z])) / m
    return total / 2


@pytest.fixture(scope="module")
def judged(spark):
    """Short, long and missing lists, a list for a user with no truth, an unknown item, and a model with no lists."""
    chance = random.Random(1)
    items = [f"i{number}" for number in range(30)]
    train, truth, lists = {}, {}, {}
    for user in (f"u{number}" for number in range(40)):
        own = chance.sample(items[:28], 22)
        train[user] = {item: chance.randint(1, 5) for item in own[: chance.randint(0, 9)]}
        truth[user] = {item: chance.randint(1, 5) for item in own[9 : 9 + chance.randint(0, 13)]}
        lists[user] = chance.sample(items, chance.choice([0, 2, 10, 14]))
    truth = {user: rated for user, rated in truth.items() if rated}
    frames = [
        spark.createDataFrame([(u, i, float(r)) for u, rated in part.items() for i, r in rated.items()], RATINGS)
        for part in (train, truth)
    ]
    rows = [("a", user, item, rank) for user, own in lists.items() for rank, item in enumerate(own, 1)]
    table = by_fold([spark.createDataFrame(rows, LISTS)])
    judge = Judge([rating_questions(*frames)], CUTOFFS, marp=True, keep=lambda name, rows: rows.cache())
    per_user = judge.per_user(table, ["a", "silent"]).cache()
    values = {row["user_id"]: row for row in per_user.where("model = 'a'").collect()}
    assert len(truth) < 40 and set(values) == set(truth)
    return train, truth, lists, values, judge.scores(table, per_user)


@pytest.mark.parametrize("n", CUTOFFS)
def test_common_metrics_equal_trec_evals(judged, n):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    _, truth, lists, values, scores = judged
    names = {"ndcg": f"ndcg_cut_{n}", "precision": f"P_{n}", "recall": f"recall_{n}", "map": f"map_cut_{n}"}
    names |= {"mrr": "recip_rank", "hit_rate": f"success_{n}"}
    run = {user: {item: -float(rank) for rank, item in enumerate(own[:n])} for user, own in lists.items() if own}
    theirs = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(run)
    for ours, name in names.items():
        expected = [theirs.get(user, {}).get(name, 0) for user in truth]
        assert [values[user][f"{ours}@{n}"] for user in truth] == pytest.approx(expected)
        assert scores.values.loc["a", f"{ours}@{n}"] == pytest.approx(np.mean(expected))
        assert scores.errors.loc["a", f"{ours}@{n}"] == pytest.approx(np.std(expected, ddof=1) / len(truth) ** 0.5)


@pytest.mark.parametrize("n", CUTOFFS)
def test_gini_msi_and_coverage_follow_their_definitions(judged, n):
    train, truth, lists, _, scores = judged
    raters = Counter(item for part in (train, truth) for rated in part.values() for item in rated)
    users = len({user for part in (train, truth) for user, rated in part.items() if rated})
    slots = Counter(item for user in truth for item in lists[user][:n])
    m = max(len(slots), len({item for rated in truth.values() for item in rated}))
    information = sum(count * math.log(users / max(raters[item], 1)) for item, count in slots.items())
    ours = scores.values.loc["a"]
    assert ours[f"gini@{n}"] == pytest.approx(plain_gini(list(slots.values()), m))
    assert ours[f"msi@{n}"] == pytest.approx(information / len(truth))
    assert ours[f"catalogue_coverage@{n}"] == pytest.approx(len(set(slots) & set(raters)) / len(raters))
    assert ours[f"user_coverage@{n}"] == pytest.approx(np.mean([bool(lists[user]) for user in truth]))


def test_marp_counts_targets_tied_with_the_last_relevant_one(judged):
    _, truth, lists, values, _ = judged
    assert [values[user]["marp"] for user in truth] == pytest.approx([plain_marp(lists[u], truth[u]) for u in truth])


def test_a_model_with_no_lists_scores_zero(judged):
    assert set(judged[-1].values.loc["silent"]) == {0}


def test_accuracy_by_profile_length(judged):
    train, truth, _, values, scores = judged
    middle = [values[user]["ndcg@10"] for user in truth if 4 <= len(train[user]) <= 7]
    assert scores.by_length.loc[("a", 4), ["ndcg@10", "owners"]].tolist() == pytest.approx(
        [np.mean(middle), len(middle)]
    )


def test_a_user_without_a_list_counts_and_folds_are_averaged(spark):
    train = spark.createDataFrame([("u1", "a", 1.0)], RATINGS)
    two = spark.createDataFrame([("u1", "b", 1.0), ("u2", "b", 1.0), ("u3", "b", 0.0)], RATINGS)
    lists = by_fold([spark.createDataFrame([("m", "u1", "b", 1)], LISTS)] * 2)
    judge = Judge([rating_questions(train, test) for test in (two, two.where("user_id = 'u1'"))], [10])
    scores = judge.scores(lists, judge.per_user(lists, ["m"]))
    assert scores.by_fold.loc[(1, "m"), ["hit_rate@10", "user_coverage@10"]].tolist() == [0.5, 0.5]
    assert scores.values.loc["m", "hit_rate@10"] == 0.75
    nothing = lists.limit(0)
    assert set(judge.scores(nothing, judge.per_user(nothing, ["m"])).values.loc["m"]) == {0}
    with pytest.raises(InputError, match="nothing to find"):
        Judge([rating_questions(train, two, relevant_from=2)], [10])


def test_gini_runs_from_one_item_to_an_even_spread():
    assert gini(np.array([7]), np.array([1]), 5) == pytest.approx(0)
    assert gini(np.array([7]), np.array([5]), 5) == pytest.approx(1)
