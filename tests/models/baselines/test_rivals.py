import itertools
import math
import random
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest

from langrec_spark.models.baselines import als, sessions
from langrec_spark.models.baselines.popularity import most_popular
from langrec_spark.params.lists import ListParams
from langrec_spark.params.rivals import AlsParams, SessionKnnParams

_chance = random.Random(3)
LOG = {number: _chance.sample(range(25), _chance.randint(1, 7)) for number in range(60)}
QUERIES = {number: _chance.sample(range(27), _chance.randint(1, 4)) for number in range(12)} | {12: [99]}
VIEWS = Counter(item for items in LOG.values() for item in items)


def frame(spark, log):
    rows = [(str(name), str(item), at) for name, items in log.items() for at, item in enumerate(items)]
    return spark.createDataFrame(rows, "session_id string, item_id string, position int")


def as_lists(rows, owner="session_id"):
    lists = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["rank"]):
        lists[int(row[owner])].append(int(row["item_id"]))
    return lists


def plain_list(scores, seen, n=6):
    ranked = sorted(VIEWS, key=lambda item: (0, -scores[item], item) if scores.get(item) else (1, -VIEWS[item], item))
    return [item for item in ranked if item not in seen][:n]


def plain_knn(query, how):
    overlap, anchor = Counter(), {}
    for place, item in enumerate(query):
        for name in [name for name in LOG if item in LOG[name]][-how.sknn_sample :]:
            overlap[name] += how.sknn_recency ** (len(query) - 1 - place)
            anchor[name] = LOG[name].index(item)
    similarity = {name: value / math.sqrt(len(LOG[name])) for name, value in overlap.items()}
    scores = Counter()
    for name in sorted(similarity, key=lambda name: (-similarity[name], -name))[: how.sknn_k]:
        for at, item in enumerate(LOG[name]):
            vote = similarity[name] * how.sknn_distance ** abs(at - anchor[name])
            vote *= how.sknn_earlier if at < anchor[name] else 1
            scores[item] += vote * math.log1p(len(LOG) / VIEWS[item]) ** how.sknn_idf
    return scores


@pytest.fixture(scope="module")
def rivals(spark):
    return sessions.SessionRivals(frame(spark, LOG), frame(spark, QUERIES), ListParams(n=6, block_size=5))


@pytest.mark.parametrize("repeats", [False, True])
def test_popularity(spark, repeats):
    owners = spark.createDataFrame([(str(name),) for name in [*QUERIES, 13]], "session_id string")
    lists = most_popular(frame(spark, LOG), frame(spark, QUERIES), owners, ListParams(n=6, repeats=repeats))
    expected = {name: plain_list({}, [] if repeats else QUERIES.get(name, [])) for name in [*QUERIES, 13]}
    assert as_lists(lists.collect()) == expected


def test_co_views(spark, rivals):
    pairs = Counter(pair for items in LOG.values() for pair in itertools.combinations(sorted(items), 2))
    table = spark.createDataFrame([(str(a), str(b), n) for (a, b), n in pairs.items()], ["item_a", "item_b", "count"])
    assert as_lists(rivals.co_views(table).collect()) == {
        name: plain_list({t: sum(pairs[min(q, t), max(q, t)] for q in query) for t in VIEWS}, query)
        for name, query in QUERIES.items()
    }


@pytest.mark.parametrize("rows_per_block", [10_000, pytest.param(200, marks=pytest.mark.slow)])
def test_session_knn(rivals, monkeypatch, rows_per_block):
    monkeypatch.setattr(sessions, "_ROWS_PER_BLOCK", rows_per_block)
    grid = [
        SessionKnnParams(sknn_k=4, sknn_sample=8, sknn_recency=0.5, sknn_distance=0.75, sknn_earlier=0.25, sknn_idf=1),
        SessionKnnParams(sknn_k=50, sknn_sample=3, sknn_recency=1, sknn_distance=1, sknn_idf=0),
    ]
    rows = rivals.session_knn(grid).collect()
    for setting, how in enumerate(grid):
        expected = {name: plain_list(plain_knn(query, how), query) for name, query in QUERIES.items()}
        assert as_lists(row for row in rows if row["setting"] == setting) == expected
    assert {row["source"] for row in rows if row["session_id"] == "12"} == {"popularity"}


def test_als_scoring_removes_seen_items_before_the_cut(monkeypatch):
    monkeypatch.setattr(als, "_SCORES_AT_ONCE", 10)
    ours, theirs = (np.random.default_rng(size).normal(size=(size, 3)).astype(np.float32) for size in (7, 5))
    seen = [(user, item) for user in range(7) for item in range(user)]
    users = pd.DataFrame({"user": range(7), "factors": [row.tobytes() for row in ours]})
    items = pd.DataFrame({"item": range(5), "factors": [row.tobytes() for row in theirs]})
    best = als._best(2, 3, users[::-1], items, pd.DataFrame(seen, columns=["user", "item"]))
    expected = {(u, i) for u in range(7) for i in sorted(range(u, 5), key=lambda i: -ours[u] @ theirs[i])[:2]}
    assert set(zip(best["user"], best["item"], strict=True)) == expected


@pytest.mark.slow
def test_als_finds_the_item_that_a_user_lacks_of_their_group(spark):
    rows = [(u, u % 2 * 10 + i, 3.0) for u in range(40) for i in range(10) if i != u // 4]
    ratings = spark.createDataFrame(rows, "user_id int, item_id int, rating double")
    users = ratings.select("user_id").where("user_id < 30").distinct()
    lists = als.als(ratings, users, AlsParams(als_rank=2, als_iterations=5), ListParams(n=1, block_size=15))
    assert as_lists(lists.collect(), "user_id") == {u: [u % 2 * 10 + u // 4] for u in range(30)}
