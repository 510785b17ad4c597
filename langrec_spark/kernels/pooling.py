"""Many rows held narrowly, of which a few at a time are wanted as `Sparse`."""

import numpy as np

from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.sparse import Sparse


@kernel
def copy_rows(source: Sparse, levels: np.ndarray, rows: np.ndarray, target: Sparse, places: np.ndarray) -> None:
    """Row rows[r] of `source`, whose values are places in `levels`, becomes row places[r] of `target`."""
    for r in range(len(rows)):
        first, end, to = source.starts[rows[r]], source.starts[rows[r] + 1], target.starts[places[r]]
        for at in range(np.uint64(end - first)):
            target.columns[np.uint64(to) + at] = source.columns[np.uint64(first) + at]
            target.values[np.uint64(to) + at] = levels[source.values[np.uint64(first) + at]]


@kernel
def next_batch(links: Sparse, first: int, lengths: np.ndarray, most: int) -> tuple[int, np.ndarray]:
    """The longest run of rows from `first` whose distinct columns have `most` between their `lengths`.

    Returns where it ends, and for each column the first of those rows to have it, or else a row at or past the end.
    """
    first_in, load = np.full(len(lengths), len(links.codes), np.int32), 0
    for row in range(first, len(links.codes)):
        for column in links.columns[links.starts[row] : links.starts[row + 1]]:
            if first_in[column] > row:
                first_in[column] = row
                load += lengths[column]
        if load > most:
            return row, first_in
    return len(links.codes), first_in
