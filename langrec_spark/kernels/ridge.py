"""Each item's ridge regression on its similar items: w = (G[N, N] + ridge · 1)⁻¹ G[N, i], with G = XᵀX."""

import numpy as np

from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.postings import inverted
from langrec_spark.kernels.sparse import Sparse, rows_for, spread

_GRAM_CELLS = 40_000_000  # float32


def ridge_weights(links: Sparse, raters: Sparse, ridge: float) -> Sparse:
    """`links` holds each target's similar items, and `raters` a row for each target and each of those.

    Returns the weights in the shape of `links`, with each row in column order.
    """
    order = np.lexsort((links.columns, spread(links, links.codes)))
    weights = Sparse(links.codes, links.starts, links.columns[order], np.empty(len(order)))
    sizes = np.diff(links.starts) + 1
    batch = np.cumsum(sizes * (sizes + 1) // 2) // _GRAM_CELLS
    for number in np.unique(batch):
        own = np.flatnonzero(batch == number)
        targets = rows_for(weights, links.codes[own])
        # A target joins its own list, in last place, so that G[N, i] is the last row of its triangle.
        members = np.insert(targets.columns, targets.starts[1:], targets.codes)
        needed, local = np.unique(members, return_inverse=True)
        starts = targets.starts + np.arange(len(own) + 1)
        lists = Sparse(targets.codes, starts, local.astype(np.int32), np.arange(len(local), dtype=np.float64))
        by_item = rows_for(raters, needed)
        by_user = inverted(by_item, int(by_item.columns.max(initial=0)) + 1)
        grams = _triangles(lists, inverted(lists, len(needed)), by_item, by_user)
        _solve(lists.starts, grams, ridge, weights.values[links.starts[own[0]] : links.starts[own[-1] + 1]])
    return weights


@kernel
def _triangles(lists: Sparse, listed_in: Sparse, by_item: Sparse, by_user: Sparse) -> np.ndarray:
    """For each list, the lower triangle of G over its members. A row of G is worked out once for all the lists."""
    firsts = np.zeros(len(lists.starts), np.int64)
    for target in range(len(lists.codes)):
        size = lists.starts[target + 1] - lists.starts[target]
        firsts[target + 1] = firsts[target] + size * (size + 1) // 2
    grams, row = np.empty(firsts[-1], np.float32), np.zeros(len(by_item.codes))
    for item in range(len(by_item.codes)):
        work = 0
        for at in range(by_item.starts[item], by_item.starts[item + 1]):
            user, rating = by_item.columns[at], by_item.values[at]
            work += by_user.starts[user + 1] - by_user.starts[user]
            for entry in range(np.uint64(by_user.starts[user]), np.uint64(by_user.starts[user + 1])):
                row[np.uint32(by_user.columns[entry])] += rating * by_user.values[entry]
        for at in range(listed_in.starts[item], listed_in.starts[item + 1]):
            target = listed_in.columns[at]
            place = np.int64(listed_in.values[at]) - lists.starts[target]
            members = lists.columns[lists.starts[target] : lists.starts[target] + place + 1]
            cells = grams[firsts[target] + place * (place + 1) // 2 :]
            for other in range(len(members)):
                cells[other] = row[np.uint32(members[other])]
        if work > len(row) // 8:
            row[:] = 0
            continue
        for user in by_item.columns[by_item.starts[item] : by_item.starts[item + 1]]:
            for entry in range(np.uint64(by_user.starts[user]), np.uint64(by_user.starts[user + 1])):
                row[np.uint32(by_user.columns[entry])] = 0
    return grams


def _solve_source(starts: np.ndarray, grams: np.ndarray, ridge: float, weights: np.ndarray) -> None:
    """Cholesky of each triangle, whose last row becomes L⁻¹ G[N, i] on the way; then substitution backwards."""
    most = np.diff(starts).max()
    factor, cell = np.empty((most, most)), 0
    for target in range(len(starts) - 1):
        size = starts[target + 1] - starts[target] - 1
        for a in range(size + 1):
            row = factor[a]
            for b in range(min(a + 1, size)):
                other, value = factor[b], np.float64(grams[cell + b])
                for c in range(b):
                    value -= row[c] * other[c]
                row[b] = 1 / np.sqrt(max(value, 0) + ridge) if a == b else value * other[b]
            cell += a + 1
        solution = factor[size]
        for a in range(size - 1, -1, -1):
            row = factor[a]
            weight = weights[starts[target] - target + a] = solution[a] * row[a]
            for b in range(a):
                solution[b] -= weight * row[b]


_solve = kernel(_solve_source, fastmath=True)
