"""Both models and publishing through a Spark Connect server. The client has no Java."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from langrec_spark.runtime.runs import current_run
from tests.cluster.processes import environment, finished, free_port, full_only, running, submit, wait_for
from tests.conftest import ROOT
from tests.test_docs import blocks

pytestmark = pytest.mark.cluster
LANGREC = [sys.executable, "-m", "langrec_spark"]


@pytest.fixture(scope="module")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("connect")


@pytest.fixture(scope="module")
def client(tmp_path_factory, server_folder):
    """Its environment. On the server, viewfs://test/tmp is the folder that holds every tmp_path."""
    port, log = free_port(), server_folder / "server.log"
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.hadoop.fs.viewfs.mounttable.test.link./tmp": tmp_path_factory.getbasetemp().as_uri(),
    }
    with running(
        *submit("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", conf=conf), log
    ) as server:
        wait_for(lambda: "Spark Connect server started" in log.read_text(), server, log)
        yield environment(SPARK_REMOTE=f"sc://127.0.0.1:{port}", JAVA_HOME="/no/java")


def test_on_a_uri_that_only_the_server_can_open(client, night, tmp_path):
    out = f"viewfs://test/tmp/{tmp_path.name}/out"
    finished([*LANGREC, "nightly", *night.flags(tmp_path, out)], client, tmp_path / "log")
    night.check(tmp_path / "out")
    assert f"{out}/runs/" in finished([*LANGREC, "path", out, "next_items"], client, tmp_path / "log")


@full_only
def test_there_prune_says_that_it_cannot_delete_and_rollback_works(client, night, tmp_path):
    out, log = f"viewfs://test/tmp/{tmp_path.name}/out", tmp_path / "log"
    shutil.copytree(night.local, tmp_path / "out")
    nightly = [*LANGREC, "nightly", *night.flags(tmp_path, out, "keep = 1"), "--models", "recommend"]
    assert "warning: Nothing was deleted" in finished(nightly, client, log)
    assert "Nothing was deleted" in finished([*LANGREC, "prune", out, "--keep", 1], client, log, exits=1)
    finished([*LANGREC, "rollback", out, "--task", "recommend"], client, log)
    assert current_run(tmp_path / "out", "recommend").place == current_run(night.local, "recommend").place


def test_without_a_cache(client, night, tmp_path):
    driver = [sys.executable, Path(__file__).with_name("faulty_driver.py"), "without_cache"]
    with running([*driver, "nightly", *night.flags(tmp_path)], client, tmp_path / "log") as process:
        wait_for(lambda: list(tmp_path.glob("out/runs/*/staged-*")), process, tmp_path / "log")
        assert process.wait(900) == 0, (tmp_path / "log").read_text()
    night.check(tmp_path / "out")
    assert not list(tmp_path.glob("out/runs/*/staged-*"))


@full_only
def test_retention_and_the_view_on_a_folder_that_the_client_sees(client, night, tmp_path):
    flags = [*night.flags(tmp_path, top='keep = 1\nview = "lists"'), "--models", "recommend"]
    for _ in range(2):
        assert "The view lists shows" in finished([*LANGREC, "nightly", *flags], client, tmp_path / "log")
    assert len(list(tmp_path.glob("out/runs/*"))) == 1
    night.check(tmp_path / "out", ["recommend"])


@full_only
def test_doctor(client, tmp_path):
    assert "Connect" in finished([*LANGREC, "doctor", "--output", tmp_path / "out"], client, tmp_path / "log")


@full_only
@pytest.mark.parametrize("page", ["python.md", "from-als.md"])
def test_the_python_examples(client, server_folder, page):
    start = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
    code = start + "".join(block for _, block in blocks(ROOT / "docs" / page, "python"))
    finished([sys.executable, "-c", code], client, server_folder / "log")  # The examples' paths are relative.


@full_only
@pytest.mark.parametrize(
    ("command", "source", "flags"),
    [
        ("evaluate", "ratings.csv", ["--method", "blend", "--curve", "--als-iterations", 2]),
        ("evaluate", "events", ["--task", "next-items"]),
        ("tune", "ratings.csv", ["--grid", "k=5,20", "method=rm2,blend"]),
    ],
)
def test_evaluate_and_tune_give_the_metrics_of_local_mode(client, night, tmp_path, command, source, flags):
    def metrics(output, env):
        finished([*LANGREC, command, "--input", night.shop / source, "--output", output, *flags], env, tmp_path / "log")
        run = current_run(output)
        assert run.manifest["files"] and all(Path(run.path(name)).is_file() for name in run.manifest["files"])
        values = pd.read_parquet(run.path("metrics")).set_index(["model", "metric"])["value"]
        return values.sort_index().drop("als", errors="ignore")  # Its random start follows the partitions.

    pd.testing.assert_series_equal(metrics(tmp_path / "remote", client), metrics(tmp_path / "local", environment()))
