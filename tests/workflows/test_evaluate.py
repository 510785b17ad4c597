import random
import shutil
from pathlib import Path

import pandas as pd
import pytest
import tomlkit

from langrec_spark import cli
from langrec_spark.runtime.runs import current_run

TITLE = "<img src=x onerror=\"document.title='run'\"> & $x^$"


def table(folder, name):
    return pd.read_parquet(current_run(folder).path(name))


def metrics(folder):
    return table(folder, "metrics").set_index(["model", "metric"])["value"]


def lines(folder, name):
    (file,) = Path(current_run(folder).path(name)).glob("part-*")
    return file.read_text().splitlines()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Four tastes of 15 items each. Everyone has 10 items of one taste, the last two of which are in test.csv."""
    folder, chance = tmp_path_factory.mktemp("data"), random.Random(0)
    rows = [
        (f"u {user}", f"{user % 4}-{item}", chance.choice([3, 4.5, 5]), 1_600_000_000 + 60 * step, step)
        for user in range(60)
        for step, item in enumerate(chance.sample(range(15), 10))
    ]
    rows = pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp", "step"])
    columns = ["user", "item", "rating", "timestamp"]
    rows[columns].to_csv(folder / "all.csv", index=False)
    rows.query("step < 8")[columns].to_csv(folder / "train.csv", index=False)
    rows.query("step >= 8")[columns].to_csv(folder / "test.csv", index=False)
    rows[["user", "item", "step"]].set_axis(["session", "item", "position"], axis=1).to_csv(
        folder / "log.csv", index=False
    )
    # Half of the users get one of their two test items, three times over.
    outside = rows.query("step == 9").head(30)[["user", "item"]]
    pd.concat([outside.assign(score=score) for score in (1, 2, 3)]).to_csv(folder / "theirs.csv", index=False)
    pd.DataFrame({"item": rows["item"].unique(), "title": TITLE}).to_csv(folder / "items.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def evaluation(spark, data):
    flags = {"input": "train.csv", "test": "test.csv", "items": "items.csv", "lists": "theirs.csv", "output": "out"}
    argv = [f"--{name}={data / file}" for name, file in flags.items()]
    assert (
        cli.main(
            ["evaluate", *argv, "--rivals", "popularity", "--cutoffs", "1", "10", "--curve", "0.5", "0.9", "--trec"]
        )
        == 0
    )
    return data / "out"


def test_the_model_finds_the_tastes_and_significantly_beats_popularity(evaluation):
    values = metrics(evaluation)
    assert values["rm2", "recall@10"] == 1 and values["popularity", "recall@10"] < 0.5
    tests = table(evaluation, "significance").set_index(["rival", "metric"])
    assert tests.loc[("popularity", "ndcg@10"), "permutation_holm"] < 0.01
    per_user = table(evaluation, "per_user").groupby("model")["ndcg@10"]
    assert set(per_user.size()) == {60} and per_user.mean()["rm2"] == pytest.approx(values["rm2", "ndcg@10"])
    assert current_run(evaluation).manifest["partial"]


def test_outside_lists_count_a_repeated_item_once_and_a_missing_user_as_zero(evaluation):
    values = metrics(evaluation)["theirs"]
    assert values[["recall@10", "precision@1", "user_coverage@10"]].tolist() == [0.25, 0.5, 0.5]


def test_trec_eval_reads_the_export_and_agrees(evaluation):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(lines(evaluation, "truth.qrels")), {"ndcg_cut_10"})
    theirs = pd.DataFrame(judge.evaluate(pytrec_eval.parse_run(lines(evaluation, "rm2.run"))))
    assert theirs.loc["ndcg_cut_10"].mean() == pytest.approx(metrics(evaluation)["rm2", "ndcg@10"])


def test_the_report_in_a_browser(evaluation):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    address, requests, errors = Path(current_run(evaluation).path("report.html")).as_uri(), [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1100, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(address)
        assert "is significantly ahead of popularity" in page.inner_text("#verdict")
        deciding = page.inner_text("#metrics .deciding")
        assert f"{metrics(evaluation)['rm2', 'ndcg@10']:.4f}" in deciding and "▼" in deciding
        drawn = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth > 0)")
        assert drawn == [True, True]  # Against λ and by popularity; every profile here has the same length.
        assert page.locator(".example li").first.inner_text() == TITLE and page.title().startswith("langrec")
        assert page.locator(".example .hit").count() >= 6
        page.set_viewport_size({"width": 380, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert [url for url in requests if not url.startswith("data:")] == [address] and not errors


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("evaluate --split triplets", "takes the splits random, time, last"),
        ("evaluate --rivals co-views", "has the rivals"),
        ("evaluate --metric ndcg@5", "must be one of ndcg@10"),
        ("evaluate --compare lamda=0.5", "Did you mean lambda?"),
        ("evaluate --compare k=many", "k must be a whole number"),
        ("evaluate --test t.csv --split time", "nothing to divide"),
        ("evaluate --test t.csv --folds 3", "{fold} in both paths"),
        ("evaluate --lists rm2=lists.csv", "Two models would be called rm2"),
        ("tune --grid lambda=0,0.5", "ln 0"),
        ("tune --grid n=5,10", "cannot vary"),
        ("tune --grid k", "k=A,B"),
        ("tune --search paper --grid k=5", "--grid goes with"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(langrec, tmp_path, flags, message):
    assert message in langrec(*flags.split(), "--input", "in.csv", "--output", tmp_path / "out", exits=2).err
    assert not (tmp_path / "out").exists()


def test_tune_never_opens_the_test_data_and_writes_a_config_that_recommend_takes(langrec, data, tmp_path):
    (tmp_path / "tune.toml").write_text("k = 1\n[tune.grid]\nk = [2, 14]\nlambda = [0.5, 0.9]\n")
    flags = ["--input", data / "train.csv", "--test", tmp_path / "absent.csv", "--output", tmp_path]
    printed = langrec("tune", "--config", tmp_path / "tune.toml", *flags)
    trials = table(tmp_path, "trials")
    best = trials.loc[trials["ndcg@10"].idxmax()]
    assert len(trials) == 5 and best["k"] > 1 and "Of 5 settings" in printed.out
    assert metrics(tmp_path)["best", "ndcg@10"] == pytest.approx(best["ndcg@10"])
    _, settings = cli.parse(
        ["recommend", "--config", current_run(tmp_path).path("best.toml"), *map(str, flags[:2]), "--output=o"]
    )
    assert (settings.k, settings.lambda_) == (best["k"], best["lambda"])
    assert "against λ" in current_run(tmp_path).read_text("report.html")


@pytest.mark.slow
def test_tune_leaves_out_what_evaluate_tests_on(spark, data, tmp_path):
    from langrec_spark.params.evaluation import TuneSettings
    from langrec_spark.runtime.publishing import new_run
    from langrec_spark.workflows.trials.base import trial_of

    for task, split, file in (("recommend", None, "all"), ("recommend", "time", "all"), ("next-items", None, "log")):
        settings = TuneSettings(input=data / f"{file}.csv", output=tmp_path, task=task, split=split, given=1)
        with new_run(spark, "tune", settings, partial=True) as run:
            tested, tuned = trial_of(run, settings), trial_of(run, settings, validation=0.25)
            test, train, validation = (
                {tuple(row) for row in rows.select(tested.questions.owner, "item_id").collect()}
                for rows in (tested.questions.truth, tuned.train, tuned.questions.truth)
            )
        assert test and validation and not test & (train | validation) and not train & validation


@pytest.mark.slow
def test_default_rivals_on_a_last_item_split(langrec, data, tmp_path):
    flags = ["--split", "last", "--gains", "binary", "--save-train", "--curve", "--als-rank", 4, "--test-users", 50]
    printed = langrec("evaluate", "--input", data / "all.csv", "--output", tmp_path, *flags)
    recall = metrics(tmp_path).xs("recall@10", level="metric")
    assert recall[["rm2", "item-knn", "als"]].min() > 0.9 > recall["popularity"]
    assert len(table(tmp_path, "train")) == 540 and table(tmp_path, "truth")["gain"].tolist() == [1] * 50
    assert "sample of 50 of the 60 users" in printed.err


@pytest.mark.slow
def test_a_log_against_its_rivals(langrec, data, tmp_path):
    langrec("evaluate", "--task", "next-items", "--input", data / "log.csv", "--output", tmp_path, "--scorer", "sum")
    recall = metrics(tmp_path).xs("recall@10", level="metric")
    assert recall[["sum", "co-views", "session-knn"]].min() > 0.7 > recall["popularity"]
    assert set(table(tmp_path, "per_user")["history"]) == {3}


@pytest.mark.slow
def test_tuning_a_rival_writes_its_settings_for_evaluate(langrec, data, tmp_path):
    flags = ["--task", "next-items", "--input", data / "log.csv", "--output", tmp_path, "--sknn-k", 1]
    langrec("tune", *flags, "--rival", "session-knn", "--grid", "sknn_k=1,20")
    assert tomlkit.parse(current_run(tmp_path).read_text("best.toml"))["sknn_k"] == 20


@pytest.mark.slow
def test_a_split_with_nothing_to_find_says_why(langrec, data, tmp_path):
    same = ["--input", data / "all.csv", "--test", data / "all.csv"]
    assert "in --input as well" in langrec("evaluate", *same, "--output", tmp_path, exits=2).err
    timeless = ["--task", "next-items", "--input", data / "log.csv", "--split", "time"]
    assert "needs a time" in langrec("evaluate", *timeless, "--output", tmp_path, exits=2).err
