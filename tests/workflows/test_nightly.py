from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from langrec_spark import cli
from langrec_spark.errors import InputError
from langrec_spark.runtime.records import Ledger
from langrec_spark.runtime.runs import current_run
from langrec_spark.runtime.storage import open_store
from langrec_spark.workflows.nightly import model_settings
from tests.conftest import ROOT
from tests.nights import LAST_DAY, write_config, write_shop


@pytest.fixture
def shop(tmp_path):
    return write_shop(tmp_path)


def planned(config, *flags):
    return model_settings(cli.parse(["nightly", "--config", str(config), *flags])[1])


def outcomes(folder):
    return [(run.command, run.status, run.exit_code) for run in Ledger(open_store(folder)).runs.values()]


def test_the_shipped_file_runs_both_models_up_to_yesterday_in_the_zone():
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):  # 25 hours apart, so never on the same day.
        plans = planned(ROOT / "conf" / "nightly.toml", "--time-zone", zone)
        yesterday = str(datetime.now(ZoneInfo(zone)).date() - timedelta(days=1))
        assert [(plan.until, plan.time_zone) for plan in plans.values()] == [(yesterday, zone)] * 2


def test_a_flag_beats_a_section_which_beats_the_top_level(tmp_path):
    config = write_config(tmp_path / "n.toml", "in", "out", "days = 9\nhalf_life = 3", recommend="days = 5")
    assert [plan.days for plan in planned(config).values()] == [5, 9]
    plans = planned(config, "--days", "2", "--output", "other")
    assert [(plan.days, plan.output) for plan in plans.values()] == [(2, "other")] * 2
    assert plans["recommend"].half_life == 3
    assert list(planned(config, "--models", "next-items")) == ["next-items"]


@pytest.mark.parametrize(
    ("top", "flags", "message"),
    [
        ("", ["--date", "10/03/2024"], "YYYY-MM-DD"),
        ("", ["--date", "2999-01-01"], "in the future"),
        ('time_zone = "Mars/Olympus"', [], "must be a time zone"),
        ('view = "lists"', [], "Both models"),
    ],
)
def test_bad_settings_are_named(tmp_path, top, flags, message):
    with pytest.raises(InputError, match=message):
        planned(write_config(tmp_path / "n.toml", "in", "out", top), *flags)


def test_bad_settings_leave_a_record_before_any_model_runs(langrec, tmp_path):
    config = write_config(tmp_path / "n.toml", "in", tmp_path / "out", next_items="n = 0")
    langrec("nightly", "--config", config, exits=2)
    assert outcomes(tmp_path / "out") == [("nightly", "failed", 2)]


@pytest.mark.slow
def test_a_week_of_nights(langrec, shop):
    out = shop / "out"
    config = write_config(shop / "n.toml", shop, out, "days = 3\nkeep = 1", "half_life = 2", 'scorer = "sum"')

    def night(date, *flags, exits=0):
        printed = langrec("nightly", "--config", config, "--date", date, *flags, exits=exits)
        return printed.err, [current_run(out, command).manifest["date"] for command in ("recommend", "next-items")]

    assert night("2024-03-08")[1] == ["2024-03-08"] * 2
    first = current_run(out, "recommend")
    assert first.manifest["input"]["rows"] == 3 * 20 * 8
    assert night("2024-03-01", "--models", "recommend")[1] == ["2024-03-08"] * 2
    assert night("2024-03-09", "--models", "recommend")[1] == ["2024-03-09", "2024-03-08"]
    assert not (out / first.place).exists()

    pd.read_csv(shop / "ratings.csv").tail(400).to_csv(shop / "ratings.csv", index=False)
    err, dates = night(LAST_DAY, exits=3)
    assert "input rows fell" in err and dates == ["2024-03-09", LAST_DAY]
    assert outcomes(out)[-3:] == [
        ("nightly", "stopped", 3),
        ("recommend", "stopped", 3),
        ("next-items", "published", 0),
    ]
    langrec("publish", out)
    assert current_run(out, "recommend").manifest["date"] == LAST_DAY


@pytest.mark.slow
@pytest.mark.parametrize(("command", "name"), [("recommend", "ratings.csv"), ("next-items", "events")])
def test_the_accuracy_gate_stops_a_night_whose_items_are_scrambled(langrec, shop, command, name):
    flags = [command, "--output", shop / "out", "--max-accuracy-drop", 0.2]
    langrec(*flags, "--input", shop / name)
    rows = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(shop / name).drop(columns="date", errors="ignore")
    rows["item_id"] = rows["item_id"].sample(frac=1, random_state=0).to_numpy()
    rows.to_csv(shop / "scrambled.csv", index=False)
    assert "held-out" in langrec(*flags, "--input", shop / "scrambled.csv", exits=3).err.splitlines()[-1]
