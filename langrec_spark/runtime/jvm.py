"""Starting a JVM of our own, quickly and quietly."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark import SparkContext

from langrec_spark.errors import LangrecError
from langrec_spark.machine import usable_cores
from langrec_spark.runtime.class_archive import archive_flags, conf_folder

_FLAGS = [
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-Xss8m",  # The plans of ALS, a rival in evaluate, overflow the default stack.
    "-XX:+UseTransparentHugePages",
    "-XX:-UsePerfData",
    "-XX:MetaspaceSize=512m",
    "-XX:-DontCompileHugeMethods",
    "-XX:InitialRAMPercentage=100",  # That is, the whole heap at once: growing it costs full collections.
]
# The optimising compiler is for the loops over rows. Left alone, it spends most of its time on Spark's planner.
_LONG_RUN_FLAGS = [
    "-XX:Tier4InvocationThreshold=150000",
    "-XX:Tier4MinInvocationThreshold=20000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=200000",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-C1ProfileBranches",  # Code that waits for it runs much faster without these counters.
    "-XX:-C1ProfileCheckcasts",
]
# On a short run it costs more than it saves even so.
_SHORT_RUN_FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"]


def find_java() -> Path:
    """The one that `make setup` put beside this Python for want of another, else JAVA_HOME, else the one on PATH."""
    home = os.environ.get("JAVA_HOME")
    places = [f"{sys.prefix}/jdk/lib/jvm/bin", *([f"{home}/bin"] if home else os.get_exec_path())]
    if java := shutil.which("java", path=os.pathsep.join(places)):
        return Path(java).resolve()
    raise LangrecError(
        (f"JAVA_HOME is {home}, which has no bin/java. " if home else "Spark needs Java 17, and there is none. ")
        + "Install it with `apt-get install openjdk-17-jre-headless` or `brew install openjdk@17`."
    )


def launch(short_run: bool) -> None:
    """Flags in spark-defaults.conf or SPARK_SUBMIT_OPTS come after ours, and so win."""
    java = find_java()
    flags = [*_FLAGS, *(_SHORT_RUN_FLAGS if short_run else _LONG_RUN_FLAGS), *archive_flags(java)]
    if not _may_name_a_collector():
        flags.append("-XX:+UseParallelGC")  # A batch job wants throughput, not short pauses.
    os.environ["SPARK_SUBMIT_OPTS"] = " ".join([*flags, os.environ.get("SPARK_SUBMIT_OPTS", "")])
    os.environ.setdefault("SPARK_LAUNCHER_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData")
    if java.is_relative_to(Path(sys.prefix).resolve()):
        os.environ["JAVA_HOME"] = str(java.parents[1])
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(1, min(2 + usable_cores() // 2, _gigabytes() // 3))}g")
    with _spark_log() as log:
        try:
            SparkContext._ensure_initialized()
        except Exception as error:
            said = log.read_text(errors="replace").strip()[-1000:]
            raise LangrecError(f"Spark did not start with {java}; it needs Java 17. {said}") from error


def _may_name_a_collector() -> bool:
    """Java refuses to start if it is given two."""
    names = ("SPARK_SUBMIT_OPTS", "PYSPARK_SUBMIT_ARGS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
    return any("GC" in os.environ.get(name, "") for name in names) or any(conf_folder().glob("spark-*"))


@contextmanager
def _spark_log() -> Iterator[Path]:
    """What is started in here writes to LANGREC_SPARK_LOG, or to a file that nobody sees, instead of the terminal."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(os.environ.get("LANGREC_SPARK_LOG") or f"{folder}/spark.log")
        terminal = [os.dup(1), os.dup(2)]
        try:
            with path.open("ab") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            yield path
        finally:
            for number, saved in enumerate(terminal, 1):
                os.dup2(saved, number)
                os.close(saved)


def _gigabytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**30 if hasattr(os, "sysconf") else 8
