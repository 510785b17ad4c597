"""RM2 (Valcarce, Parapar and Barreiro, Eq. 2), scoring only the items that can reach a list.

With B[v, j] = p(v) p(j|v), c_j = Σ_v B[v, j] and w_v the mean over j of B[v, j] / c_j, Jensen's inequality gives

    Σ_j ln Σ_v p(i|v) B[v, j]  ≤  n ln Σ_v w_v p(i|v) + Σ_j ln c_j

The right side costs one pass over the neighbours' profiles. Candidates wait in a heap under that bound; the one on
top is scored exactly and put back, and an exact score on top is the best that is left.
"""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.heap import drop_top, heapify, sink
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.selection import Catalogue, Picker, fill_from_popularity, is_open, take
from langrec_spark.kernels.sparse import Sparse

_END = -1


class Neighbourhoods(NamedTuple):
    """A block of users, and the smoothed models of everyone who is a neighbour of one of them."""

    profiles: Sparse  # per user: the ratings above 0
    barred: Sparse  # per user: the items that may not be listed
    priors: Sparse  # per user: each neighbour's row in `seen`, and p(v)
    seen: Sparse  # per neighbour: seen(v, i)
    alpha: np.ndarray
    background: np.ndarray
    log_prior: np.ndarray  # per item: ln p(i)


class Lists(NamedTuple):
    items: np.ndarray  # (users, n)
    scores: np.ndarray  # (users, n)
    scored: np.ndarray  # (users,): how many places the model filled; popularity filled the rest
    lengths: np.ndarray  # (users,)


@kernel
def without_noise(score: float) -> float:
    """Rounded to 40 bits, so that scores which are equal on paper tie."""
    shifted = score * (2.0**13 + 1)
    return shifted - (shifted - score)


@kernel
def rm2_lists(block: Neighbourhoods, room: int, catalogue: Catalogue, picker: Picker, lists: Lists) -> None:
    """`room` exceeds the most ratings that one user's neighbours have between them."""
    profiles, barred, priors, seen, alpha, background, log_prior = block
    items, most, longest = len(background), 1, 1
    for user in range(len(profiles.codes)):
        most = max(most, priors.starts[user + 1] - priors.starts[user])
        longest = max(longest, profiles.starts[user + 1] - profiles.starts[user])
    slot = np.full(items, _END, np.int32)  # j, for the user's own items
    # Each candidate's raters, as a linked list through the neighbours' entries.
    head, link, rater = np.full(items, _END, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    # What each neighbour shares with the user: j, and p(v) seen(v, j).
    shared_starts, shared_slot, shared = np.zeros(most + 1, np.int64), np.empty(room, np.uint32), np.empty(room)
    shift, last_seen, last_background = np.empty(most, np.int64), np.empty(most), np.empty(most)
    last_score = np.empty(most)
    column, from_rated, from_unrated, inner = np.empty(longest), np.empty(longest), np.empty(longest), np.zeros(longest)
    mixture, is_exact = np.zeros(items), np.zeros(items, np.bool_)
    touched, keys, ids = np.empty(items + 1, np.uint32), np.empty(items), np.empty(items, np.int32)

    for user in range(len(profiles.codes)):
        own = profiles.columns[profiles.starts[user] : profiles.starts[user + 1]]
        rows = priors.columns[priors.starts[user] : priors.starts[user + 1]]
        prior = priors.values[priors.starts[user] : priors.starts[user + 1]]
        n, filled = len(own), np.int64(0)
        for at in range(barred.starts[user], barred.starts[user + 1]):
            picker.barred[barred.columns[at]] = user
        for j in range(n):
            slot[own[j]], column[j], from_unrated[j] = j, 0, 0

        count, mean_alpha, mean_alpha_squared = 0, 0.0, 0.0
        for v in range(len(rows)):
            for at in range(np.uint64(seen.starts[rows[v]]), np.uint64(seen.starts[rows[v] + 1])):
                j = slot[np.uint32(seen.columns[at])]
                shared_slot[np.uint64(count)], shared[np.uint64(count)] = j, prior[v] * seen.values[at]
                count += j != _END
            shared_starts[v + 1] = count
            for at in range(shared_starts[v], count):
                column[shared_slot[at]] += shared[at]
                from_unrated[shared_slot[at]] += shared[at] * alpha[rows[v]]
            mean_alpha += prior[v] * alpha[rows[v]]
            mean_alpha_squared += prior[v] * alpha[rows[v]] ** 2
        # From here on column is 1 / c_j, and the terms of the score are divided by c_j.
        constant, spread = 0.0, 0.0
        for j in range(n):
            slot[own[j]] = _END
            column[j] = 1 / (column[j] + background[own[j]] * mean_alpha)
            from_rated[j] = background[own[j]] * column[j]
            from_unrated[j] = from_unrated[j] * column[j] + from_rated[j] * mean_alpha_squared
            constant -= np.log(column[j])
            spread += from_rated[j]

        entries, count, weighted_alpha = 0, 0, 0.0
        for v in range(len(rows)):
            weight = prior[v] * alpha[rows[v]] * spread
            for at in range(shared_starts[v], shared_starts[v + 1]):
                shared[at] *= column[shared_slot[at]]
                weight += shared[at]
            weight /= n
            weighted_alpha += weight * alpha[rows[v]]
            shift[v], last_seen[v] = seen.starts[rows[v]] - entries, -1
            for at in range(np.uint64(seen.starts[rows[v]]), np.uint64(seen.starts[rows[v] + 1])):
                item = np.uint32(seen.columns[at])
                touched[np.uint64(count)] = item
                count += head[item] == _END
                link[np.uint64(entries)], rater[np.uint64(entries)], head[item] = head[item], v, entries
                mixture[item] += weight * seen.values[at]
                entries += 1
        size = 0
        for item in touched[:count]:
            if picker.barred[item] != user and catalogue.allowed[item]:
                bound = n * np.log(mixture[item] + background[item] * weighted_alpha)
                slack = 1e-10 * (n - bound - constant - n * log_prior[item])
                keys[size], ids[size] = bound + constant + (1 - n) * log_prior[item] + slack, item
                size += 1
        heapify(keys, ids, size)

        while size and filled < lists.items.shape[1]:
            top = np.int64(ids[0])
            if is_exact[top]:
                if is_open(catalogue, picker, user, top):
                    take(catalogue, picker, user, top)
                    lists.items[user, filled], lists.scores[user, filled] = top, keys[0]
                    filled += 1
                size = drop_top(keys, ids, size)
                continue
            entry = head[top]
            v = rater[entry]
            alone, value = link[entry] == _END, seen.values[entry + shift[v]]
            if alone and last_seen[v] == value and last_background[v] == background[top]:
                score = last_score[v]  # On sparse data most candidates differ in nothing that the score sees.
            else:
                rated_alpha = 0.0
                while entry != _END:
                    v = rater[entry]
                    value = seen.values[entry + shift[v]]
                    rated_alpha += value * prior[v] * alpha[rows[v]]
                    for at in range(np.uint64(shared_starts[v]), np.uint64(shared_starts[v + 1])):
                        inner[shared_slot[at]] += value * shared[at]
                    entry = link[entry]
                score, product = 0.0, 1.0
                for j in range(n):
                    product *= inner[j] + rated_alpha * from_rated[j] + background[top] * from_unrated[j]
                    inner[j] = 0
                    if product < 1e-100:  # One logarithm serves many terms, taken before their product underflows.
                        score, product = score + np.log(product), 1.0
                score += np.log(product)
                if alone:
                    last_seen[v], last_background[v], last_score[v] = value, background[top], score
            is_exact[top] = True
            sink(keys, ids, size, size - size, without_noise(score + constant + (1 - n) * log_prior[top]), ids[0])

        for item in touched[:count]:
            head[item], mixture[item], is_exact[item] = _END, 0, False
        lists.scored[user] = filled
        lists.lengths[user] = fill_from_popularity(
            catalogue, picker, user, lists.items[user], lists.scores[user], filled
        )
