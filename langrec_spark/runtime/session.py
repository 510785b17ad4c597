"""The SparkSession of a command. Our settings only fill the gaps that the operator left."""

import os
import shutil
import sys
import threading
import warnings
from contextlib import suppress
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from langrec_spark.machine import local_threads, usable_cores

_SHORT_RUN_BYTES = 16_000_000
_SHORT_ALS_BYTES = 1_500_000  # MLlib does its arithmetic in the JVM.
_DAEMON = "spark.python.daemon.module"
_EVERYWHERE = {
    "spark.app.name": "langrec",
    "spark.ui.showConsoleProgress": "false",
    # Each small table is worth a few tasks, not spark.sql.shuffle.partitions of them, also when it is cached.
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}
_LOCAL = {
    "spark.ui.enabled": "false",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100000",
    # Under any lower limit Spark measures the batch after each row. Our blocks are bounded already.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",  # A run's folder is private until published.
}


def get_session(*inputs: str | None, runs_als: bool = False) -> SparkSession:
    """The active session, else that of SPARK_REMOTE or spark-submit, else one of our own, sized for `inputs`."""
    if active := SparkSession.getActiveSession():
        return active
    if "SPARK_REMOTE" in os.environ:
        warnings.filterwarnings("ignore", "WARN WindowExpression")  # About numbering the ids, which is meant.
        return SparkSession.builder.getOrCreate()
    from langrec_spark.runtime import jvm  # A Connect-only PySpark has no SparkContext.

    own_jvm = "PYSPARK_GATEWAY_PORT" not in os.environ
    if own_jvm:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        limit = _SHORT_ALS_BYTES if runs_als else _SHORT_RUN_BYTES
        jvm.launch(short_run=all(_is_smaller(path, limit) for path in filter(None, inputs)))
    pyspark.SparkContext._ensure_initialized()
    conf = pyspark.SparkConf()
    defaults = _EVERYWHERE | (_local_defaults() if local_threads(conf.get("spark.master", "local")) else {})
    if not own_jvm and not _has_own_logging(conf, jvm.conf_folder()):
        defaults["spark.log.level"] = "FATAL"
    builder = SparkSession.builder
    for key, value in defaults.items():
        builder = builder if conf.contains(key) else builder.config(key, value)
    spark = builder.getOrCreate()
    if _DAEMON in defaults:
        threading.Thread(target=_start_workers, args=[spark], daemon=True).start()
    return spark


def _start_workers(spark: SparkSession) -> None:
    """The daemon loads its libraries on a core that would idle while the driver plans its first query."""
    with suppress(Exception):  # Whatever is wrong, the first real task reports it.
        spark.sparkContext.parallelize([], 1).count()


def _local_defaults() -> dict[str, str]:
    address = os.environ.get("SPARK_LOCAL_IP", "127.0.0.1")
    defaults = {**_LOCAL, "spark.driver.host": address, "spark.driver.bindAddress": address}
    defaults["spark.sql.shuffle.partitions"] = str(usable_cores())
    # Only Linux may fork with these libraries loaded, and the daemon starts before --py-files are on its path.
    workers_python = os.environ.get("PYSPARK_PYTHON", "python3")  # As PySpark chooses it.
    if sys.platform == "linux" and is_this_python(workers_python) and Path(__file__).is_file():
        defaults[_DAEMON] = "langrec_spark.runtime.worker_daemon"
        defaults["spark.executorEnv.PYTHONPATH"] = str(Path(__file__).parents[2])
    return defaults


def is_this_python(command: str) -> bool:
    # Links are followed for the folder only: every virtual environment links to the same binary.
    other = shutil.which(command) or ""
    same_folder = os.path.realpath(os.path.dirname(other)) == os.path.realpath(os.path.dirname(sys.executable))
    return bool(other) and same_folder and os.path.samefile(other, sys.executable)


def _has_own_logging(conf: "pyspark.SparkConf", folder: Path) -> bool:
    return (folder / "log4j2.properties").exists() or "log4j" in conf.get("spark.driver.extraJavaOptions", "")


def _is_smaller(path: str, limit: int) -> bool:
    files = Path(path).rglob("*") if os.path.isdir(path) else [Path(path)]
    return os.path.exists(path) and sum(file.stat().st_size for file in files) < limit
