"""A float32 pass over all candidates that keeps, for each query, a shortlist sure to hold its true best k.

Candidates go by in chunks. Items that many of a chunk have are dense rows, added with vector instructions; the rest
are posting lists.
"""

import numpy as np

from langrec_spark.kernels.jit import kernel, prefetch
from langrec_spark.kernels.similarity import NOISE_BITS, UNITS
from langrec_spark.kernels.sparse import Sparse

TOO_MANY_TIES = -1
_STRIDE = 64  # Scores are compared with the threshold this many at a time.
_AHEAD = 4  # A short posting list costs little but the wait for it, so it is asked for this many items early.
_TINY = 1e-18  # The least weight, so that a positive sum means "shares an item".


@kernel
def screen(
    queries: Sparse, own: np.ndarray, floors: np.ndarray, chosen: np.ndarray, candidates: Sparse, offsets: np.ndarray,
    dense_row: np.ndarray, width: int, k: int, shortlists: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Fills `shortlists` (chosen, more than k) and returns their lengths, or TOO_MANY_TIES where one overflowed.

    `dense_row` (items,) numbers the dense items from 1 and is 0 for the rest. `width` is a multiple of 64, to 65536.
    """
    scores = np.empty(shortlists.shape, np.float32)
    lengths, thresholds = np.zeros(len(chosen), np.int64), np.empty(len(chosen), np.float32)
    dense = np.zeros((dense_row.max() + 1, width), np.float32)
    starts = np.zeros(len(dense_row) + 2, np.int64)
    sums, chunk_offsets = np.zeros(width, np.float32), np.zeros(width, np.float32)
    rows, weights = np.zeros(len(dense) + 4, np.int64), np.zeros(len(dense) + 4, np.float32)
    items, largest_offset = queries.columns, -offsets.min()
    for first in range(0, len(offsets), width):
        last = min(first + width, len(offsets))
        members, values = _index_chunk(candidates, first, last, dense_row, dense, starts)
        for candidate in range(first, last):
            chunk_offsets[candidate - first] = offsets[candidate]
        for index in range(len(chosen)):
            if lengths[index] == TOO_MANY_TIES:
                continue
            query, used = chosen[index], 0
            for at in range(queries.starts[query], queries.starts[query + 1]):
                item, weight = items[at], np.float32(max(queries.values[at] / UNITS, _TINY))
                prefetch(starts, np.int64(items[min(at + 2 * _AHEAD, len(items) - 1)]))
                ahead = starts[items[min(at + _AHEAD, len(items) - 1)]]
                for step in (0, 16):
                    prefetch(members, ahead + 2 * step)
                    prefetch(values, ahead + step)
                rows[used], weights[used] = dense_row[item], weight
                used += dense_row[item] > 0
                for entry in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                    sums[members[entry]] += weight * values[entry]
            _add_rows(sums, dense, rows, weights, used)
            if first <= own[query] < last:
                sums[own[query] - first] = 0
            error = (queries.starts[query + 1] - queries.starts[query] + 8) * 2.0**-22
            if not first:
                thresholds[index] = _surely_below(floors[query] * (2.0**NOISE_BITS / UNITS), error, largest_offset)
            lengths[index], thresholds[index] = _collect(
                sums, chunk_offsets, first, shortlists[index], scores[index], lengths[index], thresholds[index],
                k, error, largest_offset,
            )  # fmt: skip
            if last == len(offsets) and lengths[index] > k:
                lengths[index], _ = _thin(shortlists[index], scores[index], lengths[index], k, error, largest_offset)
    return lengths


@kernel
def _index_chunk(
    candidates: Sparse, first: int, last: int, dense_row: np.ndarray, dense: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Refills `dense` and `starts`, and returns the posting lists that `starts` points into."""
    dense[:], starts[:] = 0, 0
    for item in candidates.columns[candidates.starts[first] : candidates.starts[last]]:
        starts[item + 2] += dense_row[item] == 0
    for item in range(len(dense_row)):
        starts[item + 2] += starts[item + 1]
    members, values = np.empty(starts[-1], np.uint16), np.empty(starts[-1], np.float32)
    for candidate in range(first, last):
        for at in range(candidates.starts[candidate], candidates.starts[candidate + 1]):
            item, value = candidates.columns[at], max(candidates.values[at], _TINY)
            if dense_row[item]:
                dense[dense_row[item], candidate - first] = value
            else:
                members[starts[item + 1]], values[starts[item + 1]] = candidate - first, value
                starts[item + 1] += 1
    return members, values


def _add_rows_source(sums: np.ndarray, dense: np.ndarray, rows: np.ndarray, weights: np.ndarray, used: int) -> None:
    for at in range(used, used + 3):
        rows[at] = 0  # Row 0 is all zeros, and pads the last four.
    for at in range(0, used, 4):
        a, b, c, d = dense[rows[at]], dense[rows[at + 1]], dense[rows[at + 2]], dense[rows[at + 3]]
        wa, wb, wc, wd = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
        for candidate in range(len(sums)):
            sums[candidate] += wa * a[candidate] + wb * b[candidate] + wc * c[candidate] + wd * d[candidate]


_add_rows = kernel(_add_rows_source, fastmath=True)


@kernel
def _collect(
    sums: np.ndarray, offsets: np.ndarray, first: int, shortlist: np.ndarray, scores: np.ndarray, length: int,
    threshold: float, k: int, error: float, largest_offset: float,
) -> tuple[int, float]:  # fmt: skip
    """Moves the chunk's scores that reach the threshold to the shortlist, and clears `sums`."""
    for start in range(0, len(sums), _STRIDE):
        hits = 0
        for step in range(_STRIDE):
            at = np.uint64(start + step)
            hits |= (sums[at] + offsets[at] >= threshold) & (sums[at] > 0)
        if not hits:
            continue
        for step in range(_STRIDE):
            at = np.uint64(start + step)
            score = sums[at] + offsets[at]
            shortlist[np.uint64(length)], scores[np.uint64(length)] = first + start + step, score
            length += (score >= threshold) & (sums[at] > 0)
        if length + _STRIDE >= len(shortlist):
            length, threshold = _thin(shortlist, scores, length, k, error, largest_offset)
            if length + _STRIDE + k // 4 >= len(shortlist):
                length = TOO_MANY_TIES
                break
    sums[:] = 0
    return length, threshold


@kernel
def _thin(
    shortlist: np.ndarray, scores: np.ndarray, length: int, k: int, error: float, largest_offset: float
) -> tuple[int, float]:
    """Drops what is below a score that k others reach, by a safe margin. Returns that bar too."""
    low = high = scores[0]
    for at in range(length):
        low, high = min(low, scores[at]), max(high, scores[at])
    for _ in range(24):
        middle, reached = np.float32((low + high) / 2), 0
        for at in range(length):
            reached += scores[at] >= middle
        low, high = (middle, high) if reached >= k else (low, middle)
        if k <= reached <= k + k // 32:
            break
    threshold, kept = _surely_below(np.float64(low), error, largest_offset), 0
    for at in range(length):
        shortlist[np.uint64(kept)], scores[np.uint64(kept)] = shortlist[at], scores[at]
        kept += scores[at] >= threshold
    return kept, threshold


@kernel
def _surely_below(score: float, error: float, largest_offset: float) -> np.float32:
    """Lower than `score` by more than float32 can be wrong."""
    return np.float32(score - error * (abs(score) + 2 * largest_offset) - 1e-11)
