"""A binary heap in two arrays, with the best on top: the higher key, then the lower id."""

import numpy as np

from langrec_spark.kernels.jit import kernel


@kernel
def sink(keys: np.ndarray, ids: np.ndarray, size: int, at: int, key: float, id_: int) -> None:
    """Put (key, id_) in place of the entry `at`, and let it sink to where it belongs."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            left, right = keys[child], keys[child + 1]
            child += (right > left) | ((right == left) & (ids[child + 1] < ids[child]))
        if key > keys[child] or (key == keys[child] and id_ < ids[child]):
            break
        keys[at], ids[at] = keys[child], ids[child]
        at = child
    keys[at], ids[at] = key, id_


@kernel
def heapify(keys: np.ndarray, ids: np.ndarray, size: int) -> None:
    for at in range(size // 2 - 1, -1, -1):
        sink(keys, ids, size, at, keys[at], ids[at])


@kernel
def drop_top(keys: np.ndarray, ids: np.ndarray, size: int) -> int:
    """Returns the new size."""
    sink(keys, ids, size - 1, size - size, keys[size - 1], ids[size - 1])  # A literal 0 would compile sink again.
    return size - 1


@kernel
def offer(keys: np.ndarray, ids: np.ndarray, size: int, most: int, key: float, id_: int) -> int:
    """Keep the best `most` of all that is offered; returns the new size.

    Keys and ids are stored negated, which puts the worst on top: once the heap is full, -keys[0] is the bar.
    """
    key, negated = -key, np.int32(-id_)
    if size < most:
        keys[size], ids[size] = key, negated
        if size + 1 == most:
            heapify(keys, ids, most)
        return size + 1
    if key < keys[0] or (key == keys[0] and negated > ids[0]):
        sink(keys, ids, size, size - size, key, negated)
    return size


@kernel
def drain(keys: np.ndarray, ids: np.ndarray, size: int) -> None:
    """Turn what `offer` kept into plain keys and ids, best first."""
    heapify(keys, ids, size)
    while size:
        key, id_ = -keys[0], -ids[0]
        size = drop_top(keys, ids, size)
        keys[size], ids[size] = key, id_
