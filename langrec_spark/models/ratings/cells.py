"""Sparse rows as the cells of one record, which is how they are stored and how they travel between tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from langrec_spark.kernels.packing import from_arrow, joined, offsets
from langrec_spark.kernels.sparse import Sparse, filled

CELL_SCHEMA = "count long, codes binary, lengths binary, entries binary"
DICTIONARY_BYTES = 2**16  # Values of more kinds than fit in here are stored whole.
_INTEGER = "<i4"  # Little-endian whatever the machine, because runs store these cells.


def to_cells(rows: Sparse) -> dict[str, Any]:
    """The entries become a Parquet file, whose encodings take a rating of a few stars from 12 bytes to about 2."""
    table = pa.table({"column": np.asarray(rows.columns, np.int32), "value": rows.values})
    file = pa.BufferOutputStream()
    pq.write_table(
        table, file, compression="none", write_statistics=False, store_schema=False, use_dictionary=["value"],
        dictionary_pagesize_limit=DICTIONARY_BYTES, column_encoding={"column": "DELTA_BINARY_PACKED"},
    )  # fmt: skip
    return {
        "count": len(table),
        "codes": rows.codes.astype(_INTEGER).tobytes(),
        "lengths": np.diff(rows.starts).astype(_INTEGER).tobytes(),
        "entries": file.getvalue().to_pybytes(),
    }


def from_cells(records: Sequence[Mapping[Any, Any]], kind: type = np.float64) -> Sparse:
    """The inverse of `to_cells`, for any number of records with different codes. `kind` is that of the values."""
    return filled(*outline(records), map(piece_of, records), kind)


def outline(records: Sequence[Mapping[Any, Any]]) -> tuple[np.ndarray, np.ndarray]:
    """The rows' codes and lengths, in the order of the records, whose entries are not read."""
    codes, lengths = (joined((record[name] for record in records), _INTEGER) for name in ("codes", "lengths"))
    return codes.astype(np.int32), lengths


def piece_of(record: Mapping[Any, Any]) -> Sparse:
    """The rows of one record."""
    codes, lengths = outline([record])
    table = pq.ParquetFile(pa.BufferReader(record["entries"])).read(use_threads=False)
    kind = np.float32 if table["value"].type == pa.float32() else np.float64
    columns, values = from_arrow(table["column"].chunks, np.int32), from_arrow(table["value"].chunks, kind)
    return Sparse(codes, offsets(lengths), columns, values)
