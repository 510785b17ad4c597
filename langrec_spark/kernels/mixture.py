"""The linear scorers: RM1, a mixture of the neighbours' models, and its blend with an item side."""

import numpy as np

from langrec_spark.kernels.heap import offer
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.neighbourhoods import Lists, Neighbourhoods, without_noise
from langrec_spark.kernels.selection import Catalogue, Picker, fill_from_popularity, is_open, take_offered
from langrec_spark.kernels.sparse import Sparse


@kernel
def mixture_lists(
    block: Neighbourhoods, item_weights: Sparse, item_share: float, catalogue: Catalogue, picker: Picker, lists: Lists
) -> np.ndarray:
    """The user side is Σ_v p(v) p(i|v), and the item side Σ_j r(u, j) item_weights[j, i]. Both are divided by |I| p(i).

    With an item share of 0 the score is the user side. Otherwise each side is scaled by its best unseen item, and they
    are mixed. Returns the factors (users, 2) that the two sides got. `item_weights` has a row for every item.
    """
    profiles, barred, priors, seen, alpha, background, log_prior = block
    items = len(background)
    novelty = np.exp(-log_prior) / max(np.count_nonzero(background), 1)
    user_side, item_side, is_touched = np.zeros(items), np.zeros(items), np.zeros(items, np.bool_)
    touched, keys, ids = np.empty(items + 1, np.uint32), np.empty(items), np.empty(items, np.int32)
    votes, factors = np.empty(items), np.zeros((len(profiles.codes), 2))
    for user in range(len(profiles.codes)):
        count, mean_alpha = np.int64(0), 0.0
        for at in range(priors.starts[user], priors.starts[user + 1]):
            count = _add(seen, priors.columns[at], priors.values[at], user_side, is_touched, touched, count)
            mean_alpha += priors.values[at] * alpha[priors.columns[at]]
        rated_by_neighbours = count
        count = _add_item_side(profiles, user, item_weights, item_side, is_touched, touched, count)
        # The scales ignore the rules, so that a rule never changes the order of the items that it lets through.
        for at in range(profiles.starts[user], profiles.starts[user + 1]):
            is_touched[profiles.columns[at]] = False
        best_user_side, best_item_side = 0.0, 0.0
        for place in range(np.uint64(count)):  # The only pass that jumps about among all items.
            item = touched[place]
            keys[place] = (user_side[item] + mean_alpha * background[item]) * novelty[item]
            votes[place] = item_side[item] * novelty[item]
            if is_touched[item]:
                best_user_side, best_item_side = max(best_user_side, keys[place]), max(best_item_side, votes[place])
            user_side[item], item_side[item], is_touched[item] = 0, 0, False
        if not item_share:
            factors[user, 0] = 1
        elif best_user_side > 0:
            factors[user, 0] = (1 - item_share) / best_user_side
        if best_item_side > 0:
            factors[user, 1] = item_share / best_item_side

        for at in range(barred.starts[user], barred.starts[user + 1]):
            picker.barred[barred.columns[at]] = user
        size, of_users, of_items = 0, factors[user, 0], factors[user, 1]
        for place in range(count):
            keys[size], ids[size] = without_noise(of_users * keys[place] + of_items * votes[place]), touched[place]
            size += (place < rated_by_neighbours) | (votes[place] > 0)
        _list_best(keys[:size], ids, catalogue, picker, user, lists)
    return factors


@kernel
def _list_best(
    values: np.ndarray, candidates: np.ndarray, catalogue: Catalogue, picker: Picker, user: int, lists: Lists
) -> None:
    items, scores, filled = lists.items[user], lists.scores[user], np.int64(0)
    keys, ids = np.empty_like(scores), np.empty_like(items)
    while filled < len(items):  # Another round replaces those whose category filled up.
        missing, size, bar = len(items) - filled, np.int64(0), -np.inf
        for place in range(len(values)):
            if values[place] >= bar and is_open(catalogue, picker, user, np.int64(candidates[place])):
                size = offer(keys, ids, size, missing, values[place], np.int64(candidates[place]))
                bar = -keys[0] if size == missing else bar
        filled = take_offered(catalogue, picker, user, keys, ids, size, items, scores, filled)
        if size < missing:
            break
    lists.scored[user] = filled
    lists.lengths[user] = fill_from_popularity(catalogue, picker, user, items, scores, filled)


@kernel
def _add_item_side(
    profiles: Sparse, user: int, weights: Sparse, sums: np.ndarray, is_touched: np.ndarray, touched: np.ndarray,
    count: int,
) -> int:  # fmt: skip
    own, work = range(profiles.starts[user], profiles.starts[user + 1]), 0
    for at in own:
        work += weights.starts[profiles.columns[at] + 1] - weights.starts[profiles.columns[at]]
    if work < len(sums):
        for at in own:
            count = _add(weights, profiles.columns[at], profiles.values[at], sums, is_touched, touched, count)
        return count
    # With this many votes it is quicker to look afterwards for the items that got one.
    for at in own:
        row, rating = profiles.columns[at], profiles.values[at]
        for entry in range(np.uint64(weights.starts[row]), np.uint64(weights.starts[row + 1])):
            sums[np.uint32(weights.columns[entry])] += rating * weights.values[entry]
    for item in range(len(sums)):
        if sums[item] and not is_touched[item]:
            touched[count], is_touched[item] = item, True
            count += 1
    return count


@kernel
def _add(
    rows: Sparse, row: int, weight: float, sums: np.ndarray, is_touched: np.ndarray, touched: np.ndarray, count: int
) -> int:
    for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
        item = np.uint32(rows.columns[at])
        touched[np.uint64(count)] = item
        count += not is_touched[item]
        is_touched[item] = True
        sums[item] += weight * rows.values[at]
    return count
