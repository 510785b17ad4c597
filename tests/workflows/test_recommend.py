"""`langrec recommend` and `langrec estimate`, as a user runs them."""

import math

import pandas as pd
import pytest

from langrec_spark.runtime.runs import current_run
from tests.conftest import ROOT
from tests.ratings_cases import assert_same, awkward_ratings, both, by_user

PAPER = ("--config", ROOT / "conf" / "paper.toml")
RATINGS = {f"u{u}": {f"i{i}": r for i, r in own.items()} for u, own in awkward_ratings().items()}


def written(path, ratings):
    path.write_text("user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u in ratings for i, r in ratings[u].items()))
    return path


def table(folder, name):
    return pd.read_parquet(current_run(str(folder).strip()).path(name))


def lists_in(folder):
    return by_user(table(folder, "recommendations").to_dict("records"), "item_id", "score", "source")


def test_a_run_then_chosen_users_and_new_profiles_against_it(langrec, tmp_path):
    out, (oracle, _) = tmp_path / "out", both(RATINGS, k=4, n=5)
    settings = (*PAPER, "--k", 4, "--n", 5, "--output", out)
    langrec("recommend", "--input", written(tmp_path / "ratings.csv", RATINGS), *settings)
    lists, path = lists_in(out), langrec("path", out, "neighbours").out.strip()
    for user in RATINGS:
        assert_same(lists[user], oracle.recommendations(user))
    assert list(pd.read_parquet(path)) == ["user_id", "neighbour_id", "rank", "similarity"]
    assert table(out, "item_totals").set_index("item_id")["total"].to_dict() == pytest.approx(oracle.total)
    assert table(out, "user_totals").set_index("user_id")["count"]["u23"] == 30
    manifest = current_run(out).manifest
    assert (manifest["format_version"], manifest["settings"]["k"]) == (1, 4)
    assert {"reading", "totals", "neighbours", "lists"} <= set(manifest["stages"])

    (tmp_path / "users.csv").write_text("user\nu5\nstranger\n")
    (tmp_path / "blocked.csv").write_text("item\ni0\n")
    against = ("recommend", "--model", out, "--n", 5, "--block-size", 1, "--output", out)
    chosen = lists_in(
        langrec(*against, "--users", tmp_path / "users.csv", "--block-items", tmp_path / "blocked.csv").out
    )
    assert set(chosen) == {"u5", "stranger"}
    for user in chosen:
        assert_same(chosen[user], oracle.recommendations(user, barred=["i0"]))

    new = {"u3": {"i1": 5, "i2": 1}, "newcomer": {"i0": 2, "i4": 0, "unheard of": 5}, "other": {"unheard of": 1}}
    scored = lists_in(langrec(*against, "--input", written(tmp_path / "new.csv", new)).out)
    for user, seen in new.items():
        assert_same(scored[user], oracle.recommendations(user, seen))
    assert "k = 4, not 9" in langrec(*against, "--k", 9, exits=2).err
    assert langrec("path", out, "neighbours").out.strip() == path


def test_seen_items_never_leak_even_when_dropped_from_training(langrec, tmp_path):
    source = written(tmp_path / "r.csv", {"u1": {"a": 1, "b": 5}, "u2": {"a": 5, "b": 4, "c": 5}})
    langrec("recommend", "--input", source, "--output", tmp_path / "out", "--n", 3, "--min-rating", 3)
    assert table(tmp_path / "out", "recommendations")[["user_id", "item_id"]].values.tolist() == [["u1", "c"]]


def test_repeated_rows_are_merged_and_reported(langrec, tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating\nu1,a,2\nu1,a,3\nu1,c,0\nu2,b,1\n")
    said = langrec("recommend", "--input", tmp_path / "r.csv", "--output", tmp_path / "out").err
    assert "Rows that repeat a user and item, merged by the rule max: 1." in said
    assert table(tmp_path / "out", "item_totals").set_index("item_id")["total"].to_dict() == {"a": 3, "b": 1}
    assert [item for item, *_ in lists_in(tmp_path / "out")["u2"]] == ["a"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--lambda", 0], "ln 0"),
        (["--beta", 1], "at most 0.5"),
        (["--neighbours", 3], "Unknown setting --neighbours"),
        (["--similarity", "pearson"], "one of ql-jm"),
        (["--k", "many"], "invalid int value"),
        (["--max-per-category", 2], "needs --items"),
        (["--min-rating", 9], "No rating carries any weight"),
        (["--max-join", 10], "--max-raters"),
    ],
)
def test_bad_settings_stop_with_one_message_and_publish_nothing(langrec, tmp_path, flags, message):
    source = written(tmp_path / "ratings.csv", RATINGS)
    said = langrec("recommend", "--input", source, "--output", tmp_path / "out", *flags, exits=2).err
    assert message in said and "Traceback" not in said
    langrec("path", tmp_path / "out", "recommendations", exits=2)


def test_estimate_gives_the_join_size_and_the_plan(langrec, tmp_path):
    source = written(tmp_path / "r.csv", {user: {"hit": 1, f"own{user}": 1} for user in range(300)})
    printed = langrec("estimate", "--input", source, "--block-size", 100).out
    assert "90,300 rows" in printed and "tiles, 3 × 3" in printed and "shuffle" in printed and "largest task" in printed


@pytest.mark.parametrize(("similarity", "published"), [("cosine", "0.4678"), ("ql-jm", "0.4711")])
def test_ml_100k_gives_the_published_ndcg(langrec, public_data, tmp_path, similarity, published):
    langrec(
        "recommend", "--input", public_data("ml-100k/u1.base"), "--output", tmp_path, *PAPER, "--similarity", similarity
    )
    lists, test = lists_in(tmp_path), pd.read_csv(public_data("ml-100k/u1.test"), sep="\t", header=None, dtype=str)

    def gain(ratings):
        return sum(rating / math.log2(rank + 2) for rank, rating in enumerate(ratings[:10]))

    truths = {user: dict(zip(own[1], map(int, own[2]), strict=True)) for user, own in test.groupby(0)}
    each = [
        gain([truth.get(item, 0) for item, *_ in lists[user]]) / gain(sorted(truth.values(), reverse=True))
        for user, truth in truths.items()
    ]
    assert f"{sum(each) / len(each):.4f}" == published


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["bot", "shared item", "wide"])
def test_skewed_and_wide_inputs_stay_exact_and_small(langrec, tmp_path, shape):
    pairs = {
        "bot": [(user, user + step) for user in range(20) for step in range(3)]
        + [(99, item) for item in range(50_000)],
        "shared item": [(user, item) for user in range(20_000) for item in (0, user + 1)],
        "wide": [(user, item) for user in range(200_000) for item in (user, (user + 1) % 200_000)],
    }[shape]
    pd.DataFrame(pairs, columns=["user", "item"]).to_parquet(tmp_path / "in.parquet")
    langrec("recommend", "--input", tmp_path / "in.parquet", "--output", tmp_path / "out", *PAPER, "--k", 3, "--n", 2)
    neighbours = table(tmp_path / "out", "neighbours").query("user_id == 7").sort_values("rank").neighbour_id.tolist()
    lists = table(tmp_path / "out", "recommendations").query("user_id == 7").sort_values("rank").item_id.tolist()
    expected = {"bot": ([6, 8, 5], [6, 10]), "shared item": ([0, 1, 2], [1, 2]), "wide": ([6, 8], [6, 9])}
    assert (neighbours, lists) == expected[shape]
