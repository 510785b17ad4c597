"""Shortlists and their features from the log: what the sessions that are most like a query went on to."""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.candidates import Shortlists
from langrec_spark.kernels.evidence import Queries, bar, take_best
from langrec_spark.kernels.heap import drop_top, heapify
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.packing import offsets
from langrec_spark.kernels.selection import Catalogue, Picker

NEIGHBOURS = 200  # Sessions read per query.
STEPPING_STONES = 8  # Best candidates whose own sessions are read too, in a second step.
_VIEWS_PER_STONE = 300
_RECENCY = 0.7  # The weight of a query item, relative to the one after it.
_BEFORE = 0.6  # The weight of a view that came before the query's item, relative to one after it.

# What is summed for each candidate over the neighbours. Those in threes are per slot of the query.
_WITH, _AFTER, _NEAR, _HOLDERS, _ALIKE, _GOES_ON, _SOON, _DOUBLET, _TRIPLET, _TWO_STEPS = 0, 3, *range(6, 14)
_SUMS = 14
FEATURES = (
    *(f"{name}_{slot}" for name in ("viewed_with", "viewed_after") for slot in (1, 2, 3)),
    *("nearness", "neighbours_with_it", "in_similar_sessions", "after_same_start", "soon_after_same_start"),
    *("after_doublet", "after_triplet", "two_steps"),
    *("relative_nearness", "relative_two_steps", "popularity", "lift", "two_step_lift", "neighbour_count"),
    *("item_sessions_1", "item_sessions_2", "item_sessions_3", "doublet_sessions", "triplet_sessions"),
    *("same_start_sessions", "query_length", "fixed_weights"),
)
_ROOT = 1 / np.sqrt(np.arange(20_002).clip(1))  # 1/√k, for any length or distance in a session.


class Sessions(NamedTuple):
    starts: np.ndarray  # int64
    items: np.ndarray  # int32, in time order
    item_starts: np.ndarray  # int64: the views of item i are item_starts[i]:item_starts[i + 1] in the next two
    holders: np.ndarray  # int32: sessions, in the order of their lots, so that any first few are a random sample
    positions: np.ndarray  # int16


def new_sessions(lots: np.ndarray, lengths: np.ndarray, items: np.ndarray, item_count: int) -> Sessions:
    starts, drawn = offsets(lengths), np.argsort(np.argsort(lots))
    order = np.argsort(items.astype(np.int64) << 32 | np.repeat(drawn.astype(np.int32), lengths))
    holders = np.repeat(np.arange(len(lots), dtype=np.int32), lengths)[order]
    positions = (order - starts[holders]).astype(np.int16)
    return Sessions(starts, items, offsets(np.bincount(items, minlength=item_count)), holders, positions)


class Scratch(NamedTuple):
    """Blank between queries, apart from `sums`, `found`, `sessions` and `where`."""

    in_query: np.ndarray  # bool per item
    place: np.ndarray  # int32 per item: its row in `sums`, or -1
    found: np.ndarray  # int32: the item of each row in `sums`
    sums: np.ndarray  # float32
    row: np.ndarray  # int32 per session: its place in `sessions`, or -1
    sessions: np.ndarray  # int32: those that share an item with the query
    where: np.ndarray  # int32 (sessions, 3): the position of each slot's item, or -1


def new_scratch(log: Sessions, sample: int) -> Scratch:
    items = len(log.item_starts) - 1
    rows = min(items, len(log.items), NEIGHBOURS * len(_ROOT))  # Only those that are used take memory.
    return Scratch(
        np.zeros(items, bool),
        np.full(items, -1, np.int32),
        np.empty(rows, np.int32),
        np.empty((rows, _SUMS), np.float32),
        np.full(len(log.starts), -1, np.int32),
        np.empty(3 * sample, np.int32),
        np.empty((3 * sample, 3), np.int32),
    )


@kernel
def shortlist(
    log: Sessions,
    slots: np.ndarray,
    queries: Queries,
    own: np.ndarray,
    stones: int,
    catalogue: Catalogue,
    picker: Picker,
    scratch: Scratch,
    out: Shortlists,
) -> None:
    """`own[query]` is the session that a training query was cut from, which then counts for nothing; else -1."""
    in_query, place, found, sums = scratch.in_query, scratch.place, scratch.found, scratch.sums
    weights, counts, totals = np.empty(3), np.empty(3), np.empty(_SUMS)
    for row in range(len(out.items)):
        query = out.first + row
        history, source = queries.items[queries.starts[query] : queries.starts[query + 1]], own[query]
        for item in history:
            if item >= 0:
                in_query[item] = True
        for slot in range(3):
            counts[slot] = catalogue.count[slots[query, slot]] - (source >= 0) if slots[query, slot] >= 0 else 0.0
            weights[slot] = _RECENCY ** (2 - slot) / np.sqrt(counts[slot] + 3)
        chosen = _neighbours(log, slots[query], len(history), weights, source, scratch)
        size = _add_neighbours(log, chosen, len(history), weights, scratch, totals)
        size = _add_second_step(log, stones, source, size, scratch)

        nearest = furthest = surest = 1e-9
        for k in range(size):
            if not in_query[found[k]]:
                nearest, furthest = max(nearest, sums[k, _NEAR]), max(furthest, sums[k, _TWO_STEPS])
                surest = max(surest, sums[k, _GOES_ON])
        priors = np.empty(size)
        for k in range(size):
            prior = sums[k, _NEAR] / nearest + 0.3 * sums[k, _TWO_STEPS] / furthest + 0.2 * sums[k, _GOES_ON] / surest
            priors[k] = min(max(prior, 1e-6), 2.0)  # Only the query's own items reach these bounds.
        bar(queries, picker, query)
        best = take_best(catalogue, picker, query, found[:size], priors, out.items.shape[1], 0.0, np.int64(-1))
        features, credits = out.features[row], out.credits[row]
        for rank, k in enumerate(best):
            out.items[row, rank], popularity = found[k], catalogue.count[found[k]]
            if source >= 0:
                for view in range(log.starts[source], log.starts[source + 1]):
                    popularity -= log.items[view] == found[k]
            for feature in range(_SUMS):
                features[rank, feature] = sums[k, feature] / totals[feature]
            rest = (
                *(sums[k, _NEAR] / nearest, sums[k, _TWO_STEPS] / furthest, popularity),
                *(sums[k, _HOLDERS] / (popularity + 3), sums[k, _TWO_STEPS] / (popularity + 3)),
                *(np.float64(sums[k, _HOLDERS]), counts[0], counts[1], counts[2], totals[_DOUBLET], totals[_TRIPLET]),
                *(totals[_GOES_ON], np.float64(len(history)), priors[k]),
            )
            for feature in range(len(rest)):
                features[rank, _SUMS + feature] = rest[feature]
            for slot in range(3):
                credits[rank, slot] = weights[slot] * (sums[k, _WITH + slot] + sums[k, _AFTER + slot])
        for k in range(size):
            place[found[k]] = -1
        for item in history:
            in_query[max(item, 0)] = False


@kernel
def _neighbours(
    log: Sessions, slots: np.ndarray, length: int, weights: np.ndarray, source: int, scratch: Scratch
) -> np.ndarray:
    """Places in `scratch.sessions` of the short sessions that share the most, and got there in as few views."""
    rows, sessions, where, starts, size = scratch.row, scratch.sessions, scratch.where, log.starts, 0
    for slot in range(3):
        if slots[slot] < 0:
            continue
        first = log.item_starts[slots[slot]]
        for view in range(first, min(log.item_starts[slots[slot] + 1], first + len(sessions) // 3)):
            session = np.uint32(log.holders[view])
            if session != source:
                if rows[session] < 0:
                    rows[session], sessions[size] = size, session
                    where[size, 0] = where[size, 1] = where[size, 2] = -1
                    size += 1
                where[rows[session], slot] = log.positions[view]
    places, keys = np.empty(size, np.int32), np.empty(size)
    for at in range(size):
        places[at], rows[sessions[at]] = at, -1
    if size <= NEIGHBOURS:
        return places
    for at in range(size):
        weight, shared, last = 0.0, 0, -1
        for slot in range(3):
            has = where[at, slot] >= 0
            weight, shared, last = weight + has * weights[slot], shared + has, max(last, where[at, slot])
        detour = min(abs(last + 1 - shared - max(length - 3, 0)), len(_ROOT) - 2)
        keys[at] = weight * weight * _ROOT[1 + detour] * _ROOT[starts[sessions[at] + 1] - starts[sessions[at]]]
    heapify(keys, places, size)
    best = np.empty(NEIGHBOURS, np.int32)
    for rank in range(NEIGHBOURS):
        best[rank], size = places[0], drop_top(keys, places, size)
    return best


@kernel
def _add_neighbours(
    log: Sessions, chosen: np.ndarray, length: int, weights: np.ndarray, scratch: Scratch, totals: np.ndarray
) -> int:
    """Sum the neighbours' views, and put in `totals` what each sum is a share of. Returns the number of candidates."""
    in_query, place, found, sums, where = scratch.in_query, scratch.place, scratch.found, scratch.sums, scratch.where
    items, size = log.items, 0
    totals[:] = 2.0  # As if two more sessions had gone nowhere, so that little evidence gives a low share.
    totals[_NEAR], totals[_ALIKE], totals[_GOES_ON], totals[_TWO_STEPS] = 1e-9, 0.5, 0.2, 1.0
    for at in chosen:
        start = log.starts[scratch.sessions[at]]
        views, overlap = log.starts[scratch.sessions[at] + 1] - start, 0
        for view in range(start, start + views):
            overlap += in_query[np.uint32(items[np.uint64(view)])]
        if overlap == views:  # It has nothing to add, and may well be the query itself.
            continue
        last = max(where[at, 0], where[at, 1], where[at, 2])
        shared = (where[at, 0] >= 0) + (where[at, 1] >= 0) + (where[at, 2] >= 0)
        alike, same_start = overlap**2 / views, (overlap**2 / (length * max(overlap, last + 1))) ** 2
        totals[_HOLDERS] += 1
        totals[_ALIKE] += alike
        totals[_GOES_ON] += same_start
        totals[_DOUBLET] += shared >= 2
        totals[_TRIPLET] += shared == 3
        for position in range(views):
            item = np.uint32(items[np.uint64(start + position)])
            if place[item] < 0:
                place[item], found[size] = size, item
                for column in range(_SUMS):
                    sums[size, column] = 0
                size += 1
            k = np.uint32(place[item])
            sums[k, _HOLDERS] += 1
            sums[k, _ALIKE] += alike
            if position > last:
                sums[k, _GOES_ON] += same_start
                sums[k, _SOON] += same_start * _ROOT[np.uint64(position - last)]
                sums[k, _DOUBLET] += shared >= 2
                sums[k, _TRIPLET] += shared == 3
        for slot in range(3):
            anchor, share = where[at, slot], _ROOT[views]
            if anchor < 0:
                continue
            totals[_WITH + slot] += 1
            weight = weights[slot] * np.sqrt(share)
            for position in range(views):
                k = np.uint32(place[np.uint32(items[np.uint64(start + position)])])
                near = _ROOT[np.uint64(abs(position - anchor))]
                sums[k, _WITH + slot] += share
                if position > anchor:
                    sums[k, _AFTER + slot] += near
                    sums[k, _NEAR] += weight * near
                elif position < anchor:
                    sums[k, _NEAR] += _BEFORE * weight * near
    for slot in range(3):
        totals[_AFTER + slot] = totals[_WITH + slot]
    totals[_SOON] = totals[_GOES_ON]
    for k in range(size):
        totals[_NEAR] += 0.0 if in_query[found[k]] else sums[k, _NEAR]
    return size


@kernel
def _add_second_step(log: Sessions, stones: int, source: int, size: int, scratch: Scratch) -> int:
    """Add what is viewed with the nearest candidates, which helps where the query's items have few sessions."""
    in_query, place, found, sums = scratch.in_query, scratch.place, scratch.found, scratch.sums
    starts, items, holders = log.starts, log.items, log.holders
    keys, ids, left, total = np.empty(size), np.empty(size, np.int32), 0, 0.0
    for k in range(size):
        if not in_query[found[k]]:
            keys[left], ids[left], total = sums[k, _NEAR], found[k], total + sums[k, _NEAR]
            left += 1
    heapify(keys, ids, left)
    for _ in range(min(stones, left)):
        stone, weight = ids[0], keys[0] / total
        left = drop_top(keys, ids, left)
        first = end = log.item_starts[stone]
        read = views = 0
        while end < log.item_starts[stone + 1] and views < _VIEWS_PER_STONE:
            if holders[end] != source:
                read, views = read + 1, views + starts[holders[end] + 1] - starts[holders[end]]
            end += 1
        for at in range(first, end):
            session = holders[at]
            share = weight / (read + 2) * _ROOT[starts[session + 1] - starts[session]]
            for view in range(starts[session], starts[session + (session != source)]):
                item = np.uint32(items[np.uint64(view)])
                if item == stone:
                    continue
                if place[item] < 0:
                    place[item], found[size] = size, item
                    for column in range(_SUMS):
                        sums[size, column] = 0
                    size += 1
                sums[np.uint32(place[item]), _TWO_STEPS] += share
    return size
