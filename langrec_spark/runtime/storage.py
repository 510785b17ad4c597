"""The folder that holds the runs, as small documents beside Parquet tables. Nothing is renamed or overwritten."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langrec_spark.errors import InputError, LangrecError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


class CannotDelete(LangrecError):
    """No file API reaches the folder."""


class Store(ABC):
    """Names are relative to `root`, with `/`. A document that Spark wrote is a folder with one part file."""

    root: str

    def path(self, name: str = "") -> str:
        return f"{self.root.rstrip('/')}/{name}" if name else self.root

    def uri(self, name: str) -> str:
        """The place as Spark writes to it."""
        return self.path(name)

    def literal(self, name: str) -> str:
        """The place as Spark reads from it, which it would otherwise take for a glob."""
        return re.sub(r"([\\*?\[\]{}])", r"\\\1", self.uri(name))

    @abstractmethod
    def write(self, name: str, text: str) -> None: ...

    def write_file(self, name: str, text: str) -> None:
        """A document that people open, and so a plain file if at all possible."""
        self.write(name, text)

    @abstractmethod
    def read(self, folder: str, pattern: str) -> dict[str, str]:
        """The documents in `folder` whose file names match a glob, by file name."""

    @abstractmethod
    def files(self, folder: str) -> list[str]:
        """Every file below `folder`, hidden ones too, relative to it. Raises CannotDelete if they are out of reach."""

    @abstractmethod
    def delete(self, folder: str, files: Sequence[str]) -> None:
        """Delete these files of `folder`, and then the folders that hold no file."""

    def count_rows(self, name: str, table: DataFrame) -> int:
        return table.count()


class LocalStore(Store):
    def __init__(self, root: str) -> None:
        self.root = os.path.abspath(os.path.expanduser(re.sub(r"^file:(//(localhost)?)?", "", root)))

    def uri(self, name: str) -> str:
        return "file://" + self.path(name)

    def write(self, name: str, text: str) -> None:
        file = Path(self.path(name))
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)

    def read(self, folder: str, pattern: str) -> dict[str, str]:
        found = {}
        for place in Path(self.path(folder)).glob(pattern):
            for file in place.glob("part-*") if place.is_dir() else [place]:
                found[place.name] = file.read_text(encoding="utf-8", errors="replace")
        return found

    def files(self, folder: str) -> list[str]:
        top = self.path(folder)
        return [Path(parent, name).relative_to(top).as_posix() for parent, _, names in os.walk(top) for name in names]

    def delete(self, folder: str, files: Sequence[str]) -> None:
        for name in files:
            Path(self.path(folder), name).unlink(missing_ok=True)
        for parent, _, _ in os.walk(self.path(folder), topdown=False):
            if not os.listdir(parent):
                os.rmdir(parent)

    def count_rows(self, name: str, table: DataFrame) -> int:
        from pyarrow.parquet import read_metadata

        parts = list(Path(self.path(name)).glob("part-*.parquet"))
        if not parts:  # Spark writes a file even for an empty table.
            raise LangrecError(
                f"The driver cannot see what the workers wrote to {self.path(name)}. "
                "On a cluster, the output must be on storage that every machine shares."
            )
        return sum(read_metadata(part).num_rows for part in parts)


def open_store(folder: str | os.PathLike[str], spark: SparkSession | None = None) -> Store:
    """With a session, `folder` means what it means to Spark. Without one, only a URI starts Spark."""
    root = os.fspath(folder)
    if spark is None and is_local(root):
        store = LocalStore(root)
        if os.path.exists(store.root) or not {"SPARK_REMOTE", "PYSPARK_GATEWAY_PORT"} & set(os.environ):
            return store
    from langrec_spark.runtime.progress import first_line
    from langrec_spark.runtime.session import get_session
    from langrec_spark.runtime.spark_storage import HadoopStore, SparkStore

    session: Any = spark or get_session()
    if is_connect(session):
        return SparkStore(session, root)
    try:
        remote = HadoopStore(session, root)
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(f"Spark cannot open {root}: {first_line(error)}") from error
    return LocalStore(root) if remote.scheme == "file" else remote


def is_local(folder: str) -> bool:
    return folder.startswith("file:") or not re.match(r"[A-Za-z][\w+.-]+:/", folder)


def is_connect(spark: SparkSession) -> bool:
    return any(cls.__module__.startswith("pyspark.sql.connect") for cls in type(spark).__mro__)
