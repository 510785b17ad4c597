"""Exact neighbour sums in integers: by posting lists for any query, and pair by pair for a shortlist."""

import numpy as np

from langrec_spark.kernels.heap import drain, offer
from langrec_spark.kernels.jit import kernel, prefetch
from langrec_spark.kernels.similarity import NOISE_BITS, UNITS
from langrec_spark.kernels.sparse import Sparse

_HALF = 1 << (NOISE_BITS - 1)
_HIGHEST_BASE = 2**61  # A sum is below 2^62, so the two together fit.


@kernel
def inverted(rows: Sparse, width: int) -> Sparse:
    """The transpose, with a row for each of `width` columns. Its columns are positions in `rows`, ascending."""
    starts = np.zeros(width + 2, np.int64)
    for column in rows.columns:
        starts[column + 2] += 1
    for column in range(width):
        starts[column + 2] += starts[column + 1]
    members, values = np.empty(len(rows.columns), np.int32), np.empty(len(rows.columns))
    for row in range(len(rows.codes)):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            to = starts[rows.columns[at] + 1]
            members[to], values[to] = row, rows.values[at]
            starts[rows.columns[at] + 1] += 1
    codes = np.empty(width, np.int32)
    for column in range(width):
        codes[column] = column
    return Sparse(codes, starts[:-1], members, values)


@kernel
def search_postings(
    queries: Sparse, own: np.ndarray, floors: np.ndarray, chosen: np.ndarray, postings: Sparse, offsets: np.ndarray,
    found: np.ndarray, sums: np.ndarray, sizes: np.ndarray,
) -> None:  # fmt: skip
    """For each chosen query, fill its row of `found` (q, k) and `sums` (q, k), best first, and its entry of `sizes`.

    `own` (q,) is the query's own position among the candidates, or -1. Sums below `floors` (q,) may be left out.
    """
    _, starts, members, values = postings  # Reading a field inside a loop that calls costs a reference count.
    k, lowest_offset = found.shape[1], np.int64(offsets.min() * UNITS)
    # A query's sums start from a base above all earlier ones, so that nothing is cleared between queries.
    totals, base = np.zeros(len(offsets), np.int64), 1
    reached, sure_values = np.empty(len(offsets) + 1, np.uint32), _values_at_rank(postings, k + 1)
    for query in chosen:
        keys, ids, myself = sums[query], found[query], own[query]
        items = queries.columns[queries.starts[query] : queries.starts[query + 1]]
        weights = queries.values[queries.starts[query] : queries.starts[query + 1]]
        if base >= _HIGHEST_BASE:
            totals[:], base = 0, 1
        least = np.int64(max(floors[query], 0)) << NOISE_BITS  # No offset is positive, so a lower sum cannot make it.
        for at in range(len(items)):  # Nor can one below what k others reach on one item alone.
            prefetch(members, starts[items[at]])
            prefetch(values, starts[items[at]])
            least = max(least, np.int64(weights[at] * sure_values[items[at]]) + lowest_offset - 2 * _HALF)
        bar, count = base + least, np.uint64(0)
        for at in range(len(items)):
            weight = weights[at]
            for entry in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                member = np.uint32(members[entry])
                before = totals[member]
                totals[member] = after = max(before, base) + np.int64(weight * values[entry])
                if after >= bar and before < bar:
                    reached[count] = member
                    count += np.uint64(1)

        size, highest, worst = np.int64(0), bar, -np.inf
        for place in range(count):
            candidate = np.int64(reached[place])
            highest, key = max(highest, totals[candidate]), _rounded(totals[candidate] - base, offsets[candidate])
            if (key > worst or (key == worst and candidate < -ids[0])) and candidate != myself:
                size = offer(keys, ids, size, k, key, candidate)
                worst = -keys[0] if size == k else worst
        drain(keys, ids, size)
        sizes[query], base = size, highest + 1


@kernel
def _values_at_rank(rows: Sparse, rank: int) -> np.ndarray:
    """Each row's rank-th largest value, or 0 if it has too few."""
    found, keys, ids = np.zeros(len(rows.codes)), np.empty(rank), np.empty(rank, np.int32)
    for row in range(len(rows.codes)):
        values, size = rows.values[rows.starts[row] : rows.starts[row + 1]], np.int64(0)
        if len(values) >= rank:
            for value in values:
                if size < rank or value > -keys[0]:
                    size = offer(keys, ids, size, rank, value, size)
            found[row] = -keys[0]
    return found


@kernel
def settle(
    queries: Sparse, chosen: np.ndarray, shortlists: np.ndarray, lengths: np.ndarray, candidates: Sparse,
    offsets: np.ndarray, items: int, found: np.ndarray, sums: np.ndarray, sizes: np.ndarray,
) -> None:  # fmt: skip
    """As `search_postings`, but chosen[c] looks only at the candidates shortlists[c, :lengths[c]]."""
    weights = np.zeros(items)
    for index in range(len(chosen)):
        query, size = chosen[index], np.int64(0)
        keys, ids = sums[query], found[query]
        for at in range(queries.starts[query], queries.starts[query + 1]):
            weights[queries.columns[at]] = queries.values[at]
        for place in range(lengths[index]):
            candidate, total = np.int64(shortlists[index, place]), 0
            ahead = candidates.starts[shortlists[index, min(place + 1, lengths[index] - 1)]]
            for step in range(0, 64, 8):
                prefetch(candidates.columns, ahead + step)
                prefetch(candidates.values, ahead + step)
            for entry in range(np.uint64(candidates.starts[candidate]), np.uint64(candidates.starts[candidate + 1])):
                total += np.int64(weights[np.uint32(candidates.columns[entry])] * candidates.values[entry])
            size = offer(keys, ids, size, len(keys), _rounded(total, offsets[candidate]), candidate)
        for at in range(queries.starts[query], queries.starts[query + 1]):
            weights[queries.columns[at]] = 0
        drain(keys, ids, size)
        sizes[query] = size


@kernel
def _rounded(total: int, offset: float) -> float:
    return float((total + np.int64(offset * UNITS) + _HALF) >> NOISE_BITS)
