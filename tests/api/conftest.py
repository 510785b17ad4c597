import pytest


@pytest.fixture
def cached_tables(spark):
    """The ids of what the JVM has been asked to cache since the test began."""

    def ids():
        return set(spark.sparkContext._jsc.getPersistentRDDs())

    before = ids()
    return lambda: ids() - before
