"""The rows of other users or items that a task got. It holds them in 5 bytes an entry, and widens some at a time."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from langrec_spark.errors import InputError
from langrec_spark.kernels import sparse
from langrec_spark.kernels.packing import offsets
from langrec_spark.kernels.pooling import copy_rows, next_batch
from langrec_spark.kernels.sparse import Sparse
from langrec_spark.models.ratings.cells import piece_of
from langrec_spark.models.ratings.planning import POOL_ENTRIES


def too_large(entries: int, limit: int) -> InputError:
    return InputError(f"One neighbourhood holds {entries:,} ratings, and a task may hold {limit:,}. Lower k or item_k.")


class Pool:
    def __init__(self, *parts: pd.DataFrame) -> None:
        """Each part holds records of shards. A row may come more than once."""
        self._pieces = [_narrowed(piece_of(record)) for part in parts for record in part.to_dict("records")]
        size = max((piece.codes.max(initial=0) for piece, _ in self._pieces), default=0) + 1
        self._piece, self._row, self._length = (np.zeros(size, np.int32) for _ in range(3))
        for number, (piece, _) in enumerate(self._pieces):
            self._piece[piece.codes], self._row[piece.codes] = number, np.arange(len(piece.codes))
            self._length[piece.codes] = np.diff(piece.starts)

    def lengths(self, codes: np.ndarray) -> np.ndarray:
        """The entries of each of these rows, which are all in the pool."""
        return self._length[codes]

    def rows(self, codes: np.ndarray) -> Sparse:
        """`codes` ascend, and are all in the pool."""
        starts, pieces = offsets(self._length[codes]), self._piece[codes]
        rows = Sparse(codes.astype(np.int32), starts, np.empty(starts[-1], np.int32), np.empty(starts[-1]))
        for number, places in pd.Series(pieces).groupby(pieces).indices.items():
            copy_rows(*self._pieces[number], self._row[codes[places]], rows, places)
        return rows

    def batches(self, links: Sparse, aim: int = POOL_ENTRIES) -> Iterator[tuple[Sparse, Sparse]]:
        """At least one batch of the links' rows, each with the rows that its columns name.

        Those hold at most `aim` entries, unless a single row of the links names more.
        """
        first, count = 0, len(links.codes)
        while True:
            end, first_in = next_batch(links, first, self._length, min(aim, POOL_ENTRIES))
            if end == first < count:
                if (entries := self._length[first_in == first].sum()) > POOL_ENTRIES:
                    raise too_large(entries, POOL_ENTRIES)
                end += 1
            yield sparse.between(links, first, end), self.rows(np.flatnonzero(first_in < end))
            if (first := end) == count:
                return

    def slices(self, codes: np.ndarray, count: int) -> Iterator[Sparse]:
        """The rows of `codes` in `count` slices, each with other columns."""
        if count == 1:
            yield self.rows(codes)
            return
        groups = np.array_split(codes, math.ceil(4 * self._length[codes].sum() / POOL_ENTRIES) or 1)
        for number in range(count):
            yield sparse.stacked(
                [sparse.where(rows, rows.columns % count == number) for rows in map(self.rows, groups)]
            )


def _narrowed(rows: Sparse) -> tuple[Sparse, np.ndarray]:
    places, levels = pd.factorize(rows.values)
    return rows._replace(values=places.astype(np.uint8 if len(levels) <= 256 else np.uint32)), levels
