"""Spark 3.5, installed beside the development environment, whose other packages it uses."""

import sys

import pytest

from langrec_spark.runtime.runs import current_run
from tests.cluster.processes import environment, finished, full_only, pip, submit
from tests.conftest import ROOT

pytestmark = pytest.mark.cluster
PYSPARK = "pyspark==3.5.10"


@pytest.fixture(scope="module")
def packages():
    folder = ROOT / ".venv-spark35"
    if not (folder / PYSPARK).exists():
        pip(sys.executable, "install", "--upgrade", "--no-compile", "--target", folder, PYSPARK)
        (folder / PYSPARK).touch()
    return folder


def check(night, output):
    night.check(output)
    assert current_run(output).manifest["versions"]["spark"].startswith("3.5.")


@pytest.mark.parametrize("ansi", ["false", pytest.param("true", marks=full_only)])
def test_under_spark_submit_on_a_uri(packages, night, tmp_path, ansi):
    conf = {"spark.sql.ansi.enabled": ansi, "spark.hadoop.fs.viewfs.mounttable.test.link./tmp": tmp_path.as_uri()}
    job = [ROOT / "jobs" / "nightly.py", *night.flags(tmp_path, "viewfs://test/tmp/out")]
    finished(*submit(*job, home=packages / "pyspark", conf=conf), tmp_path / "log")
    check(night, tmp_path / "out")


@full_only
def test_from_the_command_line(packages, night, tmp_path):
    env = environment(PYTHONPATH=packages, SPARK_HOME=packages / "pyspark")
    finished([sys.executable, "-m", "langrec_spark", "doctor", "--output", tmp_path / "out"], env, tmp_path / "log")
    finished([sys.executable, "-m", "langrec_spark", "nightly", *night.flags(tmp_path)], env, tmp_path / "log")
    check(night, tmp_path / "out")


@full_only
def test_the_ordinary_tests_pass(packages, tmp_path):
    env = environment(PYTHONPATH=packages, SPARK_HOME=packages / "pyspark")
    folders = [ROOT / "tests" / name for name in ("api", "runtime", "workflows")]
    finished([sys.executable, "-m", "pytest", "--basetemp", tmp_path / "inner", *folders], env, tmp_path / "log")
