"""How a model asks for a table that it uses more than once to be computed only once."""

from collections.abc import Callable

from pyspark.sql import DataFrame

# keep(name, table) returns the same rows. Its caller owns the storage: a cache, or Parquet inside a run.
Keep = Callable[[str, DataFrame], DataFrame]


def cached(name: str, table: DataFrame) -> DataFrame:
    """The `Keep` of a caller that has no run to write into."""
    try:
        return table.persist()
    except Exception:  # Serverless Spark has no cache. Every stage is deterministic, so recomputing is only slower.
        return table
