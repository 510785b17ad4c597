"""From rows of input to profiles."""

import numpy as np

from langrec_spark.kernels.sparse import Sparse, from_sorted, where

NO_ITEM = -1  # An entry in this column makes its row exist, and nothing more.
NEGLIGIBLE = 1e-60  # Products of smaller weights would underflow, so these count as 0.


def merged_entries(rule: str, row: np.ndarray, column: np.ndarray, value: np.ndarray, time: np.ndarray) -> Sparse:
    """One entry per (row, column), in column order. `rule` is latest, max or sum; equal times go to the larger value."""
    pair = (row.astype(np.int64) << 32) + column
    order = np.argsort(pair, kind="stable")
    first = np.flatnonzero(np.diff(pair[order], prepend=-2))
    if len(first) == len(pair):
        values = value[order]
    else:  # The order of arrival must not matter, even to the last bit of a sum.
        order = np.lexsort((value, time, pair) if rule == "latest" else (value, pair))
        last = np.append(first[1:], len(pair)) - 1
        values = np.add.reduceat(value[order], first) if rule == "sum" else value[order[last]]
    entries = from_sorted(row[order[first]], column[order[first]], values)
    return where(entries, entries.columns != NO_ITEM)


def damped(ratings: np.ndarray, min_rating: float, damping: str) -> np.ndarray:
    ratings = np.where(ratings >= max(min_rating, NEGLIGIBLE), ratings, 0.0)
    return np.log1p(ratings) if damping == "log" else np.sign(ratings) if damping == "binary" else ratings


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
