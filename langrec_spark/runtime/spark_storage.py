"""Stores that only Spark can reach: any URI, and every folder when the session is Spark Connect."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from pyarrow.fs import FileSelector, FileSystem, FileType
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from langrec_spark.runtime.progress import first_line
from langrec_spark.runtime.storage import CannotDelete, LocalStore, Store, is_local


class SparkStore(Store):
    """Uses DataFrame reads and writes alone. Connect has no call that deletes, so that is left to pyarrow."""

    def __init__(self, spark: SparkSession, root: str) -> None:
        self.spark, self.root = spark, root
        self._known = "records/none"  # The latest document that the server has shown to exist.

    def write(self, name: str, text: str) -> None:
        line = self.spark.range(0, 1, 1, 1).select(F.lit(text.removesuffix("\n")))
        line.write.text(self.uri(name), compression="none")
        self._known = name

    def write_file(self, name: str, text: str) -> None:
        local = LocalStore(self.root)
        is_shared = is_local(self.root) and os.path.exists(local.path(self._known))
        (local if is_shared and os.access(os.path.dirname(local.path(name)), os.W_OK) else self).write(name, text)

    def read(self, folder: str, pattern: str) -> dict[str, str]:
        reader = self.spark.read.format("binaryFile").option("recursiveFileLookup", True)
        try:
            rows = reader.load(f"{self.literal(folder).rstrip('/')}/{pattern}").select("path", "content").collect()
        except AnalysisException as error:
            if "PATH_NOT_FOUND" in str(error):
                return {}
            raise
        found = {}
        for path, content in rows:
            *_, parent, name = unquote(path).split("/")
            name = parent if name.startswith("part-") else name
            found[name], self._known = bytes(content).decode(errors="replace"), f"{folder}/{name}"
        return found

    def files(self, folder: str) -> list[str]:
        system, top = self._arrow(folder)
        infos = system.get_file_info(FileSelector(top, recursive=True, allow_not_found=True))
        return [info.path.removeprefix(top + "/") for info in infos if info.is_file]

    def delete(self, folder: str, files: Sequence[str]) -> None:
        if is_local(self.root):
            return LocalStore(self.root).delete(folder, files)
        system, top = self._arrow(folder)
        for name in files:
            system.delete_file(f"{top}/{name}")
        with suppress(FileNotFoundError):  # On an object store, a folder goes with its last file.
            if not any(info.is_file for info in system.get_file_info(FileSelector(top, recursive=True))):
                system.delete_dir(top)

    def _arrow(self, folder: str) -> tuple[Any, str]:
        root = LocalStore(self.root).root if is_local(self.root) else self.root.replace("s3a://", "s3://", 1)
        try:
            system, top = FileSystem.from_uri(root)
            # Our names are unique, so finding one proves that this is the folder that the server sees.
            if system.get_file_info(f"{top}/{self._known}").type == FileType.NotFound:
                raise FileNotFoundError("the folder is on the server")
        except (OSError, ValueError, NotImplementedError) as error:
            raise CannotDelete(
                f"Nothing was deleted: Spark Connect has no call that deletes files, and this machine cannot reach "
                f"{self.root} itself ({first_line(error)}). Run prune through spark-submit instead."
            ) from error
        return system, f"{top.rstrip('/')}/{folder}"


class HadoopStore(SparkStore):
    """Classic Spark, where Hadoop's file API writes plain files and can delete."""

    def __init__(self, spark: Any, root: str) -> None:
        super().__init__(spark, root)
        self._path = spark._jvm.org.apache.hadoop.fs.Path
        # The session's view of the Hadoop settings, which is the one that its reads and writes use.
        self._system = self._path(root).getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        self.scheme = self._system.getUri().getScheme()
        if self.scheme != "file" and is_local(root):  # A bare path on a cluster; readers elsewhere need it in full.
            self.root = self._system.makeQualified(self._path(root)).toString()

    def write(self, name: str, text: str) -> None:
        stream = self._system.create(self._path(self.uri(name)), False)
        try:
            stream.write(bytearray(text.encode()))
        finally:
            stream.close()

    def files(self, folder: str) -> list[str]:
        top = self._path(self.uri(folder))
        return self._walk(top) if self._system.exists(top) else []

    def delete(self, folder: str, files: Sequence[str]) -> None:
        for name in files:
            self._system.delete(self._path(self.uri(f"{folder}/{name}")), False)
        left = {name.split("/")[0] for name in self.files(folder)}
        emptied = {f"{folder}/{name.split('/')[0]}" for name in files if name.split("/")[0] not in left}
        for name in emptied if left else [folder]:
            self._system.delete(self._path(self.uri(name)), True)

    def _walk(self, top: Any) -> list[str]:
        found = []
        for status in self._system.listStatus(top):
            name = status.getPath().getName()
            found += [f"{name}/{below}" for below in self._walk(status.getPath())] if status.isDirectory() else [name]
        return found
