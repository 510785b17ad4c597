"""From rows of input to profiles."""

import numpy as np

from langrec_spark.kernels.sparse import Sparse, from_sorted, where

NO_ITEM = -1  # An entry in this column makes its row exist, and nothing more.
NEGLIGIBLE = 1e-60  # Products of smaller weights would underflow, so these count as 0.


def merged_entries(
    rule: str, min_rating: float, damping: str,
    row: np.ndarray, column: np.ndarray, value: np.ndarray, time: np.ndarray, decay: np.ndarray,
) -> Sparse:  # fmt: skip
    """One weight per (row, column), in column order. `rule` is latest, max or sum; at equal times the larger wins.

    `time` and `decay` may be empty. `value` is already multiplied by `decay`; `min_rating` and `damping` undo that.
    """
    pair = (row.astype(np.int64) << 32) + column
    order = np.argsort(pair)
    first = np.flatnonzero(np.diff(pair[order], prepend=-2))
    if len(first) < len(pair):  # The order of arrival must not matter, even to the last bit of a sum.
        order = np.lexsort([key for key in (decay, value, time) if len(key)] + [pair])
    last = order[np.append(first[1:], len(pair)) - 1]

    def merged(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[order], first) if rule == "sum" else values[last]

    faded = merged(value)
    fresh = merged(value / decay) if len(decay) else faded
    weights = np.where((fresh >= min_rating * (1 - 1e-12)) & (faded >= NEGLIGIBLE), faded, 0.0)
    if damping != "none":
        fading = np.divide(weights, fresh, out=np.zeros_like(weights), where=weights > 0)
        weights = fading * (np.log1p(fresh) if damping == "log" else 1)
    entries = from_sorted(row[last], column[last], weights)
    return where(entries, entries.columns != NO_ITEM)


def column_sums(profiles: Sparse) -> dict[str, np.ndarray]:
    """Per column: its count, and its sum in four parts of 26 bits, which add up exactly and so in any order."""
    counts = np.bincount(profiles.columns)
    present = np.flatnonzero(counts)
    sums, rest = {"column": present.astype(np.int32), "count": counts[present]}, profiles.values
    for index, scale in enumerate((1.0, 2.0**26, 2.0**52, None)):
        part = np.floor(rest * scale) / scale if scale else rest
        sums[f"part{index}"] = np.bincount(profiles.columns, part)[present].astype(np.float64)
        rest = rest - part
    return sums
