"""Whether the workers' Python can run our kernels, found out before any heavy work."""

import json
from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from langrec_spark import __version__
from langrec_spark.errors import LangrecError
from langrec_spark.machine import local_threads
from langrec_spark.runtime.progress import first_line
from langrec_spark.runtime.session import is_this_python
from langrec_spark.runtime.storage import is_connect

IMPORTED = ("numpy", "pandas", "pyarrow", "numba", "langrec_spark")  # Every run imports these, so it is no extra cost.
LOCATED = ("scipy", "lightgbm")  # Slow to import, and only some methods do.
_MOST_PROBES = 64
_checked: WeakSet[SparkSession] = WeakSet()


def check_workers(spark: SparkSession) -> None:
    if spark in _checked or _workers_are_this_python(spark):
        return
    if problems := [problem for report in worker_reports(spark, IMPORTED, LOCATED) for problem in problems_of(report)]:
        raise LangrecError(
            " ".join(problems[:5]) + " Install langrec for that Python, or ship the bundle that `make bundle` builds."
        )
    _checked.add(spark)


def worker_reports(spark: SparkSession, imported: Sequence[str], located: Sequence[str] = ()) -> list[dict[str, Any]]:
    """One report for each worker that a few small tasks reach."""

    def probe(_: int) -> str:  # Nested, so that it is sent by value to workers that may lack this package.
        import importlib.util
        import json
        import platform
        import sys

        versions, errors = {}, {name: "not found" for name in located if not importlib.util.find_spec(name)}
        for name in imported:
            try:
                versions[name] = importlib.import_module(name).__version__
            except Exception as error:
                errors[name] = str(error)[:200]
        python = {"python": sys.executable, "python_version": platform.python_version()}
        return json.dumps({"host": platform.node(), **python, "versions": versions, "errors": errors})

    tasks = 4 if is_connect(spark) else min(spark.sparkContext.defaultParallelism, _MOST_PROBES)
    try:
        rows = spark.range(0, tasks, 1, tasks).select(F.udf(probe, "string", useArrow=False)("id")).collect()
    except Exception as error:  # No such interpreter, another minor version, no PySpark in it, and so on.
        lines = [line for line in str(error).splitlines() if "MISMATCH" in line or "Cannot run program" in line]
        python = "" if is_connect(spark) else f" ({spark.sparkContext.pythonExec})"
        cause = lines[0].strip()[-400:] if lines else first_line(error)
        raise LangrecError(f"The workers' Python{python} does not start: {cause}") from error
    return [json.loads(report) for report in sorted({row[0] for row in rows})]


def problems_of(report: dict[str, Any]) -> list[str]:
    where = f"The Python {report['python']} on the worker {report['host']}"
    missing = ", ".join(f"{name} ({error})" for name, error in report["errors"].items())
    problems = [f"{where} cannot import {missing}."] if missing else []
    if (version := report["versions"].get("langrec_spark", __version__)) != __version__:
        problems.append(f"{where} has langrec {version}, but the driver has {__version__}.")
    return problems


def _workers_are_this_python(spark: SparkSession) -> bool:
    if is_connect(spark) or not local_threads(str(spark.sparkContext.master)):
        return False
    return is_this_python(spark.sparkContext.pythonExec)
