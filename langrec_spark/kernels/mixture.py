"""The linear scorers: RM1, a mixture of the neighbours' models, and its blend with an item side."""

import numpy as np

from langrec_spark.kernels.heap import drop_top, heapify
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.neighbourhoods import Lists, Neighbourhoods, without_noise
from langrec_spark.kernels.selection import Catalogue, Picker, fill_from_popularity, is_open, take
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
    factors = np.zeros((len(profiles.codes), 2))
    for user in range(len(profiles.codes)):
        count, mean_alpha, filled = np.int64(0), 0.0, np.int64(0)
        for at in range(priors.starts[user], priors.starts[user + 1]):
            count = _add(seen, priors.columns[at], priors.values[at], user_side, is_touched, touched, count)
            mean_alpha += priors.values[at] * alpha[priors.columns[at]]
        rated_by_neighbours = count
        count = _add_item_side(profiles, user, item_weights, item_side, is_touched, touched, count)
        for item in touched[:count]:
            user_side[item] = (user_side[item] + mean_alpha * background[item]) * novelty[item]
            item_side[item] *= novelty[item]
        # The scales ignore the rules, so that a rule never changes the order of the items that it lets through.
        for at in range(profiles.starts[user], profiles.starts[user + 1]):
            is_touched[profiles.columns[at]] = False
        best_user_side, best_item_side = 0.0, 0.0
        for item in touched[:count]:
            if is_touched[item]:
                best_user_side = max(best_user_side, user_side[item])
                best_item_side = max(best_item_side, item_side[item])
        if not item_share:
            factors[user, 0] = 1
        elif best_user_side > 0:
            factors[user, 0] = (1 - item_share) / best_user_side
        if best_item_side > 0:
            factors[user, 1] = item_share / best_item_side

        for at in range(barred.starts[user], barred.starts[user + 1]):
            picker.barred[barred.columns[at]] = user
        size = 0
        for place in range(count):
            item = touched[place]
            score = factors[user, 0] * user_side[item] + factors[user, 1] * item_side[item]
            keys[size], ids[size] = without_noise(score), item
            size += (place < rated_by_neighbours or item_side[item] > 0) and picker.barred[item] != user
            user_side[item], item_side[item], is_touched[item] = 0, 0, False
        heapify(keys, ids, size)
        while size and filled < lists.items.shape[1]:
            top = np.int64(ids[0])
            if is_open(catalogue, picker, user, top):
                take(catalogue, picker, user, top)
                lists.items[user, filled], lists.scores[user, filled] = top, keys[0]
                filled += 1
            size = drop_top(keys, ids, size)
        lists.scored[user] = filled
        lists.lengths[user] = fill_from_popularity(
            catalogue, picker, user, lists.items[user], lists.scores[user], filled
        )
    return factors


@kernel
def _add_item_side(
    profiles: Sparse,
    user: int,
    weights: Sparse,
    sums: np.ndarray,
    is_touched: np.ndarray,
    touched: np.ndarray,
    count: int,
) -> int:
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
