import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from langrec_spark.runtime.runs import current_run
from tests.cluster.processes import environment, finished
from tests.nights import LAST_DAY, write_config, write_shop

LISTS = {"recommend": "recommendations", "next-items": "next_items"}


@dataclass
class Night:
    """One nightly job that runs both models, and what it gives in local mode."""

    shop: Path
    local: Path

    def flags(self, folder, output=None, top=""):
        config = write_config(
            folder / "nightly.toml", self.shop, output or folder / "out", f"days = 9\n{top}", "half_life = 5"
        )
        return ["--config", config, "--date", LAST_DAY]

    def check(self, output, commands=tuple(LISTS)):
        for command in commands:
            actual, expected = (lists(folder, command) for folder in (output, self.local))
            assert len(expected) > 1000
            pd.testing.assert_frame_equal(actual, expected, rtol=1e-9)


def lists(folder, command):
    rows = pd.read_parquet(current_run(folder, command).path(LISTS[command]))
    return rows.sort_values([rows.columns[0], "rank"], ignore_index=True)


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    shop = write_shop(tmp_path_factory.mktemp("shop"))
    night = Night(shop, shop / "out")
    finished([sys.executable, "-m", "langrec_spark", "nightly", *night.flags(shop)], environment(), shop / "local.log")
    return night
