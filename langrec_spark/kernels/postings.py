"""Exact neighbour sums in integers: by posting lists for any query, and pair by pair for a shortlist."""

import numpy as np

from langrec_spark.kernels.heap import drain, offer
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.similarity import NOISE_BITS, UNITS
from langrec_spark.kernels.sparse import Sparse

_HALF = 1 << (NOISE_BITS - 1)
_UNTOUCHED = -1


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
    queries: Sparse, own: np.ndarray, chosen: np.ndarray, postings: Sparse, offsets: np.ndarray,
    found: np.ndarray, sums: np.ndarray, sizes: np.ndarray,
) -> None:  # fmt: skip
    """For each chosen query, fill its row of `found` (q, k) and `sums` (q, k), best first, and its entry of `sizes`.

    `own` (q,) is the query's own position among the candidates, or -1.
    """
    _, starts, members, values = postings  # Reading a field inside a loop that calls costs a reference count.
    k, one, six = found.shape[1], np.uint64(1), np.uint64(6)
    # Most candidates share a single item and need no sum. Two bits each tell them apart, and stay in cache.
    once, twice = np.zeros(len(offsets) // 64 + 1, np.uint64), np.zeros(len(offsets) // 64 + 1, np.uint64)
    totals, summed = np.full(len(offsets), _UNTOUCHED, np.int64), np.empty(len(offsets) + 1, np.uint32)
    repeated = np.empty(len(offsets) + 1, np.uint32)
    for query in chosen:
        keys, ids, myself = sums[query], found[query], own[query]
        items = queries.columns[queries.starts[query] : queries.starts[query + 1]]
        weights = queries.values[queries.starts[query] : queries.starts[query + 1]]
        for item in items:
            for entry in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                word, place = np.uint64(members[entry]) >> six, np.uint64(members[entry] & 63)
                twice[word] |= once[word] & (one << place)
                once[word] |= one << place
        count = 0
        for at in range(len(items)):
            hits = np.uint64(0)  # Gathered without a branch, so that the cache misses below overlap.
            for entry in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                word, place = np.uint64(members[entry]) >> six, np.uint64(members[entry] & 63)
                repeated[hits], once[word] = entry, 0
                hits += twice[word] >> place & one
            for hit in range(hits):
                member = np.uint32(members[repeated[hit]])
                summed[np.uint64(count)] = member
                count += totals[member] < 0
                totals[member] = max(totals[member], 0) + np.int64(weights[at] * values[repeated[hit]])

        size, bar = np.int64(0), -np.inf  # No offset is positive, so a sum below the bar cannot make it.
        for index in range(count):
            candidate = np.int64(summed[index])
            total, totals[candidate] = totals[candidate], _UNTOUCHED
            if total >= bar and candidate != myself:
                size = offer(keys, ids, size, k, _rounded(total, offsets[candidate]), candidate)
                bar = (-keys[0] - 1) * 2.0**NOISE_BITS if size == k else bar
        for at in range(len(items)):
            weight, least = weights[at], bar
            for entry in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                if weight * values[entry] < least:
                    continue
                candidate = np.int64(members[entry])
                if candidate != myself and not twice[candidate >> 6] >> np.uint64(candidate & 63) & one:
                    key = _rounded(np.int64(weight * values[entry]), offsets[candidate])
                    size = offer(keys, ids, size, k, key, candidate)
                    if size == k:
                        bar = (-keys[0] - 1) * 2.0**NOISE_BITS
                        least = max(least, bar)
                        if key <= -keys[0] and candidate >= -ids[0] and not offsets[candidate]:
                            least = np.nextafter(weight * values[entry], np.inf)  # Later ties have higher ids.
        for index in range(count):
            twice[summed[index] >> 6] = 0
        drain(keys, ids, size)
        sizes[query] = size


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
