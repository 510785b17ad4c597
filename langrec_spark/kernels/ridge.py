"""Each item's ridge regression on its similar items: w = (G[N, N] + ridge · 1)⁻¹ G[N, i], with G = XᵀX."""

from collections.abc import Callable, Iterable

import numpy as np

from langrec_spark.kernels.jit import kernel, prefetch
from langrec_spark.kernels.packing import offsets
from langrec_spark.kernels.postings import inverted
from langrec_spark.kernels.sparse import Sparse, row_sums, rows_for, spread

_GRAM_CELLS = 60_000_000  # float32
_AHEAD = 6  # On sparse data the wait for a user's ratings is most of the work.
_LIST_COST = 4  # Of a rating in `_by_lists`, in terms of `_by_rows`.


def ridge_weights(links: Sparse, raters_of: Callable[[np.ndarray], Iterable[Sparse]], ridge: float) -> Sparse:
    """`links` holds each target's similar items. `raters_of(items)` gives their rows, in slices of different users.

    Returns the weights in the shape of `links`, with each row in column order.
    """
    order = np.argsort(spread(links, links.codes.astype(np.int64) << 32) + links.columns)
    weights = Sparse(links.codes, links.starts, links.columns[order], np.empty(len(order)))
    sizes = np.diff(links.starts) + 1
    cells = sizes * (sizes + 1) // 2
    batch = np.cumsum(cells) // _GRAM_CELLS
    for number in np.unique(batch):
        own = np.flatnonzero(batch == number)
        targets = rows_for(weights, links.codes[own])
        # A target joins its own list, in last place, so that G[N, i] is the last row of its triangle.
        members = np.insert(targets.columns, targets.starts[1:], targets.codes)
        needed, local = np.unique(members, return_inverse=True)
        starts = targets.starts + np.arange(len(own) + 1)
        lists = Sparse(targets.codes, starts, local.astype(np.int32), np.arange(len(local), dtype=np.float64))
        firsts = offsets(cells[own])
        grams = np.zeros(firsts[-1], np.float32)
        for by_item in raters_of(needed):
            _add_triangles(lists, by_item, firsts, grams)
            del by_item  # Before the next slice is made.
        _solve(lists.starts, grams, ridge, weights.values[links.starts[own[0]] : links.starts[own[-1] + 1]])
        del grams
    return weights


def _add_triangles(lists: Sparse, by_item: Sparse, firsts: np.ndarray, grams: np.ndarray) -> None:
    """For each list, the lower triangle of G over its members. Both ways add the same terms in the same order."""
    lengths, loads = np.bincount(by_item.columns), row_sums(lists, np.diff(by_item.starts)[lists.columns])
    if _LIST_COST * loads.sum() < lengths @ lengths / 2:
        _by_lists(lists, by_item, len(lengths), int(loads.max()), firsts, grams)
        return
    is_target = np.isin(by_item.codes, lists.codes)
    _by_rows(lists, inverted(lists, len(is_target)), is_target, by_item, inverted(by_item, len(lengths)), firsts, grams)


@kernel
def _by_lists(lists: Sparse, by_item: Sparse, users: int, room: int, firsts: np.ndarray, grams: np.ndarray) -> None:
    """For sparse data, where few users have two items of a list: each rating meets its user's earlier ones."""
    _, starts, raters, ratings = by_item
    last, previous = np.full(users, -1, np.int32), np.empty(room, np.int32)
    places, values, row = np.empty(room, np.uint32), np.empty(room), np.zeros(np.diff(lists.starts).max())
    for target in range(len(lists.codes)):
        members, count, cell = lists.columns[lists.starts[target] : lists.starts[target + 1]], 0, firsts[target]
        for place in range(len(members)):
            for at in range(starts[members[place]], starts[members[place] + 1]):
                places[count], values[count], previous[count] = place, ratings[at], last[raters[at]]
                last[raters[at]] = entry = count
                count += 1
                while entry >= 0:
                    row[places[entry]] += ratings[at] * values[entry]
                    entry = previous[entry]
            for other in range(np.uint64(place + 1)):
                grams[np.uint64(cell) + other] += row[other]
                row[other] = 0
            cell += place + 1
        for item in members:
            for at in range(starts[item], starts[item + 1]):
                last[raters[at]] = -1


@kernel
def _by_rows(
    lists: Sparse, listed_in: Sparse, is_target: np.ndarray, by_item: Sparse, by_user: Sparse, firsts: np.ndarray,
    grams: np.ndarray,
) -> None:  # fmt: skip
    """For dense data, where lists have many items in common: a row of G is worked out once for all of them."""
    _, user_starts, user_items, user_ratings = by_user
    members, row, raters, ratings = lists.columns, np.zeros(len(by_item.codes)), by_item.columns, by_item.values
    # Lists are in item order, so but for a target's only the part of a row up to the diagonal is read.
    diagonal = user_starts[:-1].copy()
    for item in range(len(by_item.codes)):
        work, ends = 0, user_starts[1:] if is_target[item] else diagonal
        for at in range(by_item.starts[item], by_item.starts[item + 1]):
            far, near = raters[min(at + 2 * _AHEAD, len(raters) - 1)], raters[min(at + _AHEAD, len(raters) - 1)]
            prefetch(user_starts, far)
            prefetch(diagonal, far)
            for step in (0, 8):
                prefetch(user_items, user_starts[near] + 2 * step)
                prefetch(user_ratings, user_starts[near] + step)
            user, rating = raters[at], ratings[at]
            diagonal[user] += 1
            work += ends[user] - user_starts[user]
            for entry in range(np.uint64(user_starts[user]), np.uint64(ends[user])):
                row[np.uint32(user_items[entry])] += rating * user_ratings[entry]
        for at in range(listed_in.starts[item], listed_in.starts[item + 1]):
            target, ahead = listed_in.columns[at], listed_in.columns[min(at + 2, len(listed_in.columns) - 1)]
            for step in (0, 16, 32):
                prefetch(members, lists.starts[ahead] + step)
            place = np.int64(listed_in.values[at]) - lists.starts[target]
            first, cell = np.uint64(lists.starts[target]), np.uint64(firsts[target] + place * (place + 1) // 2)
            for other in range(np.uint64(place + 1)):
                grams[cell + other] += row[np.uint32(members[first + other])]
        if work > len(row) // 8:
            row[:] = 0
            continue
        for user in raters[by_item.starts[item] : by_item.starts[item + 1]]:
            for entry in range(np.uint64(user_starts[user]), np.uint64(ends[user])):
                row[np.uint32(user_items[entry])] = 0


def _solve_source(starts: np.ndarray, grams: np.ndarray, ridge: float, weights: np.ndarray) -> None:
    """Cholesky of each triangle, whose last row becomes L⁻¹ G[N, i] on the way; then substitution backwards."""
    most = np.diff(starts).max()
    factor, cell = np.zeros((most + 3, most)), 0
    for target in range(len(starts) - 1):
        size = starts[target + 1] - starts[target] - 1
        for a in range(size + 1):
            row = factor[a]
            for b in range(np.uint64(a + 1)):
                row[b] = grams[np.uint64(cell) + b]
            cell += a + 1
        factor[size + 1 : size + 4] = 0  # They pad the last four.
        for first in range(0, size + 1, 4):
            _eliminate_from_four(factor, first)
            for a in range(first, min(first + 4, size + 1)):
                row = factor[a]
                for b in range(first, min(a + 1, size)):
                    other, value = factor[b], row[b]
                    for c in range(b):
                        value -= row[c] * other[c]
                    row[b] = 1 / np.sqrt(max(value, 0) + ridge) if a == b else value * other[b]
        solution = factor[size]
        for a in range(size - 1, -1, -1):
            row = factor[a]
            weight = weights[starts[target] - target + a] = solution[a] * row[a]
            for b in range(a):
                solution[b] -= weight * row[b]


def _eliminate_from_four_source(factor: np.ndarray, first: int) -> None:
    """The columns before `first` of four rows from there, which share each load of an earlier row."""
    p, q, r, s = factor[first], factor[first + 1], factor[first + 2], factor[first + 3]
    for b in range(first):
        other, in_p, in_q, in_r, in_s = factor[b], p[b], q[b], r[b], s[b]
        for c in range(b):
            in_p, in_q = in_p - p[c] * other[c], in_q - q[c] * other[c]
            in_r, in_s = in_r - r[c] * other[c], in_s - s[c] * other[c]
        p[b], q[b], r[b], s[b] = in_p * other[b], in_q * other[b], in_r * other[b], in_s * other[b]


_eliminate_from_four = kernel(_eliminate_from_four_source, fastmath=True)
_solve = kernel(_solve_source, fastmath=True)
