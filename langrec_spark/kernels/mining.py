"""Exact pair, triplet and target counts by projection: only what is frequent is ever extended.

A set of items is reached once, from its rarest item. An occurrence of a set in a session is `at`, where its most
frequent item stands in `Log.by_rank`, and `left`, the number of views that come after all of its items.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.packing import offsets

_LANES = 128  # Likely targets of a pair that are counted side by side, in vector registers.
_ABSENT = 32_767
_MAX_LANE_ROWS = 400_000  # 100 MB


class Log(NamedTuple):
    """Sessions end to end, twice over."""

    by_time: np.ndarray  # int32 per view
    by_rank: np.ndarray  # int32 per view: each session from its rarest item to its most frequent
    left: np.ndarray  # int16 per view of by_rank: how many views of the session are later
    end: np.ndarray  # int32 per view: where its session ends
    first_starts: np.ndarray  # int64: the views of the f-th first item are firsts[first_starts[f]:first_starts[f + 1]]
    firsts: np.ndarray  # int32: places in by_rank, for the items that this task starts from
    item_count: int


class Bundle(NamedTuple):
    """Some of the sessions that a task needs."""

    lengths: np.ndarray  # int32 per session
    by_time: np.ndarray
    left: np.ndarray
    owned: np.ndarray  # bool per view of by_rank: whether the task starts from it


BUNDLE_TYPES = (np.int32, np.int32, np.int16, np.bool_)


def dealt(lengths: np.ndarray, items: np.ndarray, ranks: np.ndarray, tasks: int) -> Iterator[tuple[int, Bundle]]:
    """Each task's sessions. Per view, `ranks` has the item's rank from rare to frequent, which decides its task."""
    starts, session = offsets(lengths), np.repeat(np.arange(len(lengths)), lengths)
    order = np.argsort(session << 32 | ranks)
    left, task = (starts[1:][session] - 1 - order).astype(np.int16), ranks[order] % tasks
    task[starts[1:] - 1] = -1  # A session's most frequent item starts nothing, so one in every session costs nothing.
    wanted = np.unique(task.astype(np.int64) << 32 | session)
    for part in np.split(wanted, np.flatnonzero(np.diff(wanted >> 32)) + 1):
        number, chosen = int(part[0] >> 32), part & 0xFFFFFFFF
        if number >= 0:
            own = offsets(lengths[chosen])
            views = np.repeat(starts[chosen] - own[:-1], lengths[chosen]) + np.arange(own[-1])
            yield number, Bundle(lengths[chosen], items[views], left[views], task[views] == number)


def new_log(bundle: Bundle) -> Log:
    end = np.repeat(np.cumsum(bundle.lengths, dtype=np.int32), bundle.lengths)
    by_rank, firsts = bundle.by_time[end - 1 - bundle.left], np.flatnonzero(bundle.owned).astype(np.int32)
    items = by_rank[firsts]
    keys = -np.bincount(items)[items] << 32 | items  # Frequent items first: they raise the histogram's floor soonest.
    order = np.argsort(keys, kind="stable")
    first_starts = np.append(np.flatnonzero(np.diff(items[order], prepend=-1)), len(order))
    return Log(bundle.by_time, by_rank, bundle.left, end, first_starts, firsts[order], int(by_rank.max()) + 1)


@kernel
def support_histogram(log: Log, floor: int, limit: int) -> tuple[np.ndarray, int]:
    """How many triplets have each support, and the floor from which that is complete.

    The floor rises whenever more than `limit` triplets reach it, so a hopeless support is given up early.
    """
    tally, touched = np.zeros(log.item_count, np.int32), np.empty(log.item_count, np.int32)
    histogram, total = np.zeros(len(log.firsts) + 2, np.int64), 0
    for first in range(len(log.first_starts) - 1):
        at = log.firsts[log.first_starts[first] : log.first_starts[first + 1]]
        if len(at) < floor:
            continue
        found = _count_partners(log, at, tally, touched)
        starts, pair_at, _, _ = _project(log, at, log.left[at], floor, tally, touched[:found])
        for pair in range(len(starts) - 1):
            if starts[pair + 1] - starts[pair] < floor:
                continue
            for third in touched[: _count_partners(log, pair_at[starts[pair] : starts[pair + 1]], tally, touched)]:
                if tally[third] >= floor:
                    histogram[tally[third]] += 1
                    total += 1
                tally[third] = 0
            while total > limit:
                total -= histogram[floor]
                floor += 1
    return histogram, floor


@kernel
def mine(log: Log, support: int, keep: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of (a, b, count), (a, b, c, count) and (a, b, c, target, count), with a < b < c and `keep` targets each."""
    tally, touched = np.zeros(log.item_count, np.int32), np.empty(log.item_count, np.int32)
    pairs, triplets, targets = np.empty((0, 3), np.int32), np.empty((0, 4), np.int32), np.empty((0, 5), np.int32)
    pair_rows = triplet_rows = target_rows = np.int64(0)
    best, lane_items = np.empty((keep, 2), np.int32), np.empty((_LANES + 1, 2), np.int32)
    for first in range(len(log.first_starts) - 1):
        at = log.firsts[log.first_starts[first] : log.first_starts[first + 1]]
        one = log.by_rank[at[0]]
        found = _count_partners(log, at, tally, touched)
        pairs = _with_room(pairs, pair_rows + found)
        for two in touched[:found]:
            pairs[pair_rows, 0], pairs[pair_rows, 1], pairs[pair_rows, 2] = min(one, two), max(one, two), tally[two]
            pair_rows += 1
        pair_starts, all_at, all_left, _ = _project(log, at, log.left[at], support, tally, touched[:found])
        for pair in range(len(pair_starts) - 1):
            pair_at = all_at[pair_starts[pair] : pair_starts[pair + 1]]
            pair_left = all_left[pair_starts[pair] : pair_starts[pair + 1]]
            two = log.by_rank[pair_at[0]]
            found = _count_partners(log, pair_at, tally, touched)
            starts, third_at, left, rows = _project(log, pair_at, pair_left, support, tally, touched[:found])
            triplets = _with_room(triplets, triplet_rows + len(starts))
            targets = _with_room(targets, target_rows + len(starts) * keep)
            use_lanes = len(left) >= 3 * len(pair_at) and 32 <= len(pair_at) <= _MAX_LANE_ROWS
            lanes = np.empty((len(pair_at) if use_lanes else 0, _LANES), np.int16)
            if use_lanes:
                _fill_lanes(log, pair_at, pair_left, tally, touched, lane_items, lanes)
            for third in range(len(starts) - 1):
                low, high = starts[third], starts[third + 1]
                if not (use_lanes and _best_in_lanes(lanes, lane_items, rows[low:high], left[low:high], best)):
                    _best_followers(log, third_at[low:high], left[low:high], tally, touched, best)
                three = log.by_rank[third_at[low]]
                a, c = min(one, two, three), max(one, two, three)
                row = triplets[triplet_rows]
                row[0], row[1], row[2], row[3] = a, one + two + three - a - c, c, high - low
                triplet_rows += 1
                for place in range(keep):
                    if best[place, 1] > 0:
                        out = targets[target_rows]
                        out[0], out[1], out[2], out[3], out[4] = a, row[1], c, best[place, 0], best[place, 1]
                        target_rows += 1
    return pairs[:pair_rows], triplets[:triplet_rows], targets[:target_rows]


@kernel
def _count_partners(log: Log, at: np.ndarray, tally: np.ndarray, touched: np.ndarray) -> int:
    """Tally the more frequent items that share a session with these occurrences. Returns how many are `touched`."""
    by_rank, end, found = log.by_rank, log.end, 0
    for place in at:
        for view in range(np.uint64(place + 1), np.uint64(end[place])):  # Unsigned indices skip numba's wraparound.
            item = np.uint32(by_rank[view])
            if tally[item] == 0:
                touched[found] = item
                found += 1
            tally[item] += 1
    return found


@kernel
def _project(
    log: Log, at: np.ndarray, left: np.ndarray, support: int, tally: np.ndarray, partners: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The occurrences of the set plus each frequent partner: starts, at, left, and the row of the one extended.

    Clears the tally.
    """
    starts, frequent = np.zeros(len(partners) + 1, np.int64), 0
    for item in partners:  # The tally becomes each frequent partner's next free place, counted from 1.
        count, tally[item] = tally[item], 0
        if count >= support:
            tally[item], starts[frequent + 1] = starts[frequent] + 1, starts[frequent] + count
            frequent += 1
    size, by_rank, later = starts[frequent], log.by_rank, log.left
    new_at, new_left, rows = np.empty(size, np.int32), np.empty(size, np.int16), np.empty(size, np.int32)
    for row in range(len(at) if frequent else 0):
        so_far = left[row]
        for view in range(np.uint64(at[row] + 1), np.uint64(log.end[at[row]])):
            item = np.uint32(by_rank[view])
            if tally[item]:
                place = np.uint32(tally[item] - 1)
                new_at[place], new_left[place], rows[place] = view, min(so_far, later[view]), row
                tally[item] += 1
    for item in partners:
        tally[item] = 0
    return starts[: frequent + 1], new_at, new_left, rows


@kernel
def _best_followers(
    log: Log, at: np.ndarray, left: np.ndarray, tally: np.ndarray, touched: np.ndarray, best: np.ndarray
) -> None:
    """Fill `best` with the (item, count) that most often follow these occurrences; unused places count 0."""
    by_time, found = log.by_time, 0
    for row in range(len(at)):
        end = log.end[at[row]]
        for view in range(np.uint64(end - left[row]), np.uint64(end)):
            item = np.uint32(by_time[view])
            if tally[item] == 0:
                touched[found] = item
                found += 1
            tally[item] += 1
    best[:] = 0
    for follower in touched[:found]:
        if tally[follower] >= best[-1, 1]:
            _offer(best, follower, tally[follower])
        tally[follower] = 0


@kernel
def _fill_lanes(
    log: Log,
    at: np.ndarray,
    left: np.ndarray,
    tally: np.ndarray,
    touched: np.ndarray,
    lane_items: np.ndarray,
    lanes: np.ndarray,
) -> None:
    """Give a lane to each of the pair's best followers: lanes[row, lane] is how many views come after it."""
    _best_followers(log, at, left, tally, touched, lane_items)
    for lane in range(_LANES):
        if lane_items[lane, 1]:
            tally[lane_items[lane, 0]] = lane + 1
    by_time = log.by_time
    for row in range(len(at)):
        last, own = log.end[at[row]] - 1, lanes[row]
        for lane in range(_LANES):
            own[lane] = _ABSENT
        for later in range(left[row]):
            taken = tally[np.uint32(by_time[np.uint32(last - later)])]
            if taken:
                own[np.uint32(taken - 1)] = later
    for lane in range(_LANES):
        tally[lane_items[lane, 0]] = 0


@kernel
def _best_in_lanes(
    lanes: np.ndarray, lane_items: np.ndarray, rows: np.ndarray, left: np.ndarray, best: np.ndarray
) -> bool:
    """As `_best_followers`, among the lanes. False if an item without a lane could still belong in `best`."""
    counts, part = np.zeros(_LANES, np.int32), np.zeros(_LANES, np.int16)
    for start in range(0, len(rows), _ABSENT):  # So many fit in 16 bits.
        for index in range(np.uint64(start), np.uint64(min(start + _ABSENT, len(rows)))):
            row, cut = np.uint32(rows[index]), left[index]
            for lane in range(_LANES):
                part[lane] += lanes[row, lane] < cut
        for lane in range(_LANES):
            counts[lane] += part[lane]
            part[lane] = 0
    best[:] = 0
    for lane in range(_LANES):
        if counts[lane] and counts[lane] >= best[-1, 1]:
            _offer(best, lane_items[lane, 0], counts[lane])
    # Nothing follows a triplet more often than it follows the pair.
    return lane_items[_LANES, 1] < max(best[-1, 1], 1)


@kernel
def _offer(best: np.ndarray, item: int, count: int) -> None:
    """Insert into rows of (item, count) that go by falling count, then by item."""
    place = len(best)
    while place and (count > best[place - 1, 1] or (count == best[place - 1, 1] and item < best[place - 1, 0])):
        place -= 1
        if place + 1 < len(best):
            best[place + 1, 0], best[place + 1, 1] = best[place, 0], best[place, 1]
    if place < len(best):
        best[place, 0], best[place, 1] = item, count


@kernel
def _with_room(table: np.ndarray, rows: int) -> np.ndarray:
    if rows <= len(table):
        return table
    larger = np.empty((rows + rows // 2, table.shape[1]), np.int32)
    for row in range(len(table)):
        for column in range(table.shape[1]):
            larger[row, column] = table[row, column]
    return larger
