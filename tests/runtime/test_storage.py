"""Publishing where only Spark can reach the files, and through a catalog view."""

import pytest

from langrec_spark.errors import LangrecError
from langrec_spark.runtime.runs import current_run, read_current
from tests.runtime.publish import die, publish


def items(rows):
    return {row.item_id for row in rows.collect()}


def test_every_command_works_on_a_scheme_that_python_cannot_open(spark, langrec, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.runs.link./mounted", tmp_path.as_uri())
    out = "viewfs://runs/mounted/o [1]"
    with pytest.raises(RuntimeError):
        publish(spark, out, during=die)
    first = publish(spark, out, item="8")
    second = publish(spark, out, item="9")
    assert "resumed_from" in first.manifest["tables"]["user_totals"]
    assert langrec("path", out, "recommendations").out == f"{out}/runs/{second.id}/recommendations\n"
    langrec("rollback", out)
    assert items(read_current(spark, out)) == {8}

    runs = tmp_path / "o [1]" / "runs"
    assert current_run(runs.parent).manifest["run"] == first.id
    (runs / second.id / "mine.txt").touch()
    langrec("prune", out, "--keep-days", 1e-9)
    assert {path.name for path in runs.iterdir()} == {first.id, second.id}
    assert [path.name for path in (runs / second.id).iterdir()] == ["mine.txt"]


def test_a_view_follows_publishing_and_rollback_until_it_is_dropped(spark, langrec, tmp_path):
    out = tmp_path / "it's `odd` [1]"
    publish(spark, out, item="8", view="default.shown")
    assert items(spark.table("shown")) == {8}
    publish(spark, out, item="9")
    assert items(spark.table("shown")) == {9}
    langrec("rollback", out)
    assert items(spark.table("shown")) == {8}
    spark.sql("DROP VIEW shown")
    with pytest.raises(LangrecError, match=r"is current, but the view nowhere\.shown could not be set"):
        publish(spark, out, view="nowhere.shown")
    assert not spark.catalog.tableExists("shown")
