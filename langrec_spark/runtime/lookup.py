"""A few rows of a run's tables, by id. A local run is read with pyarrow, so no JVM starts."""

import contextlib
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from langrec_spark.errors import InputError
from langrec_spark.kernels.packing import from_arrow
from langrec_spark.runtime.runs import StoredRun, current_run
from langrec_spark.runtime.storage import LocalStore
from langrec_spark.tables import NEXT_ITEMS, RECOMMENDATIONS, Table

LISTS = {"recommend": RECOMMENDATIONS, "next-items": NEXT_ITEMS}
_BATCH_ROWS = 8_192


def runs_with_lists(folder: str, command: str | None) -> list[tuple[StoredRun, Table]]:
    """The current run of each model in `folder`, or of `command` alone, with its table of lists."""
    if command is not None and command not in LISTS:
        raise InputError(f"Only runs of {' and '.join(LISTS)} have lists to look at.")
    if command:
        return [(current_run(folder, command, LISTS[command].name), LISTS[command])]
    found = []
    for name in LISTS:
        with contextlib.suppress(InputError):
            found += runs_with_lists(folder, name)
    if not found:
        raise InputError(f"The run in {current_run(folder).folder} has no lists.")
    return found


def rows_with(run: StoredRun, table: str, column: str, ids: Collection[Any]) -> list[dict[str, Any]]:
    """The rows whose `column` is spelled like one of `ids`."""
    wanted = {str(one) for one in ids}
    if not isinstance(run.store, LocalStore):
        rows = _in_spark(run, table)
        return [row.asDict() for row in rows.where(rows[column].cast("string").isin(list(wanted))).collect()]
    return parquet_rows(_parts(run, table), column, wanted)


def all_rows(run: StoredRun, table: str) -> list[dict[str, Any]]:
    if isinstance(run.store, LocalStore):
        return [row for file in _opened(_parts(run, table)) for row in file.read().to_pylist()]
    return [row.asDict() for row in _in_spark(run, table).collect()]


def first_ids(run: StoredRun, table: str, column: str, count: int) -> list[Any]:
    """Some ids of a table: the lowest of those that are stored first."""
    if isinstance(run.store, LocalStore):
        heads = (next(file.iter_batches(_BATCH_ROWS, columns=[column]), None) for file in _opened(_parts(run, table)))
        ids = [one for head in itertools.islice(filter(None, heads), 8) for one in head.column(0).to_pylist()]
    else:
        ids = [row[0] for row in _in_spark(run, table).select(column).take(_BATCH_ROWS)]
    return sorted(set(ids), key=lambda one: (len(one) if isinstance(one, str) else 0, one))[:count]


def parquet_rows(files: list[Path], column: str, wanted: set[str]) -> list[dict[str, Any]]:
    """Reads the ids first, and the other columns only of row groups that hold a wanted one."""
    # pyarrow's own filters, and any array made from Python values, would import pandas: half a second.
    found = []
    for file in _opened(files):
        for group in range(file.num_row_groups):
            ids = file.read_row_group(group, [column]).column(0).combine_chunks().dictionary_encode()
            codes = [at for at, one in enumerate(ids.dictionary.to_pylist()) if str(one) in wanted]
            if codes:
                found += _taken(file.read_row_group(group), ids.indices, codes)
    return found


def _taken(rows: Any, indices: Any, codes: list[int]) -> list[dict[str, Any]]:
    places = np.flatnonzero(np.isin(from_arrow([indices], np.int32), codes)).tolist()
    return [rows.slice(at, 1).to_pylist()[0] for at in places if indices[at].is_valid]


def _in_spark(run: StoredRun, table: str) -> Any:
    from langrec_spark.runtime.session import get_session

    return run.read(get_session(), table)


def _parts(run: StoredRun, table: str) -> list[Path]:
    if not (parts := sorted(Path(run.path(table)).glob("part-*.parquet"))):
        raise InputError(f"{run.path(table)} has been deleted.")
    return parts


def _opened(files: list[Path]) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    for path in files:
        with ParquetFile(path) as file:
            yield file
