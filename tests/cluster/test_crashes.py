"""Whenever a run dies, the one before it is whole and current, and the next one succeeds."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from langrec_spark.runtime.records import Ledger
from langrec_spark.runtime.runs import current_run
from langrec_spark.runtime.storage import open_store
from tests.cluster.processes import OBEYING_MODES, ended, environment, finished, full_only, running, wait_for

pytestmark = pytest.mark.cluster
FAULTY = Path(__file__).with_name("faulty_driver.py")


class Crash:
    """A folder with last night's runs, and a job for one model."""

    def __init__(self, night, folder, command):
        self.night, self.command, self.log = night, command, folder / "log"
        self.out = shutil.copytree(night.local, folder / "out")
        self.argv = ["nightly", *night.flags(folder), "--models", command]
        self.before = current_run(self.out, command).folder
        self.files = self.contents()
        self.old = set((self.out / "runs").iterdir())

    def contents(self):
        return {file: file.read_bytes() for file in Path(self.before).rglob("*") if file.is_file()}

    def new_folder(self):
        return next(iter(set((self.out / "runs").iterdir()) - self.old), None)

    def check(self, langrec):
        assert current_run(self.out, self.command).folder == self.before and self.contents() == self.files
        dead = self.new_folder()
        done = (
            {file.stem for file in dead.glob("finished/*.json") if file.read_text().endswith("}\n")} if dead else set()
        )
        langrec(*self.argv)
        run = current_run(self.out, self.command)
        assert run.folder != self.before
        assert {name for name, table in run.manifest["tables"].items() if "resumed_from" in table} == done
        self.night.check(self.out, [self.command])


def points(short, *others):
    return [short, *(pytest.param(*point, marks=full_only) for point in others)]


@pytest.mark.parametrize(
    ("command", "place"),
    points(
        ("recommend", "recommendations"),
        ("recommend", "../../records/*-started-*"),
        ("recommend", "."),
        ("recommend", "neighbours"),
        ("recommend", "finished/neighbours.json"),
        ("recommend", "finished/recommendations.json"),
        ("next-items", "pairs"),
        ("next-items", "finished/triplets.json"),
        ("next-items", "doublets"),
        ("next-items", "next_items"),
    ),
)
def test_the_driver_and_its_jvm_are_killed(night, langrec, tmp_path, command, place):
    crash = Crash(night, tmp_path, command)
    records = len(list(crash.out.glob("records/*")))

    def reached():
        if "records" in place:  # The job's own record, and then the model's.
            return len(list(crash.out.glob("records/*"))) >= records + 2
        return (folder := crash.new_folder()) and (folder / place).exists()

    with running([sys.executable, "-m", "langrec_spark", *crash.argv], environment(), crash.log) as driver:
        wait_for(reached, driver, crash.log)
        os.killpg(driver.pid, signal.SIGKILL)
        ended(driver, crash.log, exits=-signal.SIGKILL)
    crash.check(langrec)


@pytest.mark.parametrize(
    ("document", "share"),
    points(
        ("records/*-passed-*", 0.9),
        ("records/*-passed-*", 0),
        ("*/manifest.json", 0.5),
        ("*/manifest.json", 1),
        ("*/finished/neighbours.json", 0.5),
    ),
)
def test_the_driver_is_killed_while_it_writes_a_document(night, langrec, tmp_path, document, share):
    crash = Crash(night, tmp_path, "recommend")
    argv = [sys.executable, FAULTY, f"killed_writing {document} {share}", *crash.argv]
    finished(argv, environment(), crash.log, exits=-signal.SIGKILL)
    crash.check(langrec)


def test_a_write_fails(night, langrec, tmp_path):
    crash = Crash(night, tmp_path, "recommend")
    argv = [*OBEYING_MODES, sys.executable, "-m", "langrec_spark", *crash.argv]
    with running(argv, environment(), crash.log) as driver:
        folder = wait_for(crash.new_folder, driver, crash.log)
        wait_for(
            (folder / "finished").exists, driver, crash.log
        )  # Hadoop sets the mode of a folder that it has just made.
        folder.chmod(0o555)
        ended(driver, crash.log, exits=1)
    folder.chmod(0o755)
    failed = Ledger(open_store(crash.out)).runs[folder.name]
    assert (failed.status, failed.exit_code) == ("failed", 1) and folder.name in failed.reasons[0]
    crash.check(langrec)


@full_only
def test_two_drivers_at_once_each_publish_a_whole_run(night, tmp_path):
    argv = [sys.executable, "-m", "langrec_spark", "nightly", *night.flags(tmp_path)]
    with running(argv, environment(), tmp_path / "first.log") as first:
        finished(argv, environment(), tmp_path / "second.log")
        ended(first, tmp_path / "first.log")
    folders = list(tmp_path.glob("out/runs/*"))
    assert len(folders) == 4
    for folder in folders:
        night.check(folder, [current_run(folder).manifest["command"]])
