"""What both fitted models share: they hold cached tables until they are released."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from pyspark.sql import DataFrame

from langrec_spark.api.keywords import in_python_words
from langrec_spark.tables import Keep
from langrec_spark.workflows.caching import Cache, cached

H = TypeVar("H", bound="Holder")


class Holder:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def release(self) -> None:
        """Drop what this model cached. It and its results stay usable, but Spark computes them again."""
        self._cache.release()

    def __enter__(self: H) -> H:
        return self

    def __exit__(self, *error: object) -> None:
        self.release()


@contextmanager
def fitting(keep: Keep | None) -> Iterator[Cache]:
    """The cache of a new model. If fitting fails, the caller gets no model to release, so that happens here."""
    cache = Cache(keep or cached)
    try:
        with in_python_words():
            yield cache
    except BaseException:
        cache.release()
        raise


def computed(table: DataFrame, keep: Keep | None = None) -> DataFrame:
    """The table, cached now, so that it no longer needs what it was made from."""
    table = (keep or cached)("result", table)
    table.count()
    return table
