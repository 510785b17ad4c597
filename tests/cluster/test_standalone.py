"""A standalone master with two workers, whose Python has nothing but what the bundle brings."""

import re
import subprocess
import sys
import tarfile
import venv
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from tests.cluster.processes import (
    QUICK_JVM,
    SPARK_HOME,
    ended,
    environment,
    finished,
    free_port,
    full_only,
    running,
    submit,
    wait_for,
)
from tests.conftest import ROOT

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    finished(["bash", ROOT / "jobs" / "bundle.sh", folder], environment(PYTHON=sys.executable), folder / "build.log")
    return folder


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("standalone")
    venv.create(folder / "bare", symlinks=True)
    path = f"{folder}/bare/bin:{environment()['PATH']}"
    env = environment(SPARK_HOME=SPARK_HOME, PATH=path, SPARK_DAEMON_JAVA_OPTS=QUICK_JVM)
    env["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
    port, log = free_port(), folder / "master.log"
    url = f"spark://127.0.0.1:{port}"

    def daemon(name, *argv):
        role = f"org.apache.spark.deploy.{name}"
        return [SPARK_HOME / "bin" / "spark-class", role, "--host", "127.0.0.1", "--webui-port", free_port(), *argv]

    with ExitStack() as stack:
        master = stack.enter_context(running(daemon("master.Master", "--port", port), env, log))
        wait_for(lambda: "ALIVE" in log.read_text(), master, log)
        workers = []
        for name in "ab":
            worker = daemon("worker.Worker", "--cores", 1, "--memory", "1g", "--work-dir", folder / name, url)
            workers.append(stack.enter_context(running(worker, env, folder / f"{name}.log")))
        wait_for(lambda: log.read_text().count("Registering worker") == 2, master, log)
        yield SimpleNamespace(url=url, workers=workers, path=path, bare=folder / "bare" / "bin" / "python")


def on_cluster(cluster, bundle, job, *flags):
    """The line that docs/cluster.md gives."""
    conf = {
        "spark.pyspark.driver.python": bundle / "langrec" / "bin" / "python",
        "spark.pyspark.python": "./langrec/bin/python",
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.log.level": "INFO",
    }
    argv = ["--archives", f"{bundle}/langrec.tar.gz#langrec", bundle / "jobs" / job, *flags]
    return submit(*argv, master=cluster.url, python=cluster.bare, conf=conf, PATH=cluster.path)


def test_the_bundle_holds_the_dependencies_but_no_pyspark(bundle):
    with tarfile.open(bundle / "langrec.tar.gz") as archive:
        packages = {name.split("/")[1] for name in archive.getnames() if name.startswith("lib/")}
    assert {"langrec_spark", "numba", "pyarrow"} <= packages and not {"pyspark", "py4j"} & packages


def test_workers_without_the_bundle_are_refused_before_any_stage(cluster, night, tmp_path):
    assert subprocess.run([cluster.bare, "-c", "import numpy"], capture_output=True).returncode == 1
    job = [ROOT / "jobs" / "recommend.py", "--input", night.shop / "ratings.csv", "--output", tmp_path / "out"]
    line = submit(*job, master=cluster.url, python=cluster.bare, PYSPARK_DRIVER_PYTHON=sys.executable)
    printed = finished(*line, tmp_path / "log", exits=1)
    assert re.search(f"error: The Python {cluster.bare} on the worker .* cannot import .*numba", printed)
    assert not (tmp_path / "out" / "runs").exists()


@full_only
def test_doctor_passes_with_the_bundle(cluster, bundle, tmp_path):
    line = on_cluster(cluster, bundle, "langrec.py", "doctor", "--output", tmp_path / "out")
    assert f"master {cluster.url}" in finished(*line, tmp_path / "log")


@full_only
def test_both_models_give_the_lists_of_local_mode(cluster, bundle, night, tmp_path):
    printed = finished(*on_cluster(cluster, bundle, "nightly.py", *night.flags(tmp_path)), tmp_path / "log")
    assert set(re.findall(r"Finished task .*\(executor (\w+)\)", printed)) == {"0", "1"}
    night.check(tmp_path / "out")


def _is_executor(process):
    try:
        return any(word.endswith("ExecutorBackend") for word in process.cmdline())
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("command", "table"), [("recommend", "neighbours"), pytest.param("next-items", "triplets", marks=full_only)]
)
def test_the_lists_are_the_same_when_an_executor_is_killed(cluster, bundle, night, tmp_path, command, table):
    log, flags = tmp_path / "log", [*night.flags(tmp_path), "--models", command]
    with running(*on_cluster(cluster, bundle, "nightly.py", *flags), log) as driver:
        wait_for(lambda: list(tmp_path.glob(f"out/runs/*/{table}")), driver, log)
        # The worker may still have the executor of an earlier test, or a helper process.
        executors = [child for child in cluster.workers[0].children() if _is_executor(child)]
        max(executors, key=psutil.Process.create_time).kill()
        assert "Lost executor" in ended(driver, log)
    night.check(tmp_path / "out", [command])
