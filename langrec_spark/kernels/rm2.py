"""RM2 (Valcarce, Parapar and Barreiro, Eq. 2), scoring only the items that can reach a list.

With B[v, j] = p(v) p(j|v), c_j = Σ_v B[v, j] and w_v the mean over j of B[v, j] / c_j, Jensen's inequality gives

    Σ_j ln Σ_v p(i|v) B[v, j]  ≤  n ln Σ_v w_v p(i|v) + Σ_j ln c_j

The right side costs one pass over the neighbours' profiles. The candidates with the best bounds are scored exactly,
and then only those whose bound reaches the worst score that would still be listed.
"""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.heap import drain, offer
from langrec_spark.kernels.jit import kernel, prefetch
from langrec_spark.kernels.neighbourhoods import Lists, Neighbourhoods, without_noise
from langrec_spark.kernels.selection import Catalogue, Picker, fill_from_popularity, is_open, take_offered
from langrec_spark.kernels.sparse import Sparse, row_sums

_END, _UNMARKED = -1, -2
_TINY = 1e-300  # Added to each term of a bound, so that a sum above 0 means "a neighbour has rated it".
_MEMO = 6  # Scores remembered per neighbour: enough for each of a few stars.


class _Terms(NamedTuple):
    """What all the scores of one user are made of. Everything indexed by j, one of the user's items, is over c_j."""

    starts: np.ndarray  # per neighbour: where its entries of `places` and `shared` begin
    places: np.ndarray  # j, for each item that a neighbour shares with the user
    shared: np.ndarray  # p(v) seen(v, j)
    from_rated: np.ndarray  # per j: background(j)
    from_unrated: np.ndarray  # per j: Σ_v alpha(v) B[v, j]
    weights: np.ndarray  # per neighbour: w_v
    memo: np.ndarray  # per neighbour: a few of (seen, background, score), for items that it alone has rated


class _Scratch(NamedTuple):
    marks: np.ndarray  # per item: _UNMARKED between uses
    sums: np.ndarray  # per item: 0 between uses
    candidates: np.ndarray  # the items that a neighbour has rated
    reach: np.ndarray  # per candidate: exp((bound - constant) / n), which needs no logarithm
    chosen: np.ndarray  # the places in `candidates` of those that are to be scored
    raters: np.ndarray  # per rating of a chosen item: its neighbour, its seen(v, i), and the item's previous rating
    values: np.ndarray
    previous: np.ndarray
    per_own_item: np.ndarray  # 0 between uses


def rm2_lists(block: Neighbourhoods, catalogue: Catalogue, picker: Picker, lists: Lists) -> None:
    priors, items = block.priors, len(block.background)
    most, longest = (int(np.diff(rows.starts).max(initial=0)) + 1 for rows in (priors, block.profiles))
    room = int(row_sums(priors, np.diff(block.seen.starts)[priors.columns]).max(initial=0)) + 1
    terms = _Terms(
        np.zeros(most, np.int64), np.empty(room, np.uint32), np.empty(room), np.empty(longest), np.empty(longest),
        np.empty(most), np.empty((most, _MEMO, 3)),
    )  # fmt: skip
    scratch = _Scratch(
        np.full(items, _UNMARKED, np.int32), np.zeros(items), np.empty(room, np.uint32), np.empty(room),
        np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32), np.zeros(longest),
    )  # fmt: skip
    # Where all items have one value, not looking it up spares a cache miss.
    rated = block.background > 0
    background, log_prior = (
        values[rated][:1] if np.ptp(values[rated]) == 0 else values for values in (block.background, block.log_prior)
    )
    _fill(block._replace(background=background, log_prior=log_prior), terms, scratch, catalogue, picker, lists)


@kernel
def _fill(
    block: Neighbourhoods, terms: _Terms, scratch: _Scratch, catalogue: Catalogue, picker: Picker, lists: Lists
) -> None:
    barred, wanted, reach, chosen = block.barred, lists.items.shape[1], scratch.reach, scratch.chosen
    keys, ids = np.empty(wanted), np.empty(wanted, np.int32)
    for user in range(len(block.profiles.codes)):
        for at in range(barred.starts[user], barred.starts[user + 1]):
            picker.barred[barred.columns[at]] = user
        items, scores = lists.items[user], lists.scores[user]
        filled, count, constant = np.int64(0), np.int64(0), 0.0
        if block.priors.starts[user + 1] > block.priors.starts[user]:
            constant = _set_terms(block, user, terms, scratch)
            count = _set_bounds(block, user, terms, scratch)
        # A category that fills up refuses some of a round's best; the next round looks for their replacements.
        while count and filled < wanted:
            missing, size, bar = wanted - filled, np.int64(0), 0.0
            picked = _choose_seeds(scratch, count, missing, catalogue, picker, user, keys, ids)
            for is_last in (False, True):
                if picked:
                    _gather_raters(block, user, scratch, picked)
                    size, bar = _score_chosen(
                        block, user, terms, constant, scratch, picked, catalogue, picker, keys[:missing], ids, size, bar
                    )
                if not is_last:
                    picked = _choose_the_rest(reach[:count], chosen, picked, bar)
            filled = take_offered(catalogue, picker, user, keys, ids, size, items, scores, filled)
            if size < missing:
                break
        lists.scored[user] = filled
        lists.lengths[user] = fill_from_popularity(catalogue, picker, user, items, scores, filled)


@kernel
def _set_terms(block: Neighbourhoods, user: int, terms: _Terms, scratch: _Scratch) -> float:
    """Returns what every item's score has in common: Σ_j ln c_j, and the first item's prior."""
    _, seen_starts, seen_items, seen = block.seen
    own, (rows, prior) = _row(block.profiles, user)[0], _row(block.priors, user)
    starts, places, shared, from_rated, from_unrated, weights, memo = terms
    n, alpha, place_of, column = len(own), block.alpha, scratch.marks, scratch.per_own_item
    for j in range(n):
        place_of[own[j]], from_unrated[j] = j, 0
    for row in rows:
        prefetch(seen, seen_starts[row])
        prefetch(seen_items, seen_starts[row])
    count, mean_alpha, mean_alpha_squared = np.uint64(0), 0.0, 0.0
    for v in range(len(rows)):
        for at in range(np.uint64(seen_starts[rows[v]]), np.uint64(seen_starts[rows[v] + 1])):
            place = place_of[np.uint32(seen_items[at])]
            places[count], shared[count] = place, seen[at]
            count += np.uint64(place >= 0)
        starts[v + 1], own_alpha = count, alpha[rows[v]]
        for at in range(np.uint64(starts[v]), count):
            shared[at] *= prior[v]
            column[places[at]] += shared[at]
            from_unrated[places[at]] += shared[at] * own_alpha
        mean_alpha += prior[v] * own_alpha
        mean_alpha_squared += prior[v] * own_alpha**2

    constant, spread = (1 - n) * block.log_prior[0], 0.0
    for j in range(n):
        background = _of(block.background, np.int64(own[j]))
        column[j] = 1 / (column[j] + background * mean_alpha)
        from_rated[j] = background * column[j]
        from_unrated[j] = from_unrated[j] * column[j] + from_rated[j] * mean_alpha_squared
        constant -= np.log(column[j])
        spread += from_rated[j]
    for v in range(len(rows)):
        weight = prior[v] * alpha[rows[v]] * spread
        for at in range(np.uint64(starts[v]), np.uint64(starts[v + 1])):
            shared[at] *= column[places[at]]
            weight += shared[at]
        weights[v] = weight / n
        for known in range(_MEMO):
            memo[v, known, 0] = -1
    for j in range(n):
        place_of[own[j]], column[j] = _UNMARKED, 0
    return constant


@kernel
def _set_bounds(block: Neighbourhoods, user: int, terms: _Terms, scratch: _Scratch) -> int:
    """Fills `candidates` and `reach`, and returns their length."""
    _, starts, items, seen = block.seen
    rows, n = _row(block.priors, user)[0], len(_row(block.profiles, user)[0])
    sums, candidates, reach = scratch.sums, scratch.candidates, scratch.reach
    background, log_prior = block.background, block.log_prior
    count, weighted_alpha = np.uint64(0), 0.0
    for v in range(len(rows)):
        weight = terms.weights[v]
        weighted_alpha += weight * block.alpha[rows[v]]
        for at in range(np.uint64(starts[rows[v]]), np.uint64(starts[rows[v] + 1])):
            candidates[count] = item = np.uint32(items[at])
            count += np.uint64(sums[item] == 0)
            sums[item] += weight * seen[at] + _TINY
    for place in range(count):
        item = candidates[place]
        reach[place], sums[item] = sums[item] + weighted_alpha * _of(background, np.int64(item)), 0
        if len(log_prior) > 1:
            reach[place] *= np.exp((1 - n) / n * (log_prior[item] - log_prior[0]))
    return np.int64(count)


@kernel
def _choose_seeds(
    scratch: _Scratch, count: int, most: int, catalogue: Catalogue, picker: Picker, user: int,
    keys: np.ndarray, ids: np.ndarray,
) -> int:  # fmt: skip
    """Chooses the `most` open candidates with the best bounds, best first. Returns how many there are."""
    candidates, reach, barred, size, bar = scratch.candidates, scratch.reach, picker.barred, np.int64(0), 0.0
    for place in range(count):
        item = np.int64(candidates[place])
        if reach[place] > bar and barred[item] != user and is_open(catalogue, picker, user, item):
            size = offer(keys, ids, size, most, reach[place], place)
            bar = -keys[0] if size == most else 0.0
    drain(keys, ids, size)
    for at in range(size):
        scratch.chosen[at] = ids[at]
    return size


@kernel
def _choose_the_rest(reach: np.ndarray, chosen: np.ndarray, seeds: int, bar: float) -> int:
    """In place of the seeds, chooses every other candidate whose bound reaches the bar. Returns how many."""
    for at in range(seeds):
        reach[chosen[at]] *= -1
    count = 0
    for place in range(len(reach)):
        if reach[place] >= bar:
            chosen[count] = place
            count += 1
        reach[place] = abs(reach[place])
    return count


@kernel
def _gather_raters(block: Neighbourhoods, user: int, scratch: _Scratch, picked: int) -> None:
    """Marks each chosen item with the last of its ratings by the neighbours; `previous` leads to the others."""
    _, starts, items, seen = block.seen
    last, _, candidates, _, chosen, raters, values, previous, _ = scratch
    for at in range(picked):
        last[candidates[chosen[at]]] = _END
    rows, count = _row(block.priors, user)[0], np.uint64(0)
    for v in range(len(rows)):
        for at in range(np.uint64(starts[rows[v]]), np.uint64(starts[rows[v] + 1])):
            item = np.uint32(items[at])
            if last[item] != _UNMARKED:
                raters[count], values[count], previous[count], last[item] = v, seen[at], last[item], count
                count += np.uint64(1)


@kernel
def _score_chosen(
    block: Neighbourhoods, user: int, terms: _Terms, constant: float, scratch: _Scratch, picked: int,
    catalogue: Catalogue, picker: Picker, keys: np.ndarray, ids: np.ndarray, size: int, bar: float,
) -> tuple[int, float]:  # fmt: skip
    """Offers the chosen items to the heap (keys, ids). Returns its size, and the reach that it takes to get in."""
    starts, places, shared, from_rated, from_unrated, _, memo = terms
    last, _, candidates, reach, chosen, raters, values, previous, inner = scratch
    n, (rows, prior) = len(_row(block.profiles, user)[0]), _row(block.priors, user)
    alpha, background, log_prior, barred = block.alpha, block.background, block.log_prior, picker.barred
    for place in chosen[:picked]:
        item = np.int64(candidates[place])
        entry, last[item] = last[item], _UNMARKED
        if reach[place] < bar:
            continue
        # On sparse data most candidates have one rater, and differ in nothing that the score sees.
        v, value, unrated, known = raters[entry], values[entry], _of(background, item), 0
        alone = previous[entry] == _END
        while alone and known < _MEMO - 1 and memo[v, known, 0] != value and memo[v, known, 0] >= 0:
            known += 1
        if alone and memo[v, known, 0] == value and memo[v, known, 1] == unrated:
            score = memo[v, known, 2]
        elif barred[item] == user:
            continue
        else:
            rated_alpha = 0.0
            while entry != _END:
                v, value, entry = raters[entry], values[entry], previous[entry]
                rated_alpha += value * prior[v] * alpha[rows[v]]
                for at in range(np.uint64(starts[v]), np.uint64(starts[v + 1])):
                    inner[places[at]] += value * shared[at]
            score, product = 0.0, 1.0
            for j in range(n):
                product *= inner[j] + rated_alpha * from_rated[j] + unrated * from_unrated[j]
                inner[j] = 0
                if product < 1e-100:  # One logarithm serves many terms, before their product underflows.
                    score, product = score + np.log(product), 1.0
            score += np.log(product)
            if alone:
                memo[v, known, 0], memo[v, known, 1], memo[v, known, 2] = value, unrated, score
        score = without_noise(score + (1 - n) * (_of(log_prior, item) - log_prior[0]) + constant)
        beats_worst = size < len(keys) or score > -keys[0] or (score == -keys[0] and item < -ids[0])
        if beats_worst and is_open(catalogue, picker, user, item):
            size = offer(keys, ids, size, len(keys), score, item)
            if size == len(keys):
                bar = np.exp((-keys[0] - constant - 1e-10 * (abs(keys[0]) + abs(constant))) / n)
    return size, bar


@kernel
def _row(rows: Sparse, row: int) -> tuple[np.ndarray, np.ndarray]:
    first, end = rows.starts[row], rows.starts[row + 1]
    return rows.columns[first:end], rows.values[first:end]


@kernel
def _of(per_item: np.ndarray, item: int) -> float:
    """`per_item` may hold a single value, which is that of every item."""
    return per_item[np.uint64(item if len(per_item) > 1 else 0)]
