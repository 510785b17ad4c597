"""The ratings kernels against the oracle, without a JVM."""

import functools
import math

import numpy as np
import pandas as pd
import pytest

from langrec_spark.errors import InputError
from langrec_spark.kernels import neighbours, ridge, sparse
from langrec_spark.kernels.merging import column_sums, merged_entries
from langrec_spark.kernels.pooling import taken
from langrec_spark.kernels.postings import inverted
from langrec_spark.kernels.selection import Catalogue
from langrec_spark.kernels.smoothing import smoothed
from langrec_spark.models.catalogue import _pack
from langrec_spark.models.ratings import pools, shards
from langrec_spark.models.ratings.cells import from_cells, to_cells
from langrec_spark.models.ratings.scoring import Block, open_blocks, reasons_for, score_block
from tests.ratings_cases import SIMILARITIES, SMOOTHINGS, as_sparse, assert_same, awkward_ratings, both, random_ratings


def row_of(rows, index):
    own = slice(rows.starts[index], rows.starts[index + 1])
    return list(zip(rows.columns[own].tolist(), rows.values[own].tolist(), strict=True))


def totals_of(histories):
    return np.bincount(histories.columns, histories.values)


def links_of(ratings, params):
    histories = as_sparse(ratings)
    profiles = sparse.weighted(histories)
    return neighbours.nearest(*params.neighbour_formula, profiles, profiles, totals_of(histories), params.k)


def pool_of(rows):
    return pools.Pool(pd.DataFrame([to_cells(sparse.rows_for(rows, rows.codes[first::3])) for first in range(3)]))


def block_of(ratings, params):
    histories = as_sparse(ratings)
    profiles, totals = sparse.weighted(histories), totals_of(histories)
    counts = np.bincount(profiles.columns, minlength=len(totals)).astype(float)
    popular = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].astype(np.int32)
    no_categories = np.zeros(len(totals) + 1, np.int64), np.zeros(0, np.int32), 1
    catalogue = Catalogue(totals, counts, np.ones(len(totals), bool), popular, *no_categories)
    raters = inverted(profiles, len(totals))
    similar = neighbours.nearest("cosine", 0, raters, raters, np.ones(len(ratings)), params.item_k)
    raters_of = functools.partial(pool_of(raters).slices, count=3 if params.beta else 1)
    weights = inverted(ridge.ridge_weights(similar, raters_of, params.ridge * profiles.values.mean() ** 2), len(totals))
    weights = weights._replace(values=weights.values.astype(np.float32))
    nothing = sparse.rows_for(sparse.stacked([]), histories.codes)
    return Block(histories, nothing, links_of(ratings, params), profiles, weights, catalogue)


def assert_lists_match(ratings, tolerance=1e-9, **settings):
    oracle, params = both(ratings, **settings)
    block = block_of(ratings, params)
    scored = score_block(block, params)
    items, scores, by_model, lengths = scored.lists
    for user in ratings:
        sources = [params.method] * by_model[user] + ["popularity"] * (lengths[user] - by_model[user])
        actual = list(zip(items[user].tolist(), scores[user], sources, strict=False))
        assert_same(actual, oracle.recommendations(user), tolerance)
        if by_model[user]:
            reasons = reasons_for(block, scored, user, items[user, : by_model[user]])
            assert reasons.base + reasons.from_own_items.sum(axis=1) == pytest.approx(scores[user, : by_model[user]])
            if params.method != "blend":
                assert reasons.from_neighbours.sum(axis=1) == pytest.approx(reasons.from_own_items.sum(axis=1))


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_a_smoothed_model_sums_to_one(smoothing):
    profiles = sparse.weighted(as_sparse(random_ratings(1, values=(0.1, 1, 5))))
    seen, alpha, background = smoothed(smoothing, 0.5, profiles, totals_of(profiles))
    assert sparse.row_sums(profiles, seen) + alpha * background.sum() == pytest.approx(1)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize(
    "shape",
    [
        {"users": 400, "items": 40, "most": 25},  # screened, in several chunks
        {"users": 400, "items": 3000, "most": 4},  # by postings
        {"users": 400, "items": 4, "most": 2, "values": (1,)},  # too many ties to screen
        {"users": 300, "items": 30, "most": 9, "values": (1e-9, 1, 1 + 1e-8, 3e5)},  # beyond float32
    ],
)
def test_neighbours_match_the_oracle(monkeypatch, similarity, shape):
    monkeypatch.setattr(neighbours, "_DENSE_CELLS", 2**11)
    monkeypatch.setattr(neighbours, "_SHORTLIST_CELLS", 2**13)
    ratings = random_ratings(2, **shape)
    oracle, params = both(ratings, similarity=similarity, k=7)
    links = links_of(ratings, params)
    for user in list(ratings)[::13]:
        actual, expected = row_of(links, user), oracle.neighbours(user)
        if 3e5 not in shape.get("values", ()):
            assert_same(actual, expected)
        else:  # Here scores differ at every scale, so a tie is a matter of precision: 11 digits of |u|.
            precision = 2e-11 * (3 if similarity == "cosine" else sum(ratings[user].values()))
            assert [score for _, score in actual] == pytest.approx([score for _, score in expected], abs=precision)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("shape", [{"items": 40, "most": 25}, {"items": 900, "most": 4}, {"items": 4, "most": 2}])
def test_a_search_in_pieces_equals_one_of_the_whole(similarity, shape):
    ratings = random_ratings(5, users=600, **shape)
    profiles, params = sparse.weighted(as_sparse(ratings)), both(ratings, similarity=similarity, k=7)[1]
    links, search = None, functools.partial(neighbours.nearest, *params.neighbour_formula, profiles)
    for codes in (profiles.codes[1::2], profiles.codes[:4:2], profiles.codes[:0], profiles.codes[4::2]):
        links = search(sparse.rows_for(profiles, codes), totals_of(profiles), params.k, links)
    assert list(map(list, links)) == list(map(list, search(profiles, totals_of(profiles), params.k)))


@pytest.mark.parametrize("values", [(1, 2.5), (1 / 3, 1e-60, 1e30, 0)])
def test_cells_keep_every_bit(values):
    rows = as_sparse(random_ratings(6, users=50, values=values))
    pieces = [sparse.rows_for(rows, codes) for codes in (rows.codes[1::2], rows.codes[:0], rows.codes[::2])]
    assert list(map(list, from_cells(list(map(to_cells, pieces))))) == list(map(list, rows))


@pytest.mark.parametrize("values", [(1, 2.5), tuple(range(1, 3000))])
def test_a_pool_gives_each_batch_the_rows_that_it_names_within_the_limit(monkeypatch, values):
    ratings = random_ratings(7, users=300, values=values)
    rows, links = as_sparse(ratings), links_of(ratings, both(ratings, k=4)[1])
    monkeypatch.setattr(pools, "POOL_ENTRIES", 60)
    batches = list(pool_of(rows).batches(links))
    assert list(map(list, sparse.stacked([own for own, _ in batches]))) == list(map(list, links))
    for own, pool in batches:
        assert len(pool.columns) <= 60
        assert list(map(list, pool)) == list(map(list, sparse.rows_for(rows, np.unique(own.columns))))
    singly = [own for own, _ in pool_of(rows).batches(links, aim=0)]  # Over its aim, a row goes alone.
    assert list(map(list, sparse.stacked(singly))) == list(map(list, links))
    assert max(np.count_nonzero(np.diff(own.starts)) for own in singly) == 1
    monkeypatch.setattr(pools, "POOL_ENTRIES", 3)
    with pytest.raises(InputError, match="Lower k"):
        list(pool_of(rows).batches(links))


def test_scoring_in_batches_changes_nothing(monkeypatch):
    ratings = awkward_ratings()
    params = both(ratings, k=3)[1]
    whole, totals = block_of(ratings, params), totals_of(as_sparse(ratings))
    counts = whole.catalogue.count
    items = pd.DataFrame({"item": range(len(totals)), "total": totals, "count": counts, "allowed": True})
    parts = {"histories": whole.histories, "links": whole.links, "pool": whole.histories}
    monkeypatch.setattr(pools, "POOL_ENTRIES", 45)
    blocks = open_blocks(None, _pack(0, items), **{name: pd.DataFrame([to_cells(one)]) for name, one in parts.items()})
    scores = [score_block(block, params).lists.scores for block in blocks]
    assert len(scores) > 2 and np.array_equal(np.concatenate(scores), score_block(whole, params).lists.scores)


def test_a_shard_is_cut_into_small_records(monkeypatch):
    monkeypatch.setattr(shards, "_RECORD_ENTRIES", 20)
    rows = as_sparse(random_ratings(6, users=50))
    records = shards.packed(3, rows)
    assert len(records) > 5 and records["count"].max() < 20 + 9 and set(records["shard"]) == {3}
    assert list(map(list, shards.unpacked(records[::-1]))) == list(map(list, rows))


def test_with_lambda_one_every_candidate_ties_and_the_lower_ids_win():
    ratings = {user: {user % 2: 1.0 + user} for user in range(600)}
    assert row_of(links_of(ratings, both(ratings, k=3, **{"lambda": 1.0})[1]), 3) == [(1, 0), (5, 0), (7, 0)]


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("method", ["rm2", "rm1"])
def test_lists_match_the_oracle(method, similarity, smoothing):
    seed = SIMILARITIES.index(similarity) * 4 + SMOOTHINGS.index(smoothing)
    priors = {"neighbour_power": seed % 3, "beta": 0.1 * (seed % 2), "repeats": seed % 7 == 0}
    assert_lists_match(awkward_ratings(seed), method=method, similarity=similarity, smoothing=smoothing, k=5, **priors)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("list_cost", [0, 1e9])
def test_blend_matches_the_oracle(monkeypatch, seed, list_cost):
    monkeypatch.setattr(ridge, "_LIST_COST", list_cost)
    monkeypatch.setattr(ridge, "_GRAM_CELLS", 100)
    settings = {"item_k": 6, "ridge": 0.6, "item_share": 0.6, "neighbour_power": 2, "beta": 0.1 * seed}
    assert_lists_match(awkward_ratings(seed), 1e-5, method="blend", k=4, **settings)


@pytest.mark.parametrize("item_k", [1, 3, 4, 5, 22])
def test_regressions_of_every_size_match_the_oracle(item_k):
    ratings = random_ratings(item_k, users=60, most=20)
    oracle, params = both(ratings, item_k=item_k, ridge=0.3)
    by_target = inverted(block_of(ratings, params).item_weights, 30)
    for item in oracle.total:
        own = sparse.between(by_target, item, item + 1)
        assert dict(zip(own.columns, own.values, strict=True)) == pytest.approx(oracle.regression(item), abs=1e-5)


@pytest.mark.parametrize("method", ["rm2", "rm1", "blend"])
def test_a_full_category_gives_way_to_the_next_best(method):
    ratings = awkward_ratings(1)
    oracle, params = both(ratings, method=method, k=5, n=7, item_k=6, ridge=0.6, item_share=0.5, max_per_category=2)
    block = block_of(ratings, params)
    codes = np.arange(len(block.catalogue.total), dtype=np.int32)
    limits = {"category_starts": np.arange(len(codes) + 1), "categories": codes % 3, "max_per_category": 2}
    lists = score_block(block._replace(catalogue=block.catalogue._replace(**limits)), params).lists
    for user in ratings:
        expected = oracle.recommendations(user, categories={item: [item % 3] for item in codes})
        assert lists.items[user, : lists.lengths[user]].tolist() == [item for item, *_ in expected]


def test_taken_rows_are_those_that_are_present():
    rows = sparse.rows_for(as_sparse(random_ratings(2)), np.arange(0, 24, 2))
    expected = sparse.rows_for(rows, np.array([0, 6, 22]))
    assert list(map(list, taken(rows, np.array([0, 3, 6, 22, 40])))) == list(map(list, expected))


def test_a_profile_whose_product_underflows_is_scored_exactly():
    assert_lists_match(random_ratings(3, users=4, items=600, most=900), k=3, n=5)


@pytest.mark.parametrize(
    ("rule", "min_rating", "damping", "decay", "expected"),
    [
        ("latest", 0, "none", [], [2, 1]),
        ("max", 0, "none", [], [3, 1]),
        ("sum", 0, "none", [], [5, 1]),
        ("sum", 2, "log", [], [math.log(6), 0]),
        ("max", 0, "binary", [], [1, 1]),
        ("latest", 2, "binary", [1, 0.25, 0.5], [1, 0.25]),  # An old 4 passes min_rating, and still fades.
    ],
)
def test_repeated_rows_are_merged_and_then_damped(rule, min_rating, damping, decay, expected):
    time = np.array([9.0, 5, 1] if rule == "latest" else [])
    rows = np.zeros(3, np.int32), np.array([0, 1, 0]), np.array([2.0, 1, 3]), time, np.array(decay)
    assert merged_entries(rule, min_rating, damping, *rows).values == pytest.approx(expected)


def test_item_totals_do_not_depend_on_how_users_are_sharded():
    profiles = as_sparse(random_ratings(4, users=500, items=3, values=(0.1, 1 / 3, 7e5 / 9)))

    def totals(shards):
        pieces = [column_sums(sparse.rows_for(profiles, profiles.codes[first::shards])) for first in range(shards)]
        return sum(sum(piece[f"part{index}"] for piece in pieces) for index in (3, 2, 1, 0)).tolist()

    assert totals(1) == totals(2) == totals(7) == pytest.approx(totals_of(profiles))
