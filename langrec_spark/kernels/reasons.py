"""Why items got their scores. A score is its base plus its parts from the user's own items.

The parts from neighbours split the same amount another way, less what the item side of a blend added.
"""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.neighbourhoods import Neighbourhoods
from langrec_spark.kernels.sparse import Sparse


class Reasons(NamedTuple):
    """For m items of one user, who has k neighbours and n items."""

    neighbours: np.ndarray  # (k,) codes
    own_items: np.ndarray  # (n,) codes
    base: np.ndarray  # (m,): the score if no neighbour had rated the item, and no item were similar to it
    from_neighbours: np.ndarray  # (m, k)
    from_own_items: np.ndarray  # (m, n)


def rm2_reasons(block: Neighbourhoods, user: int, items: np.ndarray) -> Reasons:
    """Each own item j adds one logarithm to the score. Its rise over the base is shared among the item's raters."""
    own, rows, prior = _parts(block, user)
    joint = prior[:, None] * (_dense(block.seen, rows, own) + np.outer(block.alpha[rows], block.background[own]))
    rated = _dense(block.seen, rows, items).T
    unrated, excess = np.outer(block.background[items], block.alpha[rows] @ joint), rated @ joint
    rise = np.log1p(excess / unrated)
    base = np.log(unrated).sum(axis=1) + (1 - len(own)) * block.log_prior[items]
    per_excess = np.divide(rise, excess, out=np.zeros_like(rise), where=excess > 0)
    return Reasons(block.seen.codes[rows], own, base, rated * (per_excess @ joint.T), rise)


def mixture_reasons(
    block: Neighbourhoods, item_weights: Sparse, factors: np.ndarray, user: int, items: np.ndarray
) -> Reasons:
    """A neighbour's part is shared among the own items that they have too, by how much of their model each takes."""
    own, rows, prior = _parts(block, user)
    novelty = np.exp(-block.log_prior[items]) / np.count_nonzero(block.background)
    from_neighbours = factors[0] * novelty[:, None] * _dense(block.seen, rows, items).T * prior
    shared = _dense(block.seen, rows, own) + np.outer(block.alpha[rows], block.background[own])
    ratings = block.profiles.values[block.profiles.starts[user] : block.profiles.starts[user + 1]]
    from_item_side = factors[1] * novelty[:, None] * _dense(item_weights, own, items).T * ratings
    from_own_items = from_neighbours @ (shared / shared.sum(axis=1, keepdims=True)) + from_item_side
    base = factors[0] * novelty * block.background[items] * (prior @ block.alpha[rows])
    return Reasons(block.seen.codes[rows], own, base, from_neighbours, from_own_items)


def _parts(block: Neighbourhoods, user: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    links = slice(block.priors.starts[user], block.priors.starts[user + 1])
    own = block.profiles.columns[block.profiles.starts[user] : block.profiles.starts[user + 1]]
    return own, block.priors.columns[links], block.priors.values[links]


@kernel
def _dense(matrix: Sparse, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The cells of these rows and columns. Each row of `matrix` is in column order."""
    cells = np.zeros((len(rows), len(columns)))
    for a, row in enumerate(rows):
        present = matrix.columns[matrix.starts[row] : matrix.starts[row + 1]]
        for b, column in enumerate(columns):
            at = np.searchsorted(present, column)
            if at < len(present) and present[at] == column:
                cells[a, b] = matrix.values[matrix.starts[row] + at]
    return cells
