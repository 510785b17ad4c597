"""Recommenders from outside Spark, for `make quality`: EASE and the ALS of the `implicit` library."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import csr_matrix

Scorer = Callable[[np.ndarray], np.ndarray]  # Users -> their scores for every item.
Setting = dict[str, Any]

WEIGHTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "binary": np.sign,
    "log": lambda ratings: np.log1p(ratings) / np.log1p(ratings).mean(),
    "rating": lambda ratings: ratings / ratings.mean(),
}


def ease(ratings: csr_matrix, weights: str, penalty: float) -> Scorer:
    """Steck (WWW 2019): B = 1 - P / diag(P), with P the inverse of XᵀX + penalty. Seen items' scores are not needed."""
    x = _weighted(ratings, weights)
    if x.shape[0] < x.shape[1] // 2:  # Woodbury's identity: the smaller inverse is among users.
        solved = (x.T @ _inverse(x @ x.T, penalty)).T
        diagonal = 1 - np.asarray(x.multiply(solved).sum(axis=0)).ravel()
        return lambda users: -penalty * solved[users] / diagonal
    inverse = _inverse(x.T @ x, penalty)
    return lambda users: -(x[users] @ inverse) / inverse.diagonal()


def als(ratings: csr_matrix, weights: str, rank: int, alpha: float, penalty: float) -> Scorer:
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    confidence = _weighted(ratings, weights)
    confidence.data = 1 + alpha * confidence.data
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(rank, regularization=penalty, iterations=10, random_state=0, use_gpu=False)
        model.fit(confidence, show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def climbed(start: Setting, axes: dict[str, list[Any]], quality: Callable[[Setting], float]) -> Setting:
    """The best setting that steps to a next value, along one axis or two at once, can reach."""
    known: dict[str, float] = {}

    def measured(setting: Setting) -> float:
        if (key := str(setting)) not in known:
            known[key] = quality(setting)
        return known[key]

    def steps(setting: Setting) -> Iterator[Setting]:
        yield setting
        for names in (*([name] for name in axes), ["alpha", "penalty"]):  # These two trade off along a ridge.
            for step in (-1, 1) * (set(names) <= set(axes)):
                places = {name: axes[name].index(setting[name]) + step for name in names}
                if all(0 <= place < len(axes[name]) for name, place in places.items()):
                    yield setting | {name: axes[name][place] for name, place in places.items()}

    while (best := max(steps(start), key=measured)) != start:
        start = best
    return best


def _weighted(ratings: csr_matrix, weights: str) -> csr_matrix:
    x = ratings.astype(np.float32)
    x.eliminate_zeros()
    x.data = WEIGHTS[weights](x.data)
    return x


def _inverse(gram: csr_matrix, penalty: float) -> np.ndarray:
    dense = gram.toarray(order="F")
    dense[np.diag_indices_from(dense)] += penalty
    return np.ascontiguousarray(scipy.linalg.inv(dense, overwrite_a=True, check_finite=False, assume_a="pos").T)
