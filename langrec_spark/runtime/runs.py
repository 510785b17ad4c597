"""Finding and reading finished runs. For a local folder nothing here imports Spark until a table is read."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from langrec_spark.errors import InputError
from langrec_spark.params.base import Params, settings_of
from langrec_spark.runtime.records import Ledger, RunState, parsed
from langrec_spark.runtime.storage import LocalStore, Store, open_store

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

MANIFEST = "manifest.json"
Folder = str | os.PathLike[str]
P = TypeVar("P", bound=Params)


@dataclass(frozen=True)
class StoredRun:
    """One finished run. Its tables never change, so those read through one StoredRun always belong together."""

    store: Store
    place: str  # The run's folder within the store.
    manifest: dict[str, Any]

    @property
    def folder(self) -> str:
        return self.store.path(self.place)

    def params(self, group: type[P]) -> P:
        """One group of the settings that the run was made with."""
        stored = self.manifest["settings"]
        return group(**{one.name: stored[one.key] for one in settings_of(group) if one.key in stored})

    def path(self, name: str) -> str:
        """Where a table or file is."""
        return self.store.path(self._place_of(name))

    def read(self, spark: SparkSession, table: str) -> DataFrame:
        from pyspark.sql.types import StructType

        place = self._place_of(table)
        schema = StructType.fromJson(self.manifest["tables"][table]["schema"])
        return spark.read.schema(schema).parquet(self.store.literal(place))

    def read_text(self, name: str) -> str:
        folder, _, file = self._place_of(name).rpartition("/")
        if (text := self.store.read(folder, file).get(file)) is None:
            raise InputError(f"{self.path(name)} has been deleted.")
        return text

    def _place_of(self, name: str) -> str:
        names = [*self.manifest["tables"], *self.manifest["files"], MANIFEST]
        if name not in names:
            raise InputError(f"The run in {self.folder} has no {name}. It has: {', '.join(names)}.")
        return f"{self.place}/{name}".lstrip("/")


def current_run(
    folder: Folder, command: str | None = None, table: str | None = None, *, spark: SparkSession | None = None
) -> StoredRun:
    """The current run in `folder`, of that command and with that table if they are named; else the latest partial one.

    `folder` may also be one run's own folder. Given `spark`, a bare path means what it means to that session.
    """
    store = open_store(folder, spark)
    ledger = Ledger(store)
    if not ledger.runs and (run := stored_run(store, "")):
        if command not in (None, run.manifest["command"]):
            raise InputError(f"{run.folder} is a run of {run.manifest['command']}, not of {command}.")
        return run
    partial = [run for run in reversed(ledger.runs.values()) if run.status == "partial" and not run.pruned]
    usable = [run for run in ledger.currents() + partial if command in (None, run.command)]
    for state in usable:
        if table in (None, MANIFEST, *state.tables):
            return whole_run(store, state)
    if usable:
        names = ", ".join(sorted({name for run in usable for name in run.tables}))
        raise InputError(f"No current run in {store.root} has a table {table}. There are: {names}.")
    if ledger.runs:
        hint = f"See: langrec runs {store.root}"
    else:
        hint = "For a folder on a cluster's storage, give its full URI." if isinstance(store, LocalStore) else ""
    raise InputError(f"There is no published run{f' of {command}' if command else ''} in {store.root}. {hint}".strip())


def read_current(spark: SparkSession, folder: Folder, table: str = "recommendations") -> DataFrame:
    """A table of the current run in `folder`."""
    return current_run(folder, table=table, spark=spark).read(spark, table)


def stored_run(store: Store, place: str) -> StoredRun | None:
    manifest = parsed(store.read(place, MANIFEST).get(MANIFEST))
    return StoredRun(store, place, manifest) if manifest else None


def whole_run(store: Store, state: RunState) -> StoredRun:
    if run := stored_run(store, state.folder):
        return run
    raise InputError(
        f"The run {state.id} has lost its manifest in {store.path(state.folder)}. Roll back, or run the job again."
    )
