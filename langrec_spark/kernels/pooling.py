"""Many rows held narrowly, of which a few at a time are wanted as `Sparse`."""

import numpy as np

from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.packing import offsets
from langrec_spark.kernels.sparse import Sparse, places_of


def taken(rows: Sparse, codes: np.ndarray) -> Sparse:
    """The rows of those of `codes` that are present. Several times quicker than `rows_for`, which needs no numba."""
    at = places_of(rows.codes, codes)
    at = at[at >= 0]
    starts = offsets(rows.starts[at + 1] - rows.starts[at])
    own = Sparse(rows.codes[at], starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], rows.values.dtype))
    copy_rows(rows, None, at, own, np.arange(len(at)))
    return own


@kernel
def copy_rows(source: Sparse, levels: np.ndarray | None, rows: np.ndarray, target: Sparse, places: np.ndarray) -> None:
    """Row rows[r] of `source` becomes row places[r] of `target`. With `levels`, its values are places in them."""
    for r in range(len(rows)):
        first, end, to = source.starts[rows[r]], source.starts[rows[r] + 1], target.starts[places[r]]
        for at in range(np.uint64(end - first)):
            target.columns[np.uint64(to) + at] = source.columns[np.uint64(first) + at]
            value = source.values[np.uint64(first) + at]
            target.values[np.uint64(to) + at] = value if levels is None else levels[value]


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
