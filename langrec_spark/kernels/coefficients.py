"""The greedy grid search for the coefficients of Eq. 9."""

import numpy as np

from langrec_spark.kernels.evidence import Evidence, new_heap, pop, value_of
from langrec_spark.kernels.jit import kernel

GRID = np.array([10, 9, 11, 8, 12, 7, 13, 6, 14, 5, 15]) / 10  # In order of preference: nearest 1, then the lower.

_DEPTH = 10  # MARp looks at the first 5 and the first 10.
_WHOLE = 2520  # Divisible by 1 to 10, so that sums of precisions are integers and tie exactly.
_TIER = 8.0  # More than any sum of three weighted probabilities, so one number orders by tier and then by score.


@kernel
def fit(
    evidence: Evidence,
    truths: np.ndarray,
    doublets: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    coefficients: np.ndarray,
    item_count: int,
) -> None:
    """Set `coefficients[order[d]]`, for one d after another, to the value with the best MARp.

    Triplet r has the target list `truths[r]` and the doublet lists `doublets[r]`, which also index `coefficients`.
    The d-th doublet is at `places[starts[d]:starts[d + 1]]` in the flattened `doublets`. Only the three doublet tiers
    matter: where they leave room in the first z, their order does not change the precision at z.
    """
    place_of = np.full(item_count, -1, np.int32)
    for d in range(len(order)):
        totals = np.zeros(len(GRID), np.int64)
        for place in places[starts[d] : starts[d + 1]]:
            items, rest, own = _contenders(evidence, doublets[place // 3], place % 3, coefficients, place_of)
            _add_precisions(evidence, truths[place // 3], items, rest, own, totals)
        coefficients[order[d]] = GRID[totals.argmax()]


@kernel
def _contenders(
    evidence: Evidence, lists: np.ndarray, slot: int, coefficients: np.ndarray, place_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The targets that some λ puts in the first ten. Each has the key rest + λ·own."""
    starts, size, count = evidence.starts, 0, 0
    for which in lists:
        size += starts[which + 1] - starts[which]
    items, rest, own = np.empty(size, np.int32), np.zeros(size), np.zeros(size)
    for other in range(3):
        for entry in range(starts[lists[other]], starts[lists[other] + 1]):
            item, p = evidence.targets[entry], evidence.values[entry]
            if place_of[item] < 0:
                place_of[item], items[count] = count, item
                count += 1
            rest[place_of[item]] += _TIER + (0.0 if other == slot else p * coefficients[lists[other]])
            own[place_of[item]] += p if other == slot else 0.0
    surest = np.zeros(_DEPTH)  # The ten best keys at the lowest λ, falling.
    for place in range(count):
        place_of[items[place]] = -1
        key = rest[place] + 0.5 * own[place]
        if key > surest[-1]:
            for rank in range(_DEPTH):
                surest[rank], key = max(surest[rank], key), min(surest[rank], key)
    kept = 0
    for place in range(count):
        if rest[place] + 1.5 * own[place] >= surest[-1] - 1e-9:
            items[kept], rest[kept], own[kept] = items[place], rest[place], own[place]
            kept += 1
    return items[:kept], rest[:kept], own[:kept]


@kernel
def _add_precisions(
    evidence: Evidence, truth: int, items: np.ndarray, rest: np.ndarray, own: np.ndarray, totals: np.ndarray
) -> None:
    start, length = evidence.starts[truth], evidence.starts[truth + 1] - evidence.starts[truth]
    short, long = min(_DEPTH // 2, length), min(_DEPTH, length)
    short_bar = evidence.values[start + evidence.by_value[start + short - 1]]
    long_bar = evidence.values[start + evidence.by_value[start + long - 1]]
    counts, keys = np.empty(len(items)), np.empty(len(items))
    for place in range(len(items)):
        counts[place] = value_of(evidence, truth, items[place])
    for step in range(len(GRID)):
        for place in range(len(items)):
            keys[place] = rest[place] + GRID[step] * own[place]
        heap, short_hits, long_hits = new_heap(items, keys), 0, 0
        for rank in range(min(_DEPTH, len(items))):
            count = counts[pop(heap, len(items) - rank, items, keys)]
            short_hits += rank < _DEPTH // 2 and count >= short_bar
            long_hits += count >= long_bar
        totals[step] += min(short_hits, short) * _WHOLE // short + min(long_hits, long) * _WHOLE // long
