"""show, export and the demo."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from langrec_spark import cli, demo
from langrec_spark.runtime.runs import current_run
from langrec_spark.sample import write_sample
from langrec_spark.workflows.export import one_row_each

RATINGS = "user,item,rating\n007,a,5\n007,b,0\n007,c,2\n7,a,4\n7,=d,3\n7,e,1\n8,a,1\n8,b,1\n8,c,1\n8,=d,1\n8,e,1\n"
EVENTS = "session,item\n" + "".join(f"{session},{item}\n" for session in (1, 2) for item in "cabe") + "3,c\n3,a\n"


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    (folder / "items.csv").write_bytes("a|Café \x1b[31m\ne|Eel\n".encode("latin-1"))
    for command, text, *flags in (["recommend", RATINGS, "--because"], ["next-items", EVENTS, "--scorer", "sum"]):
        (path := folder / f"{command}.csv").write_text(text)
        assert cli.main([command, "--input", str(path), "--output", str(folder), "--n", "3", *flags]) == 0
    return folder


def lists_of(folder, table):
    rows = pd.read_parquet(current_run(folder, table=table).path(table)).sort_values("rank")
    return rows.groupby(rows.columns[0])["item_id"].agg(list).to_dict()


def test_show_prints_a_history_and_its_list_with_titles(langrec, folder):
    out = langrec("show", folder, "--user", "007", "--items", folder / "items.csv", "--encoding", "latin-1").out
    history, listed = (part.splitlines() for part in out.strip().split("  Recommended\n"))
    assert [line.split(maxsplit=1) for line in history[2:]] == [["5", r"Café \x1b[31m [a]"], ["2", "c"], ["seen", "b"]]
    assert lists_of(folder, "recommendations")["007"] == ["=d", "e"]
    assert re.match(r" +1\.  =d .*because of", listed[0]) and "2.  Eel [e]" in listed[1]


def test_show_prints_the_end_of_a_session(langrec, folder):
    out = langrec("show", folder, "--session", "3", "--history", "1").out
    assert "Session 3\n  History (last 1 of 2 items)\n     2.  a\n  Next\n" in out
    assert re.findall(r"\d\.  (\w) ", out) == lists_of(folder, "next_items")["3"]


def test_show_tells_an_empty_list_from_an_unknown_user(langrec, folder):
    assert "every item is seen" in langrec("show", folder, "--user", "8").out
    assert "no user '07'. Its user ids look like 7, 007" in langrec("show", folder, "--user", "07", exits=2).err


def test_a_reader_that_leaves_early_gets_no_traceback(folder):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "langrec_spark", "show", folder]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 1 and "Lists of" in done.stderr and "Error" not in done.stderr


def test_a_broken_pipe_to_spark_is_reported(langrec, folder, monkeypatch):
    def broken(settings):
        raise BrokenPipeError

    monkeypatch.setattr("langrec_spark.workflows.show.main", broken)
    assert "failed unexpectedly" in langrec("show", folder, exits=1).err


def test_show_loads_neither_spark_nor_pandas(folder):
    argv = ["show", str(folder), "--items", str(folder / "items.csv"), "--encoding", "latin-1"]
    code = f"import sys; from langrec_spark import cli; cli.main({argv}); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "User 7" in done.stdout and "Session 3" in done.stdout
    assert not {"pyspark", "pandas", "numba"} & set(done.stderr.split())


def test_show_on_a_file_system_that_only_spark_can_open(spark, langrec, folder):
    spark.conf.set("fs.viewfs.mounttable.results.link./far", folder.as_uri())
    far, near = (
        langrec("show", place, "--user", "007", "--items", f"{place}/items.csv", "--encoding", "latin-1").out
        for place in ("viewfs://results/far", folder)
    )
    assert far == near


def test_export_holds_the_lists_in_every_form(langrec, folder, tmp_path):
    lists = lists_of(folder, "recommendations")
    lines = [json.loads(line) for line in langrec("export", folder, "--task", "recommend").out.splitlines()]
    assert [(line["user_id"], line["items"]) for line in lines] == [(user, lists[user]) for user in ("7", "007")]
    assert list(lines[0]) == ["user_id", "items", "scores", "sources", "because"]

    langrec("export", folder, "--task", "recommend", "--to", tmp_path / "one.csv")
    langrec("export", folder, "--task", "recommend", "--to", tmp_path / "parts", "--form", "csv")
    expected = [["user_id", "item_1", "item_2", "item_3"], ["7", *lists["7"], ""], ["007", "'=d", "e", ""]]
    for file in (tmp_path / "one.csv", *(tmp_path / "parts").glob("part-*")):
        assert list(csv.reader(io.StringIO(file.read_text()))) == expected

    langrec("export", folder, "--task", "next-items", "--to", tmp_path / "challenge.txt")
    assert (tmp_path / "challenge.txt").read_text() == f"3: {', '.join(lists_of(folder, 'next_items')['3'])}\n"


def test_export_never_overwrites_or_guesses_the_model(langrec, folder):
    assert "--task" in langrec("export", folder, exits=2).err
    for place in (folder / "recommend.csv", folder):
        assert "never overwrites" in langrec("export", folder, "--task", "recommend", "--to", place, exits=2).err
    assert (folder / "recommend.csv").read_text() == RATINGS


def test_exported_ids_stay_text(spark):
    ids = ["=1+1", " @x", "-5", "-5+A1", "'q", "a, b", 'c:"\n']
    rows = [("+u", item, rank) for rank, item in enumerate(ids, 1)]
    lists = spark.createDataFrame(rows[::-1], "user_id string, item_id string, rank int")
    cells = ["'+u", "'=1+1", "' @x", "-5", "'-5+A1", "''q", "a, b", 'c:"\n']
    assert list(one_row_each(lists, "user_id", "csv", 7).first()) == cells
    line = r'''+u: =1+1, " @x", -5, -5+A1, 'q, "a, b", "c:\"\n"'''
    assert one_row_each(lists, "user_id", "challenge", 7).first()[0] == line


def test_the_sample_follows_its_seed(tmp_path):
    texts = [Path(write_sample(tmp_path / str(at), seed=seed).ratings).read_text() for at, seed in enumerate((1, 1, 2))]
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.slow
def test_the_demo_shows_tastes(spark, tmp_path, capsys):
    assert demo.main(str(tmp_path)) == 0
    out = capsys.readouterr().out
    assert "User 1\n" in out and "Session 1\n" in out and "Espresso machine [1]" in out
    category = pd.read_csv(tmp_path / "sample" / "items.csv", dtype=str).set_index("item_id")["category"]
    shelves = list(category.unique())
    lists = lists_of(tmp_path, "recommendations")
    to_taste = [category[items[0]] == shelves[(int(user) - 1) % 6] for user, items in lists.items()]
    assert sum(to_taste) > 0.8 * len(lists)


@pytest.mark.slow
def test_event_weights_from_a_config_file_reach_the_history(langrec, tmp_path):
    rows = ["u,a,purchase,14", "u,a,view,15", "u,b,share,15", "u,c,view,16", "v,a,view,15", "v,c,view,15"]
    (tmp_path / "log.csv").write_text("user,item,event,date\n" + "\n".join(f"{r[:-2]}2024-01-{r[-2:]}" for r in rows))
    config = '[recommend]\nevent_weights = { view = 1, purchase = 5, "*" = 0 }\nuntil = 2024-01-15\n'
    (tmp_path / "shop.toml").write_text(config)
    flags = ["--input", tmp_path / "log.csv", "--config", tmp_path / "shop.toml", "--output", tmp_path / "out"]
    assert "no rows until 2023-01-01" in langrec("recommend", *flags, "--until", "2023-01-01", exits=2).err
    assert "no published run" in langrec("show", tmp_path / "out", exits=2).err
    langrec("recommend", *flags)
    words = langrec("show", tmp_path / "out", "--user", "u").out.split()
    assert " ".join(words[5:12]) == "6 a seen b Recommended 1. c"
