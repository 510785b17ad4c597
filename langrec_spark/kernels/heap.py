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
