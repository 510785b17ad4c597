"""Arrays as binary cells. Spark copies a cell in one move, but an array column one element at a time."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


def cells(values: np.ndarray, starts: np.ndarray) -> list[bytes]:
    """One cell per run of values: values[starts[r]:starts[r + 1]]."""
    data = values.tobytes()
    return [data[start:end] for start, end in pairwise((starts * values.itemsize).tolist())]


def joined(column: Iterable[bytes], dtype: DTypeLike) -> np.ndarray:
    """The values of all cells, end to end, in a writable array: numba would compile again for a read-only one."""
    return np.frombuffer(bytearray().join(column), dtype)


def from_arrow(chunks: Iterable[Any], dtype: DTypeLike) -> np.ndarray:
    """Whole Arrow arrays, end to end. Their own to_numpy imports pandas, which `show` has no time for."""
    arrays = (np.frombuffer(chunk.buffers()[1], dtype, len(chunk)) for chunk in chunks if len(chunk))
    return np.concatenate([np.empty(0, dtype), *arrays])


def starts_of(column: Sequence[bytes], dtype: DTypeLike) -> np.ndarray:
    """Where each cell begins in `joined`, and then where the last one ends."""
    return offsets(np.fromiter(map(len, column), np.int64, len(column)) // np.dtype(dtype).itemsize)


def offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))
