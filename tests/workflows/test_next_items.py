import pandas as pd
import pytest

from langrec_spark.runtime.runs import current_run
from tests import reference_sequences as reference
from tests.models.sequences.logs import flattened, random_log, themed_log

LOG = random_log(7)
ORACLE = reference.Model.of(LOG, 2)
QUERIES = [LOG[0], [999], LOG[2][:1], LOG[5]]


def written(path, sessions):
    rows = [(session, item) for session, views in enumerate(sessions) for item in views]
    frame = pd.DataFrame(rows, columns=["session", "item"])  # No time: the order of the rows counts.
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.assign(position=frame.index).to_parquet(path)
    return path


def lists_in(folder):
    rows = pd.read_parquet(current_run(str(folder).strip()).path("next_items")).sort_values("rank")
    return {str(session): list(map(int, own["item_id"])) for session, own in rows.groupby("session_id")}


def expected(queries, scorer, oracle=ORACLE, **rules):
    return {str(s): [row[0] for row in oracle.answer(query, scorer, **rules)] for s, query in enumerate(queries)}


def test_a_log_is_published_and_then_answers_new_queries(langrec, tmp_path):
    out = tmp_path / "out"
    printed = langrec(
        "next-items", "--input", written(tmp_path / "log.csv", LOG), "--output", out, "--scorer", "product"
    )
    run = current_run(out)
    assert lists_in(out) == expected(LOG, "product")
    assert {"pairs", "triplets", "triplet_targets", "doublets", "singles", "sessions"} < set(run.manifest["tables"])
    assert "min_support is 2" in printed.err and run.manifest["notes"]["min_support"] == 2
    short = sum(ORACLE.answer(query, "sum")[-1][2] in ("singles", "pairs", "popularity") for query in LOG)
    assert f"each tier: three_doublets {len(LOG)}," in printed.err and f" singles {short}," in printed.err

    # Integer ids in Parquet, against a model with text ids.
    queries = written(tmp_path / "queries.parquet", QUERIES)
    partial = langrec("next-items", "--model", out, "--queries", queries, "--output", out).out
    assert lists_in(partial) == expected(QUERIES, "product")
    assert "triplets" not in current_run(partial.strip()).manifest["tables"]
    assert current_run(out).folder == run.folder


@pytest.mark.slow
def test_a_stored_ranker_gives_the_same_lists_again(langrec, tmp_path):
    log, out = written(tmp_path / "log.csv", themed_log(0, 1_500)), tmp_path / "out"
    assert "Learned 40 trees" in langrec("next-items", "--input", log, "--output", out, "--seed", 3).err
    printed = langrec("next-items", "--model", out, "--queries", log, "--output", out)
    assert "Learned" not in printed.err
    assert lists_in(printed.out) == lists_in(out)


@pytest.mark.slow
def test_a_log_of_users_with_an_exclusion_and_too_little_to_learn_from(langrec, tmp_path):
    rows = [
        (f"u{s % 20}", item, 1.7e9 + 7_200 * s + at) for s, views in enumerate(LOG) for at, item in enumerate(views)
    ]
    pd.DataFrame(rows, columns=["user", "item", "timestamp"]).to_csv(tmp_path / "log.csv", index=False)
    favourite = reference.falling(ORACLE.popularity)[0]
    (tmp_path / "never.csv").write_text(f"user,item\nu1,{favourite}\n")
    flags = ["--exclude", tmp_path / "never.csv", "--repeats", "--because"]
    printed = langrec("next-items", "--input", tmp_path / "log.csv", "--output", tmp_path / "out", *flags)
    assert "uses fixed weights" in printed.err
    lists = lists_in(tmp_path / "out")
    assert len(lists) == len(LOG) and {len(items) for items in lists.values()} == {10}
    assert not any(favourite in lists[f"u1#{visit}"] for visit in (1, 2, 3))
    assert sum(favourite in items for items in lists.values()) > 45


def pooled(folder, spoil=lambda name, rows: rows):
    """Descending ids, pairs both ways, and the targets under names of their own."""
    pairs, triplets, targets = reference.counts(LOG, 2)
    tables = {
        "pairs": ("item_a,item_b,count", [(*key[::way], n) for key, n in pairs.items() for way in (1, -1)]),
        "triplets": ("item_a,item_b,item_c,count", [(*key[::-1], n) for key, n in triplets.items()]),
        "targets": ("seen,next,x,y,z", [(int(n), key[3], *key[:3]) for key, n in flattened(targets).items()]),
    }
    flags = ["--targets-columns", "x,y,z,next,seen", "--queries", written(folder / "queries.csv", QUERIES[::3])]
    for name, (header, rows) in tables.items():
        pd.DataFrame(spoil(name, rows), columns=header.split(",")).to_csv(folder / f"{name}.csv", index=False)
        flags += [f"--{name}", folder / f"{name}.csv"]
    return [*flags, "--output", folder / "out", "--scorer", "sum"]


def test_pooled_tables(langrec, tmp_path):
    assert lists_in(langrec("next-items", *pooled(tmp_path)).out) == expected(QUERIES[::3], "sum")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "extra", "message"),
    [
        ("targets", [(1, 4, 101, 102, 103)], "has no row in triplets"),
        ("pairs", [(101, 102, 1), (102, 101, 2)], "different counts"),
    ],
)
def test_pooled_tables_that_contradict_themselves(langrec, tmp_path, table, extra, message):
    flags = pooled(tmp_path, lambda name, rows: rows + extra * (name == table))
    assert message in langrec("next-items", *flags, exits=2).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "nothing to learn from"),
        (["--model", "m"], "needs --queries"),
        (["--pairs", "p"], "come as three"),
        (["--pairs", "p", "--triplets", "t", "--targets", "t"], "Give --queries"),
        (["--pairs-columns", "a,b"], "must name 3 columns"),
    ],
)
def test_flags_that_do_not_go_together(langrec, tmp_path, flags, message):
    assert message in langrec("next-items", "--output", tmp_path, *flags, exits=2).err
