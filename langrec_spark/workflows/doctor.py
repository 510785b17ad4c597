"""`langrec doctor`: whether a job would start here, one line per check."""

import os
import platform
import re
import secrets
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module

from langrec_spark import __version__
from langrec_spark.errors import LangrecError
from langrec_spark.params.cluster import DoctorSettings
from langrec_spark.runtime.progress import first_line
from langrec_spark.runtime.redaction import redacted_text
from langrec_spark.runtime.storage import CannotDelete, is_connect, open_store


def main(settings: DoctorSettings) -> None:
    here = [_report("driver", _driver), _report("java", _java)]
    if not (all(here) and _report("spark", _spark)):
        raise LangrecError("Spark cannot run here, so the workers and the output were not checked.")
    passed = [_report("workers", _workers), _report("output", lambda: _output(settings.output))]
    if not all(passed):
        raise LangrecError("A job would fail here. See the lines marked FAIL.")


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        passed, text = True, check()
    except Exception as error:
        passed, text = False, str(error) if isinstance(error, LangrecError) else first_line(error)
    print(f"{'ok' if passed else 'FAIL':4}  {name:7}  {redacted_text(text)}", flush=True)
    return passed


def _driver() -> str:
    from langrec_spark.runtime.workers import IMPORTED, LOCATED

    names = [name for name in ("pyspark", *IMPORTED, *LOCATED) if name != "langrec_spark"]
    versions = ", ".join(f"{name} {import_module(name).__version__}" for name in names)
    return f"langrec {__version__} on Python {platform.python_version()} ({sys.executable}), {versions}"


def _java() -> str:
    if "SPARK_REMOTE" in os.environ:
        return "not needed by a Spark Connect client"
    from langrec_spark.runtime.jvm import find_java

    java = find_java()
    printed = subprocess.run([java, "-version"], capture_output=True, text=True, timeout=60).stderr
    if not (found := re.search(r'version "(?:1\.)?(\d+)', printed)):
        raise LangrecError(f"{java} does not start: {printed.strip()}")
    major, spark = int(found[1]), import_module("pyspark").__version__
    if major > 17 if spark.startswith("3.") else major < 17:
        raise LangrecError(f"{java} is Java {major}, on which Spark {spark} cannot run pandas UDFs. Use Java 17.")
    return f"Java {major} ({java})"


def _spark() -> str:
    from langrec_spark.runtime.session import get_session

    spark = get_session()
    if tuple(map(int, spark.version.split(".")[:2])) < (3, 5):
        raise LangrecError(f"This is Spark {spark.version}; langrec needs 3.5 or later.")
    return f"Spark {spark.version}, " + ("Connect" if is_connect(spark) else f"master {spark.sparkContext.master}")


def _workers() -> str:
    from langrec_spark.runtime.session import get_session
    from langrec_spark.runtime.workers import IMPORTED, LOCATED, problems_of, worker_reports

    spark = get_session()
    reports = worker_reports(spark, IMPORTED + LOCATED)
    if problems := [problem for report in reports for problem in problems_of(report)]:
        raise LangrecError(" ".join(problems))
    # Arrow has demands of its own on Java and on the versions of pandas and pyarrow.
    spark.range(0, 1, 1, 1).mapInPandas(lambda batches: batches, "id long").collect()
    pythons = ", ".join(sorted({f"Python {one['python_version']} ({one['python']})" for one in reports})[:3])
    return f"{pythons} has every package and runs pandas UDFs; hosts reached: {len({one['host'] for one in reports})}"


def _output(folder: str | None) -> str:
    from langrec_spark.runtime.session import get_session

    if not folder:
        return "not checked: give --output"
    spark, place = get_session(), f"doctor-{secrets.token_hex(4)}"
    store, rows, left = open_store(folder, spark), 8, " and deleted"
    store.write(f"{place}/driver.txt", "langrec doctor checks write access with this folder. It can be deleted.\n")
    try:
        spark.range(0, rows, 1, rows).write.parquet(store.uri(f"{place}/table"))
        if store.count_rows(f"{place}/table", spark.read.parquet(store.literal(f"{place}/table"))) != rows:
            raise LangrecError(f"The driver sees only part of what the workers wrote: {store.root} is not shared.")
    finally:
        try:
            store.delete(place, store.files(place))
        except CannotDelete:
            left = f"; nothing can be deleted from here, so prune will not work and {place} stays"
    return f"{store.root} was written by the driver and the workers, read back{left}"
