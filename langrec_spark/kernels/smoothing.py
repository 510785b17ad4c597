"""The four smoothed user models in one form: p(i|v) = seen(v, i) + alpha(v) · background(i).

Valcarce, Parapar and Barreiro, Eq. 4-7. Both the neighbour search and RM2 use them.
"""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.sparse import Sparse, row_sums, spread


class UserModels(NamedTuple):
    seen: np.ndarray  # per entry of the profiles
    alpha: np.ndarray  # per profile
    background: np.ndarray  # per item code


def smoothed(smoothing: str, parameter: float, profiles: Sparse, item_totals: np.ndarray) -> UserModels:
    """`profiles` holds ratings above 0. `item_totals` is |i| by item code, with 0 for an item outside I."""
    ratings = profiles.values
    totals = row_sums(profiles, ratings)
    totals[totals == 0] = 1  # An empty profile is nobody's neighbour; this only keeps its numbers finite.
    background = item_totals / item_totals.sum()
    if smoothing == "jm":
        scale, alpha = (1 - parameter) / totals, np.full(len(totals), parameter)
    elif smoothing == "discount":
        scale, alpha = 1 / totals, row_sums(profiles, np.minimum(ratings, parameter)) / totals
        ratings = np.maximum(ratings - parameter, 0)
    else:
        if smoothing == "additive":  # Dirichlet smoothing towards the uniform model, with μ = γ|I|.
            items = np.count_nonzero(item_totals)
            parameter, background = parameter * items, (item_totals > 0) / items
        scale, alpha = 1 / (totals + parameter), parameter / (totals + parameter)
    seen = spread(profiles, scale)
    seen *= ratings
    return UserModels(seen, alpha, background)
