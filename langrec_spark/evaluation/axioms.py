"""Testing the formulas against their axioms, on every small collection that meets an axiom's premises.

Collections come smallest first, by number of ratings and then by their sum, so a counterexample is minimal.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from langrec_spark.kernels.similarity import candidate_weights, query_weights
from langrec_spark.kernels.smoothing import smoothed
from langrec_spark.kernels.sparse import Sparse, from_sorted

Collection = dict[str, dict[str, float]]  # user -> item -> rating; u comes first, then v
_TIE = 1e-11


@dataclass(frozen=True)
class Verdict:
    """`holds`; `neutral`, if the two scores always tie; or `fails`. The last two come with an example."""

    outcome: str
    cases: int
    example: Collection | None = None
    scores: tuple[float, float] | None = None  # The one that should be higher, and the other.


def verdict(cases: Sequence[Collection], scores: Callable[[Collection], tuple[float, float]]) -> Verdict:
    """A failure shows the smallest case in the wrong order or, if there is none, the smallest tie."""
    tie, ties = None, 0
    for number, case in enumerate(cases, 1):
        better, worse = scores(case)
        if abs(better - worse) <= _TIE * max(abs(better), abs(worse)):
            tie, ties = tie or (case, (better, worse)), ties + 1
        elif better < worse:
            return Verdict("fails", number, case, (better, worse))
    return (
        Verdict("neutral" if ties == len(cases) else "fails", len(cases), *tie) if tie else Verdict("holds", len(cases))
    )


def user_specificity(scale: Sequence[float], extra: int) -> list[Collection]:
    """Definition 1: v and w share the same items with u and rate them as u does, and |v| < |w|."""
    cases = _grown(lambda r: {"u": {"a": r}, "v": {"a": r}, "w": {"a": r}}, ["uvw", "u", "v", "w"], scale, extra)
    return [case for case in cases if sum(case["v"].values()) < sum(case["w"].values())]


def item_specificity(scale: Sequence[float], extra: int) -> list[Collection]:
    """Definition 2: v shares j with u where w shares k, all rated alike, |v| = |w|, and x makes |j| < |k|."""
    cases = _grown(
        lambda r: {"u": {"j": r, "k": r}, "v": {"j": r}, "w": {"k": r}, "x": {"k": min(scale)}},
        ["uvw", "u", "v", "w"], scale, extra,
    )  # fmt: skip
    return [case for case in cases if sum(case["v"].values()) == sum(case["w"].values())]


def idf_effect(scale: Sequence[float], extra: int) -> list[Collection]:
    """u's neighbour v rates j as it rates k, a second neighbour w may rate neither, and x makes k the more popular."""
    low = min(scale)
    return _grown(
        lambda r: {"u": {"a": low}, "v": {"a": low, "j": r, "k": r}, "x": {"k": low}},
        ["uv", "uw", "u", "v"], scale, extra,
    )  # fmt: skip


def similarities(similarity: str, parameter: float, case: Collection) -> tuple[float, float]:
    """f(u, v) and f(u, w), from the weights that the neighbour search uses."""
    profiles, totals, _ = _arrays(case)
    weights, offsets = candidate_weights(similarity, parameter, profiles, totals)
    query = _dense(profiles, query_weights(similarity, profiles))[0]
    scores = _dense(profiles, weights) @ query + offsets * query.sum()
    return float(scores[1]), float(scores[2])


def rm2_scores(smoothing: str, parameter: float, case: Collection) -> tuple[float, float]:
    """The scores of j and k for u (Eq. 2 with uniform priors), from the user models that RM2 uses."""
    profiles, totals, items = _arrays(case)
    seen, alpha, background = smoothed(smoothing, parameter, profiles, totals)
    models = (_dense(profiles, seen) + np.outer(alpha, background))[[user in "vw" for user in case]]
    own = [items.index(item) for item in case["u"]]
    scores = np.log(models.T @ models[:, own] / len(models)).sum(axis=1) + (len(own) - 1) * np.log(len(items))
    return float(scores[items.index("j")]), float(scores[items.index("k")])


def _grown(
    start: Callable[[float], Collection], raters: Sequence[str], scale: Sequence[float], extra: int
) -> list[Collection]:
    """Each start, with every choice of new items that adds at most `extra` ratings. `raters` rate a new item alike."""

    def cases() -> Iterator[Collection]:
        kinds = list(itertools.product(raters, scale))
        for count in range(extra + 1):
            for added in itertools.combinations_with_replacement(kinds, count):
                if sum(len(users) for users, _ in added) > extra:
                    continue
                for case in map(start, scale):
                    for item, (users, rating) in zip("bcdefgh", added, strict=False):
                        for user in users:
                            case.setdefault(user, {})[item] = rating
                    yield case

    def size(case: Collection) -> tuple[int, float]:
        ratings = [rating for rated in case.values() for rating in rated.values()]
        return len(ratings), sum(ratings)

    return sorted(cases(), key=size)


def _arrays(case: Collection) -> tuple[Sparse, np.ndarray, list[str]]:
    items = sorted({item for rated in case.values() for item in rated})
    entries = [(user, items.index(i), r) for user, rated in enumerate(case.values()) for i, r in sorted(rated.items())]
    profiles = from_sorted(*map(np.array, zip(*entries, strict=True)))
    return profiles, np.bincount(profiles.columns, profiles.values), items


def _dense(profiles: Sparse, values: np.ndarray) -> np.ndarray:
    table = np.zeros((len(profiles.codes), profiles.columns.max() + 1))
    table[np.repeat(profiles.codes, np.diff(profiles.starts)), profiles.columns] = values
    return table
