"""Exact neighbour sums in integers: by posting lists for any query, and pair by pair for a shortlist."""

import numpy as np

from langrec_spark.kernels.heap import drop_top, heapify, sink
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
    k = found.shape[1]
    totals = np.full(len(offsets), _UNTOUCHED, np.int64)
    touched = np.empty(len(offsets) + 1, np.uint32)
    keys, ids = np.empty(k), np.empty(k, np.int32)
    for query in chosen:
        count = 0
        for at in range(queries.starts[query], queries.starts[query + 1]):
            item, weight = queries.columns[at], queries.values[at]
            members = postings.columns[postings.starts[item] : postings.starts[item + 1]]
            values = postings.values[postings.starts[item] : postings.starts[item + 1]]
            for entry in range(len(members)):
                candidate = np.uint32(members[entry])
                total = totals[candidate]
                touched[np.uint64(count)] = candidate
                count += total < 0
                totals[candidate] = max(total, 0) + np.int64(weight * values[entry])
        size = 0
        for candidate in touched[:count]:
            # Both are negated, which puts the worst of the best k on top.
            key, id_ = -_rounded(totals[candidate], offsets[candidate]), np.int32(-np.int64(candidate))
            totals[candidate] = _UNTOUCHED
            if (size == k and (key > keys[0] or (key == keys[0] and id_ < ids[0]))) or candidate == own[query]:
                continue
            if size == k:
                sink(keys, ids, size, size - size, key, id_)
            else:
                keys[size], ids[size] = key, id_
                size += 1
                if size == k:
                    heapify(keys, ids, size)
        heapify(keys, ids, size)
        sizes[query] = size
        while size:
            found[query, size - 1], sums[query, size - 1] = -ids[0], -keys[0]
            size = drop_top(keys, ids, size)


@kernel
def settle(
    queries: Sparse, chosen: np.ndarray, shortlists: np.ndarray, lengths: np.ndarray, candidates: Sparse,
    offsets: np.ndarray, items: int, found: np.ndarray, sums: np.ndarray, sizes: np.ndarray,
) -> None:  # fmt: skip
    """As `search_postings`, but chosen[c] looks only at the candidates shortlists[c, :lengths[c]]."""
    weights = np.zeros(items)
    keys, ids = np.empty(shortlists.shape[1]), np.empty(shortlists.shape[1], np.int32)
    for index in range(len(chosen)):
        query, size = chosen[index], max(lengths[index], 0)
        for at in range(queries.starts[query], queries.starts[query + 1]):
            weights[queries.columns[at]] = queries.values[at]
        for place in range(size):
            candidate, total = shortlists[index, place], 0
            columns = candidates.columns[candidates.starts[candidate] : candidates.starts[candidate + 1]]
            values = candidates.values[candidates.starts[candidate] : candidates.starts[candidate + 1]]
            for entry in range(len(columns)):
                total += np.int64(weights[np.uint32(columns[entry])] * values[entry])
            keys[place], ids[place] = _rounded(total, offsets[candidate]), candidate
        for at in range(queries.starts[query], queries.starts[query + 1]):
            weights[queries.columns[at]] = 0
        heapify(keys, ids, size)
        sizes[query] = min(size, found.shape[1])
        for place in range(sizes[query]):
            found[query, place], sums[query, place] = ids[0], keys[0]
            size = drop_top(keys, ids, size)


@kernel
def _rounded(total: int, offset: float) -> float:
    return float((total + np.int64(offset * UNITS) + _HALF) >> NOISE_BITS)
