"""`langrec explain` on real runs: what it prints must add up to the stored score."""

import re

import pytest

from langrec_spark import cli, current_run, load_ratings, load_sequences
from langrec_spark.runtime.lookup import rows_with
from langrec_spark.sample import write_sample


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("sample"), users=60, sessions=200)


@pytest.fixture(scope="module")
def rated(spark, sample, tmp_path_factory):
    out = tmp_path_factory.mktemp("rated")
    assert cli.main(["recommend", "--input", sample.ratings, "--output", str(out), "--k", "4", "--n", "40"]) == 0
    return out


def list_of(folder, table, column, owner):
    return sorted(rows_with(current_run(folder), table, column, [owner]), key=lambda row: row["rank"])


def sums(printed):
    """Of each section's amounts."""
    return [sum(map(float, re.findall(r"^ +([+-]\S+)", part, re.M))) for part in printed.split("\n\n")[1:]]


def test_the_parts_make_the_listed_score(langrec, rated, sample):
    row = list_of(rated, "recommendations", "user_id", 1)[1]
    printed = langrec("explain", rated, "--user", 1, "--item", row["item_id"], "--items", sample.items).out
    assert re.match(rf"\w.* \[{row['item_id']}\] is number 2 in the list of user 1", printed)
    base, own, neighbours = sums(printed)
    assert base + own == pytest.approx(row["score"], rel=1e-4)
    assert neighbours == pytest.approx(own, rel=1e-4) or "item side" in printed
    assert re.search(r"user \d+ \(neighbour number [1-4], gave it [1-5]\)", printed)


def test_a_fallback_and_what_the_run_does_not_know(langrec, rated):
    row = list_of(rated, "recommendations", "user_id", 1)[-1]
    assert row["source"] == "popularity"
    assert "It is a fallback" in langrec("explain", rated, "--user", 1, "--item", row["item_id"]).out
    assert "has no user nobody" in langrec("explain", rated, "--user", "nobody", exits=2).err
    assert "has no item 999" in langrec("explain", rated, "--user", 1, "--item", 999, exits=2).err
    assert "--user or --session" in langrec("explain", rated, exits=2).err


@pytest.mark.slow
def test_unlisted_items_in_a_partial_run(spark, langrec, rated, sample, tmp_path):
    first, second, third = (row["item_id"] for row in list_of(rated, "recommendations", "user_id", 1)[:3])
    (tmp_path / "blocked.csv").write_text(f"item_id\n{first}\n")
    langrec(
        "recommend", "--model", rated, "--output", tmp_path / "out", "--n", 1, "--block-items", tmp_path / "blocked.csv"
    )

    def why(item):
        return langrec("explain", tmp_path / "out", "--user", 1, "--item", item).out

    assert "rules kept it out: block_items" in why(first)
    assert "The list ends at number 1" in (printed := why(third)) and "kept it out" not in printed
    with open(sample.ratings) as lines:
        assert "already in the history" in why(lines.readlines()[1].split(",")[1])
    with load_ratings(spark, rated) as model:
        assert model.recommendations().where("user_id = '1' AND rank = 2").first().item_id == second


@pytest.mark.slow
@pytest.mark.parametrize("scorer", ["sum", "learned"])
def test_the_evidence_makes_the_score_of_a_next_item(spark, langrec, sample, tmp_path, scorer):
    langrec(
        "next-items", "--input", sample.events, "--output", tmp_path, "--scorer", scorer, "--targets-per-triplet", 1
    )
    row = next(row for row in list_of(tmp_path, "next_items", "session_id", 1) if row["source"] != "triplet")
    printed = langrec("explain", tmp_path, "--session", 1, "--item", row["item_id"], "--items", sample.items).out
    assert sums(printed) == [pytest.approx(row["score"], rel=1e-4)] and f"({row['source']})" in printed
    if scorer == "sum":
        with load_sequences(spark, tmp_path) as model:
            assert row in [one.asDict() for one in model.next_items().collect()]
