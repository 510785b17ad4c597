import functools
import hashlib
import http.server
import re
import threading
import zipfile

import pytest

from benchmarks import movielens, paper
from langrec_spark.errors import InputError


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A server on loopback with a small ml-100k.zip, whose checksum is the expected one."""
    (served := tmp_path / "served").mkdir()
    with zipfile.ZipFile(served / "ml-100k.zip", "w") as archive:
        archive.writestr("ml-100k/u1.base", "1\t2\t3\n")
    monkeypatch.setitem(movielens.MD5, "ml-100k", hashlib.md5((served / "ml-100k.zip").read_bytes()).hexdigest())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_download_unpacks_an_archive_with_the_right_checksum(source, tmp_path):
    folder = movielens.download("ml-100k", tmp_path / "data", source)
    assert (folder / "u1.base").read_text() == "1\t2\t3\n"
    assert list((tmp_path / "data").iterdir()) == [folder]


def test_a_changed_or_missing_archive_leaves_nothing(source, tmp_path, capsys):
    with (tmp_path / "served" / "ml-100k.zip").open("ab") as archive:
        archive.write(b"!")
    flags = ["--data", str(tmp_path / "none"), "--output", str(tmp_path / "out"), "--source", source]
    assert paper.main([*flags, "--only", "ml-100k", "--download"]) == 2
    assert "checksum" in capsys.readouterr().err
    with pytest.raises(InputError, match="404"):
        movielens.download("ml-1m", tmp_path / "out", source)
    assert not (tmp_path / "out").exists()


def test_nothing_is_downloaded_unasked(source, tmp_path, capsys):
    assert paper.main(["--data", str(tmp_path / "none"), "--output", str(tmp_path / "out"), "--source", source]) == 2
    assert "--download fetches it" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_table_2_on_ml_100k_to_the_last_digit(spark, public_data, tmp_path):
    flags = ["--data", str(public_data("ml-100k").parent), "--output", str(tmp_path), "--no-figures"]
    assert paper.main([*flags, "--only", "ml-100k"]) == 0
    table = (tmp_path / "tables.md").read_text()
    assert re.findall(r"@10 +\| ([\d.]+)", table) == ["0.3958", "0.0610", "11.175", "0.4031", "0.0669", "11.425"]
    ahead = re.search(r"ndcg@10: \+0.007\d, permutation p = ([\d.e-]+), Wilcoxon p = ([\d.e-]+)\.", table)
    assert max(map(float, ahead.groups())) < 0.01
    folds = paper._table(paper.current_run(tmp_path / "ml-100k"), "fold_metrics", "model").query("fold == 1")["value"]
    first = [paper.number(name, folds[model, name]) for model in (paper.COSINE, "rm2") for name in paper.METRICS]
    assert first == ["0.4678", "0.0508", "10.729", "0.4711", "0.0555", "10.936"]


@pytest.mark.slow
def test_marp_of_held_out_triplets(spark, langrec, public_data, tmp_path):
    flags = ["--task", "next-items", "--split", "triplets", "--min-support", 5, "--scorer", "sum", "--rivals", "none"]
    printed = langrec("evaluate", "--input", public_data("diginetica/events.csv"), "--output", tmp_path, *flags)
    assert float(re.search(r"marp +([\d.]+)", printed.out)[1]) == pytest.approx(0.60966, abs=0.00005)
    assert "share sessions" in paper.current_run(tmp_path).read_text("report.html")
