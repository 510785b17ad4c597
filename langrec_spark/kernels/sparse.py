"""Sparse rows: the one shape of profiles, neighbour lists and item weights."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.packing import offsets


class Sparse(NamedTuple):
    """Row r belongs to the user or item codes[r], and holds the entries starts[r]:starts[r + 1]. Codes ascend."""

    codes: np.ndarray  # int32
    starts: np.ndarray  # int64
    columns: np.ndarray  # int32
    values: np.ndarray  # float64, but float32 for item weights


def from_sorted(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Sparse:
    """From entries that are in row order."""
    first = np.flatnonzero(np.diff(rows, prepend=-1))
    return Sparse(
        rows[first].astype(np.int32), np.append(first, len(rows)), columns.astype(np.int32), values.astype(np.float64)
    )


def spread(rows: Sparse, per_row: np.ndarray) -> np.ndarray:
    """One number per row -> that number for each of the row's entries."""
    return np.repeat(per_row, np.diff(rows.starts))


def row_sums(rows: Sparse, per_entry: np.ndarray) -> np.ndarray:
    sums, filled = np.zeros(len(rows.codes)), np.diff(rows.starts) > 0
    sums[filled] = np.add.reduceat(per_entry, rows.starts[:-1][filled])
    return sums


def places(rows: Sparse) -> np.ndarray:
    """Each entry's place in its row, from 0."""
    return np.arange(len(rows.columns)) - spread(rows, rows.starts[:-1])


def where(rows: Sparse, wanted: np.ndarray) -> Sparse:
    """The wanted entries. Every row stays, if need be empty."""
    if wanted.all():
        return rows
    return Sparse(rows.codes, offsets(wanted)[rows.starts], rows.columns[wanted], rows.values[wanted])


def weighted(profiles: Sparse) -> Sparse:
    """Without the ratings of 0, which only mark an item as seen."""
    return where(profiles, profiles.values > 0)


def places_of(present: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Where each of `codes` is among the ascending `present`, or -1."""
    at = np.searchsorted(present, codes)
    return np.where(np.append(present, -1)[at] == codes, at, -1)


def rows_for(rows: Sparse, codes: np.ndarray) -> Sparse:
    """The rows of the ascending `codes`; one that is absent is empty."""
    at = places_of(rows.codes, codes)
    starts = offsets(np.append(np.diff(rows.starts), 0)[at])
    source = slice(None) if starts[-1] == len(rows.columns) else _ranges(rows.starts[at], starts)
    return Sparse(codes.astype(np.int32), starts, rows.columns[source], rows.values[source])


def between(rows: Sparse, first: int, end: int) -> Sparse:
    """The rows from place `first` up to `end`, without a copy of their entries."""
    own = slice(rows.starts[first], rows.starts[end])
    return Sparse(rows.codes[first:end], rows.starts[first : end + 1] - own.start, rows.columns[own], rows.values[own])


def stacked(pieces: Sequence[Sparse]) -> Sparse:
    """Pieces with different codes, as one."""
    codes = np.concatenate([np.empty(0, np.int32), *(piece.codes for piece in pieces)])
    lengths = np.concatenate([np.empty(0, np.int64), *(np.diff(piece.starts) for piece in pieces)])
    return filled(codes, lengths, pieces, np.float64)


def filled(codes: np.ndarray, lengths: np.ndarray, pieces: Iterable[Sparse], kind: type) -> Sparse:
    """As `stacked`, where all codes and lengths are known beforehand, so that a piece at a time need be in memory."""
    order = np.argsort(codes)
    starts = offsets(lengths[order])
    whole = Sparse(codes[order], starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], kind))
    for piece in pieces:
        at = np.searchsorted(whole.codes, piece.codes)
        in_one_run = len(at) and at[-1] - at[0] == len(at) - 1
        target = slice(starts[at[0]], starts[at[-1] + 1]) if in_one_run else _ranges(starts[at], piece.starts)
        whole.columns[target], whole.values[target] = piece.columns, piece.values
    return whole


def side_by_side(left: Sparse, right: Sparse) -> Sparse:
    """Two with the same codes: each row holds the entries of both."""
    ends = spread(right, left.starts[1:])
    columns, values = np.insert(left.columns, ends, right.columns), np.insert(left.values, ends, right.values)
    return Sparse(left.codes, left.starts + right.starts, columns, values)


def _ranges(firsts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """firsts[r], firsts[r] + 1, … for as many entries as row r has under `starts`."""
    return np.repeat(firsts - starts[:-1], np.diff(starts)) + np.arange(starts[-1])
