"""Which files a path means, their format, and their first bytes."""

import contextlib
import glob
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from langrec_spark.errors import InputError
from langrec_spark.runtime.progress import first_line
from langrec_spark.runtime.reading.dialect import HEAD_BYTES, HEAD_ROWS, open_bytes
from langrec_spark.runtime.redaction import redacted_text

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".orc": "orc",
    ".avro": "avro",
}
_SPARK_ONLY_CODECS = (".zst", ".zstd", ".lz4", ".snappy", ".deflate")
_BAD_PATTERN = re.compile("DATETIME_.*PATTERN|PARSE_DATETIME|PARSE_TIMESTAMP|(Illegal|Unknown|week-based) pattern")
_UNREADABLE = re.compile(
    "FAILED_READ_FILE|CANNOT_READ_FILE|PARQUET_|DATA_SOURCE_NOT_FOUND|UNABLE_TO_INFER"
    "|Parquet|EOFException|ZipException|TextParsingException|UnsupportedFileSystem|AccessControl|AccessDenied"
    "|Permission denied|Conflicting (partition|directory)|CONFLICTING_|URISyntax"
    "|FileSystem not found"
)


@dataclass(frozen=True)
class Files:
    location: str  # What Spark's reader is given.
    uris: list[str]

    @property
    def partition_names(self) -> list[str]:
        return [unquote(name) for name in re.findall(r"/([^/=]+)=[^/]*(?=/)", self.uris[0])]

    @property
    def is_one_file(self) -> bool:
        return len(self.uris) == 1 and self.location.endswith(unquote(self.uris[0].rpartition("/")[2]))

    @property
    def nested(self) -> bool:
        """Whether there are plain subfolders, which Spark would pass over unless told."""
        return not self.is_one_file and not re.search(r"/[^/=]+=[^/]*/[^/]*$", self.uris[0])


@contextlib.contextmanager
def blamed_on(where: str) -> Iterator[None]:
    """Turn Spark's complaints about a file into an InputError. A failure of the cluster passes through."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Classic Spark and Connect have no class of errors in common.
        text = str(error)
        if _BAD_PATTERN.search(text):
            raise InputError(
                f"Spark cannot read the times of {where} with this --time-format. Give a pattern such as "
                f"'d/M/yyyy H:mm' that covers the whole value. Spark said: {first_line(error)}"
            ) from error
        if not isinstance(error, AnalysisException) and not _UNREADABLE.search(text):
            raise
        causes = re.findall(r"Caused by: [\w.$]+: (.*)", text)
        first = next((line for line in text.splitlines() if _UNREADABLE.search(line)), first_line(error))
        reason = " ".join(dict.fromkeys([re.sub(r".*(Exception|Error): | SQLSTATE.*", "", first), *causes[-1:]]))
        raise InputError(f"Cannot read {where}: {redacted_text(reason)[:600]}") from error


def local_file(uri: str) -> Path | None:
    file = Path(unquote(urlsplit(uri).path))
    return file if uri.startswith("file:") and file.is_file() else None


def find_files(spark: SparkSession, path: str) -> Files | None:
    """None if nothing is there."""
    local = os.path.expanduser(re.sub("^file:(//)?(?=/)", "", path))
    scheme = "file://" if path.startswith("file:") else ""
    if os.path.exists(local):  # The JVM has a working folder of its own, and takes brackets for a pattern.
        path = scheme + _escaped(os.path.abspath(local))
        if os.path.isfile(local):
            if os.path.basename(local).startswith(("_", ".")):
                raise InputError(f"Spark passes over files whose names start with _ or a dot. Rename {local}.")
            return Files(path, [Path(local).absolute().as_uri()])
    elif glob.glob(re.sub("{.*}", "*", local)):
        path = scheme + os.path.abspath(local)
    try:
        return Files(path, sorted(spark.read.load(path, "binaryFile", recursiveFileLookup=True).inputFiles()))
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            return None
        raise


def format_by_name(file: str) -> str | None:
    suffixes = [suffix.lower() for suffix in PurePosixPath(file).suffixes]
    kept = [suffix for suffix in suffixes if suffix not in (".gz", ".bz2", *_SPARK_ONLY_CODECS)]
    return _FORMATS.get(kept[-1]) if kept else None


def head_of(spark: SparkSession, uri: str) -> tuple[bytes, bool]:
    """A file's first bytes, and whether they are all of it. A local file costs no Spark job."""
    if (file := local_file(uri)) and not uri.endswith(_SPARK_ONLY_CODECS):
        try:
            with open_bytes(file) as stream:
                head = stream.read(HEAD_BYTES)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {file}: {error}") from error
        return head, len(head) < HEAD_BYTES
    lines = spark.read.text(literally(uri), lineSep="\n")
    rows = lines.selectExpr(f"substring(CAST(value AS BINARY), 1, {HEAD_BYTES})").take(HEAD_ROWS)
    return b"".join(bytes(row[0]) + b"\n" for row in rows)[:HEAD_BYTES], False


def literally(uri: str) -> str:
    """A listed file, as Spark's reader must be given it."""
    return _escaped(unquote(uri))


def _escaped(path: str) -> str:
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)
