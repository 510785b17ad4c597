"""The five tiers of Kreiner and Abraham's §4, then popularity."""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.evidence import (
    ALONE,
    COEFFICIENT,
    DOUBLET,
    PAIR,
    SINGLE,
    Evidence,
    Queries,
    bar,
    take_best,
    value_of,
)
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.selection import Catalogue, Picker, fill_from_popularity, is_open

SOURCES = ("triplet", "learned", "three_doublets", "two_doublets", "one_doublet", "singles", "pairs", "popularity")
TRIPLET, LEARNED, THREE_DOUBLETS, _, ONE_DOUBLET, SINGLES, PAIRS, POPULARITY = range(len(SOURCES))
SUM, PRODUCT, ENTROPY, NO_DOUBLETS = range(4)


class Lists(NamedTuple):
    """One row per query, one column per place."""

    items: np.ndarray  # int32; -1 past the end of a list
    scores: np.ndarray  # float64
    sources: np.ndarray  # int8: index in SOURCES
    terms: np.ndarray  # float64, three per place: what each of the query's doublets or items gave


def new_lists(queries: int, n: int) -> Lists:
    shape = (queries, n)
    return Lists(
        np.full(shape, -1, np.int32), np.zeros(shape), np.full(shape, POPULARITY, np.int8), np.zeros((*shape, 3))
    )


@kernel
def fill_by_tiers(
    evidence: Evidence, which: np.ndarray, queries: Queries, form: int, catalogue: Catalogue, picker: Picker, out: Lists
) -> None:
    """`which[query, kind, slot]` names a list of `evidence`; `form` is F."""
    n = out.items.shape[1]
    met, visit = np.full(len(catalogue.allowed), -1, np.int64), np.int64(0)
    for query in range(len(which)):
        bar(queries, picker, query)
        filled = np.int64(0)
        for kind in (DOUBLET, SINGLE, PAIR):
            lists = which[query, kind]
            # The list of a popular item is long, and its head nearly always decides (Fagin's threshold algorithm).
            depth, unread = len(met) if kind == DOUBLET else 4 * n, kind != DOUBLET or form != NO_DOUBLETS
            while unread and filled < n:
                visit += 1
                items, terms, bound, rival = read_heads(evidence, lists, depth, catalogue, picker, query, met, visit)
                depth, unread = 4 * depth, rival >= 0
                scores, tiers = _scored(evidence, which[query, COEFFICIENT], kind, form, terms)
                for tier in range(THREE_DOUBLETS, POPULARITY):
                    members = _places_of(tiers, tier)
                    if len(members) == 0 or filled == n:
                        continue
                    best = take_best(
                        catalogue, picker, query, items[members], scores[members], n - filled, bound, rival
                    )
                    for place in members[best]:
                        out.items[query, filled], out.scores[query, filled] = items[place], scores[place]
                        out.sources[query, filled] = tier
                        for slot in range(3):
                            out.terms[query, filled, slot] = terms[place, slot]
                        filled += 1
        fill_from_popularity(catalogue, picker, query, out.items[query], out.scores[query], filled)


@kernel
def read_heads(
    evidence: Evidence,
    lists: np.ndarray,
    depth: int,
    catalogue: Catalogue,
    picker: Picker,
    query: int,
    met: np.ndarray,
    visit: int,
) -> tuple[np.ndarray, np.ndarray, float, int]:
    """The open items among the `depth` best of three lists, with their three values.

    Also the highest sum that an unread item can have, and the lowest id it then has: -inf and -1 if all was read.
    """
    starts, size = evidence.starts, 0
    for which in lists:
        size += min(depth, starts[which + 1] - starts[which])
    items, values, count = np.empty(size, np.int32), np.empty((size, 3)), 0
    bound, rival = 0.0, np.int64(-1)
    for which in lists:
        start, end = starts[which], starts[which + 1]
        for place in evidence.by_value[start : min(start + depth, end)]:
            item = evidence.targets[start + place]
            if met[item] != visit and is_open(catalogue, picker, query, item):
                met[item], items[count] = visit, item
                for slot in range(3):
                    values[count, slot] = value_of(evidence, lists[slot], item)
                count += 1
        if start + depth < end:
            first_unread = start + evidence.by_value[start + depth]
            bound += evidence.values[first_unread]
            rival = max(rival, evidence.targets[first_unread])
    return items[:count], values[:count], bound if rival >= 0 else -np.inf, rival


@kernel
def _scored(
    evidence: Evidence, coefficients: np.ndarray, kind: int, form: int, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's score and tier. The values in `terms` become the terms of F (Eq. 5, 6 and 9)."""
    if kind != DOUBLET:
        form = SUM
    scores = np.full(len(terms), 1.0 if form == PRODUCT else 0.0)
    tiers = np.full(len(terms), PAIRS if kind == PAIR else SINGLES, np.int8)
    for slot in range(3):
        weight = value_of(evidence, coefficients[slot], ALONE) if kind == DOUBLET else 0.0
        for place in range(len(terms)):
            p = terms[place, slot]
            if p > 0:
                term = -p * np.log(p) if form == ENTROPY else p * weight if weight else p
                terms[place, slot] = term
                scores[place] = scores[place] * term if form == PRODUCT else scores[place] + term
                tiers[place] -= kind == DOUBLET  # Each doublet that has it lifts it one tier above the singles.
    return scores, tiers


@kernel
def _places_of(values: np.ndarray, wanted: int) -> np.ndarray:
    places, count = np.empty(len(values), np.int32), 0
    for place in range(len(values)):
        if values[place] == wanted:
            places[count] = place
            count += 1
    return places[:count]
