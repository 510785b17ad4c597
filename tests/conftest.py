import os
from pathlib import Path

import pytest

from langrec_spark import cli
from langrec_spark.runtime.session import get_session

pytest.register_assert_rewrite("tests.ratings_cases")

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("LANGREC_DATA", ROOT.parent / "shared" / "data"))


@pytest.fixture(scope="session")
def spark():
    return get_session()


@pytest.fixture
def langrec(spark, capsys):
    """Run a command in this process, on the shared session. Returns what it printed, as `.out` and `.err`."""

    def run(*argv, exits=0):
        capsys.readouterr()
        code = cli.main([str(argument) for argument in argv])
        printed = capsys.readouterr()
        assert code == exits, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def public_data():
    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not in the public data folder; set LANGREC_DATA")
        return DATA / name

    return find


@pytest.fixture
def keep(spark):
    """A `Keep` that also cuts the plan short, as the Parquet tables of a run do."""
    return lambda name, table: table.localCheckpoint()
