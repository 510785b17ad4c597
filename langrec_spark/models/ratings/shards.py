"""A sparse matrix on Spark: row `code` lives in shard `code % count`, which is a few records of binary cells.

Moving a shard is a copy of bytes, however many entries it has.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import sparse
from langrec_spark.kernels.packing import cells, joined, offsets
from langrec_spark.kernels.pooling import taken
from langrec_spark.kernels.sparse import Sparse
from langrec_spark.models.blocks import per_block, to_blocks
from langrec_spark.models.ratings.cells import CELL_SCHEMA, from_cells, piece_of, to_cells
from langrec_spark.tables import Keep

SHARD_SCHEMA = f"shard int, {CELL_SCHEMA}"
_ENTRY_TYPES = {"row": np.int32, "column": np.int32, "value": np.float64, "time": np.float64, "decay": np.float64}
_PACKED_ENTRIES = 1_000_000
_RECORD_ENTRIES = 400_000

Assemble = Callable[..., Sparse]  # Takes the arrays of _ENTRY_TYPES by name, in no order; absent ones are empty.


@dataclass(frozen=True)
class Shards:
    """The numbers besides `count` are upper bounds, for planning."""

    frame: DataFrame
    count: int
    rows: int
    entries: int

    def kept(self, keep: Keep, name: str) -> "Shards":
        return replace(self, frame=keep(name, self.frame))

    def counted(self) -> "Shards":
        """With the true number of entries, for the price of a job."""
        return replace(self, entries=self.frame.selectExpr("sum(count)").collect()[0][0] or 0)

    def in_own_block(self) -> DataFrame:
        return self.frame.withColumnRenamed("shard", "block")

    def in_every_block(self, blocks: int) -> DataFrame:
        return to_blocks(self.frame, 0, blocks).drop("shard")


def packed(shard: int, rows: Sparse) -> pd.DataFrame:
    """At least one record. Each is small, because every operator of a Spark stage keeps a copy of its largest row."""
    cuts = np.flatnonzero(np.diff(rows.starts[:-1] // _RECORD_ENTRIES)) + 1
    pieces = (sparse.between(rows, *ends) for ends in pairwise([0, *cuts, len(rows.codes)]))
    return pd.DataFrame([{"shard": shard, **to_cells(piece)} for piece in pieces])


def unpacked(records: pd.DataFrame, kind: type = np.float64) -> Sparse:
    return from_cells(records.to_dict("records"), kind)


def in_pieces(records: pd.DataFrame, most: int) -> Iterator[Sparse]:
    """`unpacked`, as many records at a time as hold `most` entries between them."""
    first = held = 0
    for at, count in enumerate(records["count"]):
        if held and held + count > most:
            yield unpacked(records.iloc[first:at])
            first, held = at, 0
        held += count
    yield unpacked(records.iloc[first:])


def for_each_record(shards: Shards, kernel: Callable[[int, Sparse], Iterator[pd.DataFrame]], schema: str) -> DataFrame:
    """Without a shuffle, and so for each record of a shard by itself."""

    def call(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            for record in batch.to_dict("records"):
                yield from kernel(record["shard"], piece_of(record))

    return shards.frame.mapInPandas(call, schema)


def from_entries(entries: DataFrame, count: int, assemble: Assemble) -> DataFrame:
    """(row, column, value[, time][, decay]) -> shards. They are packed before the shuffle, so Spark sorts none."""

    def pack(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        waiting: list[pd.DataFrame] = []
        size = 0
        for batch in batches:
            waiting.append(batch)
            size += len(batch)
            if size >= _PACKED_ENTRIES:
                yield _pieces(pd.concat(waiting), count)
                waiting, size = [], 0
        if size:
            yield _pieces(pd.concat(waiting), count)

    return _assembled(entries.mapInPandas(pack, _PIECE_SCHEMA), count, assemble)


def to_entries(shards: Shards) -> DataFrame:
    """-> (row, column, value, rank), where rank is the entry's place in its row, from 1."""

    def entries(shard: int, rows: Sparse) -> Iterator[pd.DataFrame]:
        rank = (sparse.places(rows) + 1).astype(np.int32)
        row = sparse.spread(rows, rows.codes)
        whole = pd.DataFrame({"row": row, "column": rows.columns, "value": rows.values, "rank": rank}, copy=False)
        for first in range(0, len(whole), _PACKED_ENTRIES):
            yield whole.iloc[first : first + _PACKED_ENTRIES]

    return for_each_record(shards, entries, "row int, column int, value double, rank int")


def transposed(shards: Shards, count: int, rows: int, kind: type = np.float64) -> Shards:
    """Rows and columns swapped, without the entries of 0. The values become of this `kind`."""

    def assemble(**entries: np.ndarray) -> Sparse:
        swapped = by_column(**entries)
        return swapped._replace(values=swapped.values.astype(kind, copy=False))

    def pack(shard: int, own: Sparse) -> Iterator[pd.DataFrame]:
        own = sparse.where(own, own.values != 0)
        swapped = {"row": own.columns, "column": sparse.spread(own, own.codes), "value": own.values}
        yield _pieces(pd.DataFrame(swapped, copy=False), count)

    frame = _assembled(for_each_record(shards, pack, _PIECE_SCHEMA), count, assemble)
    return Shards(frame, count, rows, shards.entries)


def resharded(shards: Shards, count: int) -> Shards:
    """Split finer: `count` is a multiple of the present count."""

    def split(shard: int, rows: Sparse) -> Iterator[pd.DataFrame]:
        for finer, codes in pd.Series(rows.codes).groupby(rows.codes % count):
            yield packed(finer, taken(rows, codes.to_numpy()))

    if count == shards.count:
        return shards
    return replace(shards, frame=for_each_record(shards, split, SHARD_SCHEMA), count=count)


def by_column(row: np.ndarray, column: np.ndarray, value: np.ndarray, **_: np.ndarray) -> Sparse:
    order = np.argsort((row.astype(np.int64) << 32) + column)
    return sparse.from_sorted(row[order], column[order], value[order])


def by_time(row: np.ndarray, column: np.ndarray, value: np.ndarray, time: np.ndarray, **_: np.ndarray) -> Sparse:
    order = np.lexsort((time, row))
    return sparse.from_sorted(row[order], column[order], value[order])


def decoded(rows: DataFrame, code: str, codes: DataFrame, name: str, how: str = "inner") -> DataFrame:
    """Replace the column `code` by `name`: its id in `codes`, a table of (id, code)."""
    id_column, code_column = codes.columns
    ids = codes.select(F.col(id_column).alias(name), F.col(code_column).alias(code))
    return rows.join(ids, code, how).drop(code)


_PIECE_SCHEMA = "block int, " + ", ".join(f"{name} binary" for name in _ENTRY_TYPES)


def _pieces(entries: pd.DataFrame, count: int) -> pd.DataFrame:
    shard = (entries["row"].to_numpy() % count).astype(np.min_scalar_type(count))  # Small integers sort by radix.
    order, starts = np.argsort(shard, kind="stable"), offsets(np.bincount(shard, minlength=count))
    columns = {
        name: cells(entries[name].to_numpy(kind)[order], starts) if name in entries else b""
        for name, kind in _ENTRY_TYPES.items()
    }
    return pd.DataFrame({"block": np.arange(count, dtype=np.int32), **columns})[np.diff(starts) > 0]


def _assembled(pieces: DataFrame, count: int, assemble: Assemble) -> DataFrame:
    def build(shard: int, pieces: pd.DataFrame) -> pd.DataFrame:
        return packed(shard, assemble(**{name: joined(pieces[name], kind) for name, kind in _ENTRY_TYPES.items()}))

    return per_block({"pieces": pieces}, count, build, SHARD_SCHEMA)
