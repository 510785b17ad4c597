"""Starting and ending real processes, all bound to loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark
import pytest

FULL = os.environ.get("LANGREC_MATRIX") == "full"
full_only = pytest.mark.skipif(not FULL, reason="part of the whole matrix: make test-cluster")
SPARK_HOME = Path(pyspark.__file__).parent
# Root ignores file modes unless it gives up that right.
OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SMALL_JOB = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.sql.shuffle.partitions": 2,
    "spark.driver.extraJavaOptions": QUICK_JVM,
}


def environment(**changes):
    """Ours, without what a session in this process or a developer's shell says about Spark and Python."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("SPARK", "PYSPARK", "PYTHON"))}
    return {**kept, "SPARK_LOCAL_IP": "127.0.0.1", **{name: str(value) for name, value in changes.items()}}


def submit(*argv, home=SPARK_HOME, python=sys.executable, master="local[2]", conf=None, **variables):
    """The command and environment of a spark-submit."""
    flags = [f"--conf={key}={value}" for key, value in {**SMALL_JOB, **(conf or {})}.items()]
    env = environment(**{"SPARK_HOME": home, "PYSPARK_PYTHON": python, **variables})
    return [home / "bin" / "spark-submit", "--master", master, *flags, *argv], env


@contextmanager
def running(argv, env, log):
    """A process whose output goes to `log`. On leaving, it and all that it started are ended."""
    with log.open("w") as output:
        process = psutil.Popen(
            list(map(str, argv)), env=env, cwd=log.parent, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
    finally:
        children = process.children(recursive=True) if process.poll() is None else []
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait()


def finished(argv, env, log, exits=0):
    with running(argv, env, log) as process:
        return ended(process, log, exits)


def ended(process, log, exits=0):
    code = process.wait(timeout=900)
    assert code == exits, log.read_text()[-6000:]
    return log.read_text()


def wait_for(condition, process, log):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-6000:]
        time.sleep(0.005)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def pip(python, *argv):
    subprocess.run([python, "-m", "pip", "--quiet", *map(str, argv)], check=True, env=environment())
