"""The sequence kernels, without a JVM."""

from collections import Counter

import lightgbm
import numpy as np
import pytest

from langrec_spark.kernels import log_features, mining, trees
from langrec_spark.kernels.candidates import new_shortlists
from langrec_spark.kernels.evidence import Queries
from langrec_spark.kernels.packing import offsets
from langrec_spark.kernels.selection import Catalogue, new_picker
from tests import reference_sequences as reference
from tests.models.sequences.logs import flattened, random_log


def distinct(sessions):
    return [list(dict.fromkeys(views)) for views in sessions]


def logs_of(sessions, blocks=1):
    items = np.concatenate(sessions).astype(np.int32)
    ranks = np.argsort(np.argsort(np.bincount(items), kind="stable")).astype(np.int32)[items]
    lengths = np.array([len(views) for views in sessions], np.int32)
    return [mining.new_log(bundle) for _, bundle in mining.dealt(lengths, items, ranks, blocks)]


def mined(sessions, support, keep, blocks=1):
    parts = [mining.mine(log, support, keep) for log in logs_of(sessions, blocks)]
    tables = [np.concatenate(table).tolist() for table in zip(*parts, strict=True)]
    found = [{tuple(row[:-1]): row[-1] for row in table} for table in tables]
    assert list(map(len, found)) == list(map(len, tables))
    return found


def assert_mined(sessions, support, keep, blocks=1):
    pairs, triplets, targets = reference.counts(sessions, support, keep)
    assert mined(sessions, support, keep, blocks) == [pairs, triplets, flattened(targets)]


@pytest.mark.parametrize("seed", range(12))
def test_mining_matches_enumeration(seed):
    assert_mined(distinct(random_log(seed, 80, 25, 16)), support=1 + seed % 4, keep=1 + seed, blocks=1 + seed % 3)


@pytest.mark.parametrize("keep", [1, 10, 200])
def test_targets_outside_the_lanes_are_found(keep):
    """The pairs have some 300 followers, and the best ones of a rare triplet are not among their best 128."""
    rng = np.random.default_rng(keep)
    sessions = [
        [*rng.permutation(7)[:6].tolist(), *rng.choice(range(10, 300), 8, replace=False).tolist()] for _ in range(150)
    ]
    assert_mined(sessions + [[0, 1, 8, 400]] * 40 + [[8, 2]] * 300, support=20, keep=keep)


def test_counts_pass_sixteen_bits():
    targets = mined([[0, 1, 2, 3, 4, 5]] * 70_000, 2, 10)[2]
    assert len(targets) == 15 and set(targets.values()) == {70_000}


def test_a_session_of_2000_items_adds_its_pairs_and_no_triplets_of_its_own():
    sessions = [list(range(2_000)), *[[7, 5, 1_990]] * 2]
    pairs, triplets, targets = mining.mine(*logs_of(sessions), 2, 3)
    assert len(pairs) == 2_000 * 1_999 // 2
    assert triplets.tolist() == [[5, 7, 1_990, 3]]
    assert targets[:, 3:].tolist() == [[1_991, 1], [1_992, 1], [1_993, 1]]


def test_the_count_only_pass_is_exact_from_its_floor_up():
    sessions = distinct(random_log(3, 200, 25, 16))
    supports = Counter(reference.counts(sessions, 1)[1].values())
    histogram, floor = mining.support_histogram(*logs_of(sessions), 1, 100)
    assert floor == sorted(supports.elements(), reverse=True)[100] + 1
    assert {s: n for s, n in enumerate(histogram) if n and s >= floor} == {
        s: n for s, n in supports.items() if s >= floor
    }


def test_the_count_only_pass_gives_up_a_hopeless_support():
    assert mining.support_histogram(*logs_of([list(range(2_000))] * 2), 2, 10_000)[1] == 3


@pytest.mark.parametrize("leaves", [2, trees.MAX_LEAVES])
def test_trees_predict_as_lightgbm_does(leaves):
    rng = np.random.default_rng(leaves)
    rows = rng.normal(9, size=(3_000, 5)).round(2).astype(np.float32)
    settings = {"num_leaves": leaves, "use_missing": False, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, np.sin(3 * rows).sum(axis=1)), 12)
    forest = trees.new_forest(booster.dump_model()["tree_info"])
    for step in (-np.inf, None, np.inf):  # On each threshold, and on either side of it.
        edges = forest.thresholds if step is None else np.nextafter(forest.thresholds, np.float32(step))
        rows = np.vstack([rows, np.repeat(edges[:, None], 5, axis=1)])
    assert trees.predict(forest, rows) == pytest.approx(booster.predict(rows, num_threads=1), abs=1e-12)


def shortlist(sessions, query, own=-1, lots=None):
    """item -> feature -> value"""
    items = np.concatenate(sessions).astype(np.int32)
    lots = np.arange(len(sessions)) if lots is None else lots
    log = log_features.new_sessions(lots, np.array([len(views) for views in sessions]), items, 40)
    count, none = np.bincount(items, minlength=40).astype(float), np.zeros(0, np.int32)
    catalogue = Catalogue(count, count, np.ones(40, bool), none, np.zeros(41, np.int64), none, 99)
    history, slots = (offsets([len(query)]), np.array(query, np.int32)), np.array([[-1, -1, *query][-3:]], np.int32)
    out = new_shortlists(0, 1, 40, len(log_features.FEATURES))
    state = (catalogue, new_picker(catalogue), log_features.new_scratch(log, 300))
    log_features.shortlist(log, slots, Queries(*history, *history), np.array([own]), 8, *state, out)
    return {
        item: dict(zip(log_features.FEATURES, row, strict=True))
        for item, row in zip(out.items[0].tolist(), out.features[0].tolist(), strict=True)
        if item >= 0
    }


def test_log_features_match_their_definitions():
    sessions = distinct(random_log(4, 150, 20, 10))
    for query in [views[:4] for views in sessions if len(views) > 2][:15]:
        last = query[-3:]
        near = [views for views in sessions if set(views) & set(last) and set(views) - set(query)]
        found = shortlist(sessions, query)
        assert set(found) >= {item for views in near for item in views} - set(query)
        for item, features in found.items():
            for slot, given in enumerate(last, 1):
                holding = [views for views in near if given in views]
                steps = [(views.index(item) - views.index(given), len(views)) for views in holding if item in views]
                together, after = sum(n**-0.5 for _, n in steps), sum(d**-0.5 for d, _ in steps if d > 0)
                assert features[f"viewed_with_{slot}"] == pytest.approx(together / (len(holding) + 2), rel=1e-5)
                assert features[f"viewed_after_{slot}"] == pytest.approx(after / (len(holding) + 2), rel=1e-5)
            for name, size in (("after_doublet", 2), ("after_triplet", 3)):  # Eq. 2 and 1, counted and smoothed.
                holding = [views for views in near if len(set(views) & set(last)) >= size]
                hits = sum(item in views and not set(views[views.index(item) :]) & set(last) for views in holding)
                assert features[name] == pytest.approx(hits / (len(holding) + 2), rel=1e-5)


def test_a_training_query_sees_nothing_of_its_own_session():
    sessions = distinct(random_log(5, 400, 30, 10))
    for own in [number for number, views in enumerate(sessions) if len(views) > 3][:20]:
        query, others = sessions[own][: 1 + own % 3], sessions[:own] + sessions[own + 1 :]
        assert shortlist(sessions, query, own) == shortlist(others, query) != shortlist(sessions, query)


def test_the_order_in_which_sessions_arrive_changes_nothing():
    sessions, order = distinct(random_log(6, 2_000, 30, 10)), np.random.default_rng(0).permutation(2_000)
    query = next(views for views in sessions if len(views) > 3)[:3]
    assert shortlist([sessions[at] for at in order], query, lots=order) == shortlist(sessions, query)
