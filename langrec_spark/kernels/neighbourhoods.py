"""What the scorers of ratings read, and what they fill."""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.sparse import Sparse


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
