import pytest

from langrec_spark.params.inputs import EventsInput, RatingsInput
from langrec_spark.runtime.reading import read_events, read_ratings


def unkept(name, table):
    return table


def rows_of(frame):
    return sorted(tuple(row) for row in frame.collect())


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(file)

    return save


@pytest.fixture
def ratings(spark):
    return lambda path, **flags: read_ratings(spark, RatingsInput(input=path, **flags), unkept)


@pytest.fixture
def events(spark):
    return lambda path, **flags: read_events(spark, EventsInput(input=path, **flags), unkept)
