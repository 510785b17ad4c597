"""RM2 (Valcarce, Parapar and Barreiro, Eq. 2), scoring only the items that can reach a list.

With B[v, j] = p(v) p(j|v), c_j = Σ_v B[v, j] and w_v the mean over j of B[v, j] / c_j, Jensen's inequality gives

    Σ_j ln Σ_v p(i|v) B[v, j]  ≤  n ln Σ_v w_v p(i|v) + Σ_j ln c_j

The right side costs one pass over the neighbours' profiles. The candidates with the best bounds are scored exactly,
and then only those whose bound reaches the worst score that would still be listed.
"""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.heap import drain, offer
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.selection import Catalogue, Picker, fill_from_popularity, is_open, take
from langrec_spark.kernels.sparse import Sparse

_END = -1
_MEMO = 6  # Scores remembered per neighbour: enough for each of a few stars.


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
    most, longest, wanted = 1, 1, lists.items.shape[1]
    for user in range(len(profiles.codes)):
        most = max(most, priors.starts[user + 1] - priors.starts[user])
        longest = max(longest, profiles.starts[user + 1] - profiles.starts[user])
    # A user's items get the slots 0 to n - 1 and the neighbours' other items the next, so the work stays in cache.
    slot_of, slots = np.full(len(background), _END, np.int32), min(room + longest, len(background)) + 1
    item_of, reach, head = np.empty(slots, np.uint32), np.zeros(slots), np.full(slots, _END, np.int32)
    # Per entry of the neighbours' profiles: its slot, its neighbour, and the item's previous entry.
    entry_slot, rater, link = np.empty(room, np.uint32), np.empty(room, np.int32), np.empty(room, np.int32)
    # What each neighbour shares with the user: j, and p(v) seen(v, j).
    shared_starts, shared_slot, shared = np.zeros(most + 1, np.int64), np.empty(room, np.uint32), np.empty(room)
    shift, memo = np.empty(most, np.int64), np.empty((most, _MEMO, 3))
    column, from_rated, from_unrated, inner = np.empty(longest), np.empty(longest), np.empty(longest), np.zeros(longest)
    keys, ids, seeds = np.empty(wanted), np.empty(wanted, np.int32), np.empty(wanted, np.int32)
    # Where all items have one value, not looking it up spares a cache miss.
    by_background, by_prior, uniform = _varies(background), _varies(log_prior), background.max()

    for user in range(len(profiles.codes)):
        own = profiles.columns[profiles.starts[user] : profiles.starts[user + 1]]
        rows = priors.columns[priors.starts[user] : priors.starts[user + 1]]
        prior = priors.values[priors.starts[user] : priors.starts[user + 1]]
        n, filled = len(own), np.int64(0)
        for at in range(barred.starts[user], barred.starts[user + 1]):
            picker.barred[barred.columns[at]] = user
        for j in range(n):
            slot_of[own[j]], item_of[j], column[j], from_unrated[j] = j, own[j], 0, 0

        count, entries, in_common, mean_alpha, mean_alpha_squared = n, 0, 0, 0.0, 0.0
        for v in range(len(rows)):
            shift[v] = seen.starts[rows[v]] - entries
            for at in range(np.uint64(seen.starts[rows[v]]), np.uint64(seen.starts[rows[v] + 1])):
                item, entry = np.uint32(seen.columns[at]), np.uint64(entries)
                is_new = slot_of[item] == _END
                slot = np.uint32(count if is_new else slot_of[item])
                slot_of[item], item_of[slot] = slot, item
                entry_slot[entry], rater[entry], link[entry], head[slot] = slot, v, head[slot], entries
                shared_slot[np.uint64(in_common)], shared[np.uint64(in_common)] = slot, seen.values[at]
                count, entries, in_common = count + is_new, entries + 1, in_common + (slot < n)
            shared_starts[v + 1] = in_common
            for at in range(shared_starts[v], in_common):
                shared[at] *= prior[v]
                column[shared_slot[at]] += shared[at]
                from_unrated[shared_slot[at]] += shared[at] * alpha[rows[v]]
            mean_alpha += prior[v] * alpha[rows[v]]
            mean_alpha_squared += prior[v] * alpha[rows[v]] ** 2
        # From here on column is 1 / c_j, and the terms of the score are divided by c_j.
        constant, spread = (1 - n) * log_prior[0], 0.0
        for j in range(n if len(rows) else 0):
            column[j] = 1 / (column[j] + background[own[j]] * mean_alpha)
            from_rated[j] = background[own[j]] * column[j]
            from_unrated[j] = from_unrated[j] * column[j] + from_rated[j] * mean_alpha_squared
            constant -= np.log(column[j])
            spread += from_rated[j]

        # A slot's reach is exp((bound - constant) / n), which needs no logarithm.
        weighted_alpha = 0.0
        for v in range(len(rows)):
            weight = prior[v] * alpha[rows[v]] * spread
            for at in range(shared_starts[v], shared_starts[v + 1]):
                shared[at] *= column[shared_slot[at]]
                weight += shared[at]
            weight /= n
            weighted_alpha += weight * alpha[rows[v]]
            for at in range(seen.starts[rows[v]], seen.starts[rows[v] + 1]):
                reach[entry_slot[np.uint64(at - shift[v])]] += weight * seen.values[np.uint64(at)]
            memo[v, :, 0] = -1
        for slot in range(count):
            reach[slot] += weighted_alpha * (background[item_of[slot]] if by_background else uniform)
            if by_prior:
                reach[slot] *= np.exp((1 - n) / n * (log_prior[item_of[slot]] - log_prior[0]))

        # A category that fills up refuses some of a round's best; the next round looks for their replacements.
        while len(rows) and filled < wanted:
            missing, seeded, bar = wanted - filled, np.int64(0), 0.0
            for slot in range(count):
                if (
                    reach[slot] > bar
                    and head[slot] != _END
                    and is_open(catalogue, picker, user, np.int64(item_of[slot]))
                ):
                    seeded = offer(keys, ids, seeded, missing, reach[slot], slot)
                    bar = -keys[0] if seeded == missing else 0.0
            for place in range(seeded):
                seeds[place] = -ids[place]
                reach[seeds[place]] *= -1  # Marks it as a seed, until the scan below passes it.
            size, bar = np.int64(0), 0.0
            for step in range(-seeded, count):
                slot = np.int64(seeds[-step - 1]) if step < 0 else step
                if step >= 0 and reach[slot] < bar:
                    reach[slot] = abs(reach[slot])
                    continue
                top, entry = np.int64(item_of[slot]), head[slot]
                if entry == _END:
                    continue
                unrated = background[top] if by_background else uniform
                v = rater[entry]
                alone, value = link[entry] == _END, seen.values[entry + shift[v]]
                # On sparse data most candidates have one rater, and differ in nothing that the score sees.
                known = 0
                while known < _MEMO - 1 and memo[v, known, 0] != value and memo[v, known, 0] >= 0:
                    known += 1
                if alone and memo[v, known, 0] == value and memo[v, known, 1] == unrated:
                    score = memo[v, known, 2]
                elif picker.barred[top] == user:
                    continue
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
                        product *= inner[j] + rated_alpha * from_rated[j] + unrated * from_unrated[j]
                        inner[j] = 0
                        if product < 1e-100:  # One logarithm serves many terms, before their product underflows.
                            score, product = score + np.log(product), 1.0
                    score += np.log(product)
                    if alone:
                        memo[v, known, 0], memo[v, known, 1], memo[v, known, 2] = value, unrated, score
                if by_prior:
                    score += (1 - n) * (log_prior[top] - log_prior[0])
                score = without_noise(score + constant)
                if (size < missing or score >= -keys[0]) and is_open(catalogue, picker, user, top):
                    size = offer(keys, ids, size, missing, score, top)
                    if size == missing:
                        bar = np.exp((-keys[0] - constant - 1e-10 * (abs(keys[0]) + abs(constant))) / n)
            drain(keys, ids, size)
            for place in range(size):
                if is_open(catalogue, picker, user, np.int64(ids[place])):
                    take(catalogue, picker, user, np.int64(ids[place]))
                    lists.items[user, filled], lists.scores[user, filled] = ids[place], keys[place]
                    filled += 1
            if size < missing:
                break

        for slot in range(count):
            slot_of[item_of[slot]], head[slot], reach[slot] = _END, _END, 0
        lists.scored[user] = filled
        lists.lengths[user] = fill_from_popularity(
            catalogue, picker, user, lists.items[user], lists.scores[user], filled
        )


@kernel
def _varies(per_item: np.ndarray) -> bool:
    """Zeros aside, which belong to items that nobody has rated."""
    first = 0.0
    for value in per_item:
        first = first or value
        if value and value != first:
            return True
    return False
