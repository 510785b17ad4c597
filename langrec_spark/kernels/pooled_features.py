"""Shortlists and their features from the triplet tables alone.

If the query is itself a kept triplet, its own counts are taken out of every feature. So a training triplet looks just
as an unseen one will, and its targets are honest labels.
"""

import numpy as np

from langrec_spark.kernels.candidates import Shortlists
from langrec_spark.kernels.evidence import (
    ALONE,
    DOUBLET,
    PAIR,
    SINGLE,
    SUPPORT,
    TARGET,
    THIRD,
    Evidence,
    Queries,
    bar,
    take_best,
    value_of,
)
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.selection import Catalogue, Picker
from langrec_spark.kernels.tiers import read_heads

KINDS = (DOUBLET, SINGLE, PAIR, THIRD, SUPPORT, TARGET)
# Features that come in threes go from the query's rarest doublet to its most frequent; an item goes with the doublet
# that lacks it. So the order of the query's items does not matter.
_THREES = ("doublet", "triplet_with_doublet", "single", "co_views", "doublet_support", "doublet_sessions")
_COMPARED = ("doublets", "doublet_1", "fewest_co_views", "fixed_weights")
FEATURES = (
    *(f"{name}_{place}" for name in _THREES for place in (1, 2, 3)),
    *("doublets", "pooled_doublets", "triplets_with_doublets", "singles", "fewest_co_views", "popularity"),
    *(f"relative_{name}" for name in _COMPARED),
    *("place", "fixed_weights"),
)
_P, _TRIPLET, _SINGLE, _PAIR, _TRIALS, _SESSIONS = range(len(_THREES))
_DOUBLETS, _POOLED, _TRIPLETS, _SINGLES, _FEWEST, _POPULARITY = range(3 * len(_THREES), 3 * len(_THREES) + 6)
_BENCHMARK = 8  # Between the 5 and the 10 of MARp.


def compare(short: Shortlists, plain: Shortlists) -> None:
    """Fill the features that set an item against the query's `plain` shortlist, which no business rule has touched."""
    for name in _COMPARED:
        column = FEATURES.index(name)
        benchmark = np.sort(plain.features[..., column])[:, -_BENCHMARK, None]
        short.features[..., FEATURES.index(f"relative_{name}")] = short.features[..., column] / (benchmark + 1e-6)
    short.features[..., FEATURES.index("place")] = (plain.features[:, None, :, -1] > short.features[..., -1:]).sum(2)


@kernel
def shortlist(
    evidence: Evidence,
    which: np.ndarray,
    slots: np.ndarray,
    queries: Queries,
    catalogue: Catalogue,
    picker: Picker,
    known_first: bool,
    out: Shortlists,
    known: np.ndarray,
) -> None:
    """`known` (queries, width) gets each item's count as a target of the query itself; `known_first` lists those."""
    width = out.items.shape[1]
    met, order = np.full(len(catalogue.allowed), -1, np.int64), np.empty(3, np.int64)
    given = np.empty((3, 3))  # Per doublet: its summed support, its sessions, and the summed support of its item.
    for row in range(len(out.items)):
        query = out.first + row
        lists = which[query]
        bar(queries, picker, query)
        own = _measure(evidence, lists, slots[query], given, order)
        items = _candidates(evidence, lists, known_first, width, catalogue, picker, query, met)
        values, counts, priors = np.empty((len(items), 4, 3)), np.empty(len(items)), np.empty(len(items))
        for place in range(len(items)):
            counts[place] = value_of(evidence, lists[TARGET, 0], items[place])
            priors[place] = _look_up(evidence, lists, items[place], counts[place], own, given, values[place])
        keys = priors.copy()
        for place in range(len(items) if known_first else 0):
            if counts[place]:
                keys[place] = 1e3 + counts[place]  # Above any prior.
        for rank, place in enumerate(take_best(catalogue, picker, query, items, keys, width, 0.0, np.int64(-1))):
            out.items[row, rank], known[row, rank] = items[place], counts[place]
            features = out.features[row, rank]
            features[-1], features[_POPULARITY] = priors[place], catalogue.count[items[place]]
            _describe(values[place], given, order, features, out.credits[row, rank])


@kernel
def _measure(evidence: Evidence, lists: np.ndarray, slots: np.ndarray, given: np.ndarray, order: np.ndarray) -> float:
    """Fill `given` and `order`, and return the support of the query's own triplet. Doublet d lacks slot 2 - d."""
    own = value_of(evidence, lists[THIRD, 0], slots[2])
    for d in range(3):
        thirds = lists[THIRD, d]
        given[0, d] = evidence.values[evidence.starts[thirds] : evidence.starts[thirds + 1]].sum() - own
        given[1, d] = value_of(evidence, lists[PAIR, d // 2], slots[1 + (d > 0)])
        given[2, d] = value_of(evidence, lists[SUPPORT, 2 - d], ALONE) - own
    for d in range(3):
        rank = 0
        for e in range(3):
            rank += (given[1, e], slots[2 - e], e) < (given[1, d], slots[2 - d], d)
        order[rank] = d
    return own


@kernel
def _candidates(
    evidence: Evidence,
    lists: np.ndarray,
    known_first: bool,
    width: int,
    catalogue: Catalogue,
    picker: Picker,
    query: int,
    met: np.ndarray,
) -> np.ndarray:
    """The open items at the heads of the query's lists, read deeper while the rules leave too few."""
    items, depth, unread = np.empty(0, np.int32), width, True
    while unread and len(items) < width:
        unread = False
        for kind in (TARGET, DOUBLET, THIRD, SINGLE, PAIR):
            if kind == TARGET and not known_first:
                continue
            reach = len(met) if kind == TARGET else depth
            more, _, _, rival = read_heads(evidence, lists[kind], reach, catalogue, picker, query, met, query)
            items, unread = np.concatenate((items, more)), unread or rival >= 0
        depth *= 4
    return items


@kernel
def _look_up(
    evidence: Evidence, lists: np.ndarray, item: int, count: float, own: float, given: np.ndarray, values: np.ndarray
) -> float:
    """Fill `values`, and return the item's score under fixed weights."""
    for d in range(3):
        hits = np.rint(value_of(evidence, lists[DOUBLET, d], item) * (given[0, d] + own)) - count
        values[_P, d] = hits / max(given[0, d], 1)
        values[_TRIPLET, d] = value_of(evidence, lists[THIRD, d], item) / max(given[1, d], 1)
        hits = np.rint(value_of(evidence, lists[SINGLE, 2 - d], item) * (given[2, d] + own)) - count
        values[_SINGLE, d] = hits / max(given[2, d], 1)
        pair = lists[PAIR, 2 - d]
        together = value_of(evidence, pair, item)
        start = evidence.starts[pair]
        values[_PAIR, d] = together / evidence.values[start + evidence.by_value[start]] if together else 0.0
    floor = 0.001 + (values[_SINGLE, 0] + values[_SINGLE, 1] + values[_SINGLE, 2]) / 60
    doublets = (values[_P, 0] + floor) * (values[_P, 1] + floor) * (values[_P, 2] + floor)
    co_views = (values[_PAIR, 0] + 0.01) * (values[_PAIR, 1] + 0.01) * (values[_PAIR, 2] + 0.01)
    return doublets ** (1 / 3) * co_views ** (1 / 30)


@kernel
def _describe(
    values: np.ndarray, given: np.ndarray, order: np.ndarray, features: np.ndarray, credits: np.ndarray
) -> None:
    features[_FEWEST] = np.inf
    trials = max(given[0, 0] + given[0, 1] + given[0, 2], 1.0)
    for rank in range(3):
        d = order[rank]
        for kind in range(4):
            features[3 * kind + rank] = values[kind, d]
        features[3 * _TRIALS + rank] = given[0, d]
        features[3 * _SESSIONS + rank] = given[1, d]
        features[_DOUBLETS] += values[_P, d]
        features[_POOLED] += values[_P, d] * given[0, d] / trials
        features[_TRIPLETS] += values[_TRIPLET, d]
        features[_SINGLES] += values[_SINGLE, d]
        features[_FEWEST] = min(features[_FEWEST], values[_PAIR, d])
        in_doublets = values[_P, (d + 1) % 3] + values[_P, (d + 2) % 3]
        credits[2 - d] = in_doublets + 0.05 * values[_SINGLE, d] + 0.001 * values[_PAIR, d]
