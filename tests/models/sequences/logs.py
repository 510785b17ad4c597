"""Small logs, and tables as dicts."""

from collections import defaultdict

import numpy as np
import pytest


def random_log(seed, sessions=60, items=30, longest=9):
    """Long-tailed, with repeats."""
    rng = np.random.default_rng(seed)
    chances = 1 / rng.permutation(np.arange(2, items + 2))
    draws = (rng.choice(items, rng.integers(1, longest + 1), p=chances / chances.sum()) for _ in range(sessions))
    return [views.tolist() for views in draws]


def themed_log(seed, sessions):
    """Each session walks forwards round one of 30 rings of 20 items."""
    rng = np.random.default_rng(seed)
    walks = (rng.integers(20) + rng.integers(1, 3, rng.integers(4, 9)).cumsum() for _ in range(sessions))
    return [(20 * rng.integers(30) + walk % 20).tolist() for walk in walks]


def keep(name, table):
    """Serves as `keep` and as `save`. It cuts the plan short, as the Parquet tables of a run do."""
    return table.localCheckpoint()


def frame(spark, sessions, kind="long"):
    """Sequences, with repeats removed."""
    convert = str if kind == "string" else int
    rows = [
        (convert(session), convert(item), position)
        for session, views in enumerate(sessions)
        for position, item in enumerate(dict.fromkeys(views))
    ]
    return keep("", spark.createDataFrame(rows, f"session_id {kind}, item_id {kind}, position int").coalesce(2))


def flat(table):
    return {tuple(map(int, row[:-1])): row[-1] for row in table.collect()}


def flattened(nested):
    return {(*key, target): float(value) for key, row in nested.items() for target, value in row.items()}


def lists_of(table):
    """session -> [(item, score, source)], checking the ranks on the way."""
    lists = defaultdict(list)
    for row in sorted(table.collect(), key=lambda row: row["rank"]):
        own = lists[int(row.session_id)]
        own.append((int(row.item_id), pytest.approx(row.score, abs=1e-11), row.source))
        assert row["rank"] == len(own)
    return lists
