"""The lists that queries are answered from, and the order in which candidates are taken."""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.selection import Catalogue, Picker, is_open, take

# The kinds of list, by what keys them and what they hold.
DOUBLET = 0  # two items: target -> Eq. 3
SINGLE = 1  # one item: target -> Eq. 7
PAIR = 2  # one item: other item -> sessions that hold both
COEFFICIENT = 3  # two items: ALONE -> λ
THIRD = 4  # two items: third item -> support of the triplet
SUPPORT = 5  # one item: ALONE -> summed support of its triplets
TARGET = 6  # three items: target -> count
KEY_SIZES = (2, 1, 1, 2, 2, 1, 3)
ALONE = np.int32(-1)  # The target of a list that is a single number.

# A query has three slots, the latest item last. Its lists of each kind are keyed by these slots.
SLOTS = {1: ((0,), (1,), (2,)), 2: ((0, 1), (0, 2), (1, 2)), 3: ((0, 1, 2),)}

_TIE = 1e-12  # Equal sums of fractions differ in their last bits.


class Evidence(NamedTuple):
    """List l is the range starts[l]:starts[l + 1]. The last list is empty, so -1 never needs a test."""

    starts: np.ndarray  # int64
    targets: np.ndarray  # int32, ascending within a list
    values: np.ndarray  # float64
    by_value: np.ndarray  # int32: places within the list, by falling value and then by target


class Queries(NamedTuple):
    starts: np.ndarray  # int64: query q is items[starts[q]:starts[q + 1]]
    items: np.ndarray  # int32, in time order; -1 for an unknown item
    barred_starts: np.ndarray  # int64
    barred: np.ndarray  # int32: what each query's list may not hold


@kernel
def value_of(evidence: Evidence, which: int, target: int) -> float:
    """The target's value in one list, or 0."""
    low, end = evidence.starts[which], evidence.starts[which + 1]
    high = end
    while low < high:
        middle = (low + high) >> 1
        if evidence.targets[middle] < target:
            low = middle + 1
        else:
            high = middle
    return evidence.values[low] if low < end and evidence.targets[low] == target else 0.0


@kernel
def bar(queries: Queries, picker: Picker, query: int) -> None:
    for item in queries.barred[queries.barred_starts[query] : queries.barred_starts[query + 1]]:
        picker.barred[item] = query


@kernel
def beats(score: float, item: int, other_score: float, other: int) -> bool:
    if abs(score - other_score) <= _TIE * abs(score):
        return item < other
    return score > other_score


@kernel
def new_heap(items: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Places in `items`, from which `pop` takes the best."""
    heap = np.empty(len(items), np.int32)
    for place in range(len(items)):
        heap[place] = place
    for root in range(len(items) // 2 - 1, -1, -1):
        _sink(heap, len(items), root, items, scores)
    return heap


@kernel
def pop(heap: np.ndarray, size: int, items: np.ndarray, scores: np.ndarray) -> int:
    """Remove the best of the `size` places that are left."""
    best, heap[0] = heap[0], heap[size - 1]
    _sink(heap, size - 1, np.int64(0), items, scores)
    return best


@kernel
def take_best(
    catalogue: Catalogue,
    picker: Picker,
    query: int,
    items: np.ndarray,
    scores: np.ndarray,
    room: int,
    rival_score: float,
    rival: int,
) -> np.ndarray:
    """Take the best candidates that the rules allow, while they beat the rival. Returns their places, best first."""
    heap, chosen, count = new_heap(items, scores), np.empty(room, np.int32), 0
    for size in range(len(items), 0, -1):
        if count == room or not beats(scores[heap[0]], items[heap[0]], rival_score, rival):
            break
        place = pop(heap, size, items, scores)
        if is_open(catalogue, picker, query, items[place]):
            take(catalogue, picker, query, items[place])
            chosen[count] = place
            count += 1
    return chosen[:count]


@kernel
def _sink(heap: np.ndarray, size: int, root: int, items: np.ndarray, scores: np.ndarray) -> None:
    sinking = heap[root]
    while 2 * root + 1 < size:
        child = 2 * root + 1
        left, right = heap[child], heap[min(child + 1, size - 1)]
        if beats(scores[right], items[right], scores[left], items[left]):
            child, left = child + 1, right
        if not beats(scores[left], items[left], scores[sinking], items[sinking]):
            break
        heap[root], root = left, child
    heap[root] = sinking
