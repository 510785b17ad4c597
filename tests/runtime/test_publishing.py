import json
import logging
from pathlib import Path

import pytest
from pyspark.sql import DataFrame

from langrec_spark.errors import GateError, InputError
from langrec_spark.runtime import progress
from langrec_spark.runtime.records import Ledger
from langrec_spark.runtime.runs import current_run, read_current
from langrec_spark.runtime.storage import open_store
from tests.runtime.publish import die, publish


def states(folder):
    return [(run.status, run.exit_code) for run in Ledger(open_store(folder)).runs.values()]


def test_a_run_is_published_with_its_manifest(spark, tmp_path):
    out = tmp_path / "odd [name] *%20"
    run = publish(spark, out, during=lambda run: (run.note(plan="tiles"), run.write_text("a.txt", "é\n")))
    stored = current_run(out)
    manifest = stored.manifest
    assert (stored.folder, manifest["format_version"], manifest["settings"]["n"]) == (run.folder, 1, 10)
    assert {name: table["rows"] for name, table in manifest["tables"].items()} == {
        "user_totals": 4,
        "recommendations": 4,
    }
    assert manifest["input"]["rows"] == 100 and set(manifest["stages"]) == {"totals", "gates"}
    assert manifest["notes"] == {"plan": "tiles"} and stored.read_text("a.txt") == "é\n"
    assert stored.read(spark, "user_totals").columns == ["user_id", "total", "count"]
    assert read_current(spark, out).count() == 4
    assert current_run(run.folder).path("recommendations") == stored.path("recommendations")
    with pytest.raises(InputError, match="has a table pairs"):
        current_run(out, table="pairs")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"rows": 60}, "input rows fell from 100 to 60"),
        ({"users": 2}, "users covered fell from 4 to 2"),
        ({"score": "if(id = 0, 'NaN', if(id = 1, '-Infinity', if(id = 2, null, '1')))"}, "3 scores are not finite"),
        ({"item": "if(id = 3, 0, 7)"}, r"seen items \(1 rows"),
        ({"item": "if(id < 3, 8, 7)", "max_churn": 0.5}, "75.0% of the listed items are new"),
    ],
)
def test_a_failed_gate_keeps_the_run_and_leaves_the_current_one(spark, tmp_path, fault, reason):
    good = publish(spark, tmp_path)
    with pytest.raises(GateError, match=reason):
        publish(spark, tmp_path, **fault)
    assert current_run(tmp_path).folder == good.folder
    assert states(tmp_path) == [("published", 0), ("stopped", 3)]
    assert len(list(tmp_path.glob("runs/*/recommendations/_SUCCESS"))) == 2


def test_a_refusal_inside_a_task_ends_the_run_as_bad_input(spark, tmp_path):
    def refuse(batches):
        raise InputError("Too large. Lower k.")

    with pytest.raises(InputError, match=r"^Too large. Lower k.$"):
        publish(spark, tmp_path, during=lambda run: run.staged("rows", spark.range(1).mapInPandas(refuse, "id long")))
    assert states(tmp_path) == [("failed", 2)]


def test_gates_respect_the_settings(spark, tmp_path):
    publish(spark, tmp_path, days=30)
    publish(spark, tmp_path, days=15, rows=50, item="0", repeats=True)
    last = publish(spark, tmp_path, rows=1, gates=False)
    assert current_run(tmp_path).folder == last.folder
    assert current_run(tmp_path).manifest["failed_gates"] != []


def test_a_partial_run_is_neither_current_nor_a_baseline(spark, tmp_path, capsys):
    large = publish(spark, tmp_path, rows=1000, partial=True)
    assert capsys.readouterr().out == large.folder + "\n"
    assert current_run(tmp_path).folder == large.folder
    full = publish(spark, tmp_path)
    publish(spark, tmp_path, users=1, partial=True)
    assert current_run(tmp_path).folder == full.folder


def test_a_run_inside_another_does_not_mix_with_it(spark, tmp_path):
    outer = publish(spark, tmp_path, item="8", during=lambda _: publish(spark, tmp_path, item="9"))
    assert current_run(tmp_path).folder == outer.folder
    assert {row.item_id for row in read_current(spark, tmp_path).collect()} == {8}


def test_a_dead_run_is_resumed_only_if_nothing_changed(spark, tmp_path):
    def resumed(**settings):
        with pytest.raises(RuntimeError):
            publish(spark, tmp_path, during=die)
        # The frame differs, so rows of the dead run show that it was not computed.
        return publish(spark, tmp_path, users=5, **settings).manifest["tables"]["user_totals"]["rows"] == 4

    assert resumed(max_shrink=0.9)
    assert states(tmp_path) == [("failed", 1), ("published", 0)]
    assert not resumed(n=5)
    assert not resumed(rows=101)
    assert not resumed(layout=8)


def test_lists_are_not_resumed_under_rule_files_which_may_have_changed(spark, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr("langrec_spark.runtime.gates.list_facts", lambda *_: die(None))
        publish(spark, tmp_path, block_items="blocked.csv")
    tables = publish(spark, tmp_path, block_items="blocked.csv").manifest["tables"]
    assert [name for name, table in tables.items() if "resumed_from" in table] == ["user_totals"]


def test_without_a_cache_tables_are_staged_and_then_deleted(spark, tmp_path, monkeypatch):
    frame_class = type(spark.range(1))
    assert issubclass(frame_class, DataFrame)
    monkeypatch.setattr(frame_class, "persist", die)
    staged = []
    run = publish(spark, tmp_path, during=lambda run: staged.extend(Path(run.folder).glob("staged-*")))
    assert staged and not list(Path(run.folder).glob("staged-*"))


def test_an_output_that_cannot_be_written_is_refused_at_once(spark, tmp_path):
    (tmp_path / "file").touch()
    for output in (tmp_path / "file", "nosuchscheme:///folder"):
        with pytest.raises(InputError, match=r"Cannot write to the output|Spark cannot open"):
            publish(spark, output, during=die)


def test_an_output_inside_the_input_is_refused_before_it_litters_it(spark, tmp_path):
    with pytest.raises(InputError, match="inside the input"):
        publish(spark, tmp_path / "out", input=f"file://{tmp_path}/")
    assert not list(tmp_path.iterdir())


def test_json_logs_and_documents_hold_no_credentials(spark, tmp_path, capsys):
    def leak(run):
        logging.getLogger("langrec_spark.test").warning("the server rejected hunter2/xyz")

    progress.to_terminal()
    publish(spark, tmp_path, input="s3a://AKIA:hunter2/xyz@bucket/ratings", log_format="json", during=leak)
    err = capsys.readouterr().err
    progress.to_terminal()
    lines = [json.loads(line) for line in err.splitlines()]
    assert lines[-1]["event"] == "published" and any("rejected ***" in line["message"] for line in lines)
    assert "hunter2" not in err + "".join(file.read_text() for file in tmp_path.rglob("*.json"))
    assert current_run(tmp_path).manifest["settings"]["input"] == "s3a://***@bucket/ratings"
