"""Small seeded ratings, and comparing what was made of them with the oracle."""

import random
from collections import defaultdict

import numpy as np
import pytest

from langrec_spark.kernels.sparse import Sparse
from langrec_spark.params.ratings import RatingsParams
from tests.reference import PAPER, Oracle

SIMILARITIES = ["cosine", "ql-jm", "ql-dirichlet", "ql-discount", "ql-additive"]
SMOOTHINGS = ["additive", "jm", "dirichlet", "discount"]


def random_ratings(seed, users=24, items=30, most=9, values=(0, 0.3, 1, 2, 3, 4, 5)):
    rng = random.Random(seed)
    popularity = [1 / (rank + 2) for rank in range(items)]
    return {
        user: {item: rng.choice(values) for item in rng.choices(range(items), popularity, k=rng.randint(1, most))}
        for user in range(users)
    }


def awkward_ratings(seed=0):
    """Adds twins, a user who shares nothing, one with only zeros, one who has seen everything and a zero-only item."""
    ratings = random_ratings(seed, users=19)
    ratings[19] = ratings[20] = dict(ratings[3])
    ratings[21], ratings[22] = {30: 4}, {0: 0, 31: 0}
    ratings[23] = dict.fromkeys(range(30), 1)
    return ratings


def both(ratings, **settings):
    """The oracle and our settings: the paper's, but for those given by TOML key."""
    values = {**PAPER, **settings}
    return Oracle(ratings, **values), RatingsParams(lambda_=values.pop("lambda"), **values)


def as_frame(spark, ratings, ids="long"):
    rows = [(user, item, float(rating)) for user, own in ratings.items() for item, rating in own.items()]
    frame = spark.sql(f"SELECT * FROM VALUES {', '.join(map(repr, rows))} AS rows(user_id, item_id, rating)")
    return frame.selectExpr(f"cast(user_id as {ids})", f"cast(item_id as {ids})", "cast(rating as double)")


def as_sparse(ratings):
    """For integer ids from 0, which serve as codes."""
    rows = [sorted(ratings[user].items()) for user in sorted(ratings)]
    entries = np.array([entry for row in rows for entry in row], float).reshape(-1, 2)
    starts = np.cumsum([0, *map(len, rows)])
    return Sparse(np.array(sorted(ratings), np.int32), starts, entries[:, 0].astype(np.int32), entries[:, 1].copy())


def by_user(rows, *columns, owner="user_id"):
    """Collected rows -> {owner: [columns in rank order]}, checking that ranks run from 1."""
    lists = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["rank"]):
        lists[row[owner]].append(tuple(row[name] for name in columns))
        assert row["rank"] == len(lists[row[owner]])
    return lists


def assert_same(actual, expected, tolerance=1e-9):
    """Lists of (id, score, …): the same ids in the same order, and close scores."""
    assert [(row[0], *row[2:]) for row in actual] == [(row[0], *row[2:]) for row in expected]
    assert [row[1] for row in actual] == pytest.approx([row[1] for row in expected], rel=tolerance, abs=tolerance)
