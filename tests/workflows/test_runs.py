"""The commands that manage runs, on folders written through the ledger alone, so that no test needs Spark."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from langrec_spark import cli
from langrec_spark.runtime import records
from langrec_spark.runtime.records import Ledger, as_json, new_id
from langrec_spark.runtime.runs import current_run
from langrec_spark.runtime.storage import open_store

PART = "part-00000-0f8fad5b-d9cb-469f-a165-70867728950e-c000.snappy.parquet"


@pytest.fixture
def command(capsys):
    def run(*argv, exits=0):
        code = cli.main([str(argument) for argument in argv])
        printed = capsys.readouterr()
        assert code == exits, printed.err
        return printed

    return run


def made(folder, event="passed", command="recommend", date=None, ledger=None):
    ledger, run = ledger or Ledger(open_store(folder)), new_id(command)
    table = {"recommend": "recommendations", "next-items": "next_items"}[command]
    ledger.append("started", run, command, date=date)
    for name in (PART, f".{PART}.crc", "_SUCCESS"):
        ledger.store.write(f"runs/{run}/{table}/{name}", "rows")
    if event:
        manifest = {"format_version": 1, "run": run, "command": command, "partial": event == "partial"}
        ledger.store.write(f"runs/{run}/manifest.json", as_json({**manifest, "tables": {table: {}}, "files": []}))
        ledger.append(event, run, command, exit_code=3 * (event == "stopped"), tables=[table], reasons=[])
    return run


def current(folder, command="recommend"):
    return current_run(folder, command).manifest["run"]


def on_disk(folder):
    return {path.name for path in (folder / "runs").iterdir()}


def test_path_prints_only_the_path_and_imports_no_spark(tmp_path):
    run = made(tmp_path)
    made(tmp_path, command="next-items")
    for argv, printed in (
        (["path", f"file://{tmp_path}", "recommendations"], f"{tmp_path}/runs/{run}/recommendations\n"),
        (["runs", str(tmp_path), "--task", "recommend"], None),
    ):
        code = f"import sys; from langrec_spark.cli import main; main({argv!r}); sys.exit('pyspark' in sys.modules)"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
        assert done.stdout == printed if printed else done.stdout.splitlines()[1].split()[:2] == [run, "current"]


def test_an_empty_folder_is_an_error(tmp_path, command):
    assert "no published run" in command("path", tmp_path / "typo", "recommendations", exits=2).err
    assert "no runs" in command("runs", tmp_path, exits=2).err


def test_rollback_walks_back_and_skips_what_it_withdrew(tmp_path, command):
    first, second, third = (made(tmp_path) for _ in range(3))
    command("rollback", tmp_path)
    assert current(tmp_path) == second
    made(tmp_path)
    command("rollback", tmp_path)
    assert current(tmp_path) == second
    command("rollback", tmp_path)
    assert current(tmp_path) == first
    assert "no good run before" in command("rollback", tmp_path, exits=2).err
    command("rollback", tmp_path, third)
    assert current(tmp_path) == third


def test_two_models_share_a_folder(tmp_path, command):
    ratings = [made(tmp_path), made(tmp_path)]
    sessions = [made(tmp_path, command="next-items") for _ in range(2)]
    assert "--task" in command("rollback", tmp_path, exits=2).err
    command("rollback", tmp_path, "--task", "next-items")
    assert (current(tmp_path), current(tmp_path, "next-items")) == (ratings[1], sessions[0])


def test_a_person_can_publish_a_stopped_run_but_no_partial_or_unfinished_one(tmp_path, command):
    good, stopped = made(tmp_path), made(tmp_path, "stopped")
    assert current(tmp_path) == good
    assert "langrec publish" in command("rollback", tmp_path, stopped, exits=2).err
    command("publish", tmp_path)
    for run in (made(tmp_path, "partial"), made(tmp_path, None), "nonsense"):
        command("publish", tmp_path, run, exits=2)
    assert current(tmp_path) == stopped


def test_a_backfill_never_replaces_a_newer_run(tmp_path, command):
    made(tmp_path, date="2024-03-02")
    again = made(tmp_path, date="2024-03-02")
    made(tmp_path, date="2024-03-01")
    assert current(tmp_path) == again
    undated = made(tmp_path)
    made(tmp_path, date="2024-03-03")
    assert current(tmp_path) == undated
    made(tmp_path, date="2999-01-01")
    today = made(tmp_path, date=str(records.now().date()))
    assert current(tmp_path) == today
    listed = [json.loads(line) for line in command("runs", tmp_path, "--json").out.splitlines()]
    assert [run["status"] for run in listed].count("backfill") == 2


def test_writers_that_do_not_see_each_other_agree_on_the_newest_date(tmp_path):
    days = random.Random(0).sample(range(1, 29), 16)
    ledgers = [Ledger(open_store(tmp_path)) for _ in days]
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda day, own: made(tmp_path, date=f"2024-02-{day:02}", ledger=own), days, ledgers))
    assert current(tmp_path) == runs[days.index(max(days))]
    assert len(Ledger(open_store(tmp_path)).runs) == len(days)


def test_a_slow_clock_does_not_reorder_runs(tmp_path, monkeypatch):
    made(tmp_path)
    earlier = records.now() - timedelta(hours=5)
    monkeypatch.setattr(records, "now", lambda: earlier)
    assert made(tmp_path) == current(tmp_path)


def test_torn_and_foreign_records_are_ignored_and_newer_ones_refused(tmp_path, command):
    run = made(tmp_path)
    for name, text in {"a": "", "b": '{"format_version": 1, "seq', "c": "[1]", "d": '{"mine": 1}'}.items():
        (tmp_path / "records" / f"{name}.json").write_text(text)
    assert current(tmp_path) == run
    (tmp_path / "records" / "e.json").write_text('{"format_version": 2}')
    assert "Upgrade" in command("path", tmp_path, "recommendations", exits=2).err


def test_prune_spares_the_current_the_unfinished_and_what_is_not_ours(tmp_path, command):
    oldest, old, now, withdrawn = (made(tmp_path) for _ in range(4))
    command("rollback", tmp_path)
    stopped, running = made(tmp_path, "stopped"), made(tmp_path, None)
    foreign = ["runs/mine/a.txt", f"runs/{old}/a.txt", f"runs/{old}/recommendations/b.csv", f"runs/{old}/own/{PART}"]
    for name in foreign:
        open_store(tmp_path).write(name, "mine")
    before = on_disk(tmp_path)
    command("prune", tmp_path, exits=2)
    assert command("prune", tmp_path, "--keep", 1, "--keep-days", 1).out == ""
    assert set(command("prune", tmp_path, "--keep", 1, "--dry-run").out.split()) == {oldest, old, withdrawn}
    assert on_disk(tmp_path) == before

    assert "Leaving 3 files" in command("prune", tmp_path, "--keep", 1).err
    assert on_disk(tmp_path) == {"mine", old, now, stopped, running}
    assert sum(path.is_file() for path in (tmp_path / "runs" / old).rglob("*")) == 3
    assert all((tmp_path / name).exists() for name in foreign) and current(tmp_path) == now
    assert "pruned" in command("rollback", tmp_path, oldest, exits=2).err
    assert command("prune", tmp_path, "--keep", 1).out == ""


def test_prune_by_age_keeps_an_old_current_run_and_takes_an_abandoned_one(tmp_path, command, monkeypatch):
    long_ago = records.now() - timedelta(days=30)
    with monkeypatch.context() as patch:
        patch.setattr(records, "now", lambda: long_ago)
        _, now, abandoned = made(tmp_path), made(tmp_path), made(tmp_path, None)
    command("prune", tmp_path, "--keep-days", 7, "--abandoned-days", 60)
    assert on_disk(tmp_path) == {now, abandoned}
    command("prune", tmp_path, "--keep-days", 7)
    assert on_disk(tmp_path) == {now}


def test_a_rollback_that_races_with_prune_cannot_make_a_deleted_run_current(tmp_path, command):
    old, now = made(tmp_path), made(tmp_path)
    unaware = Ledger(open_store(tmp_path))
    command("prune", tmp_path, "--keep", 1)
    unaware.append("rollback", old, "recommend")
    assert current(tmp_path) == now
