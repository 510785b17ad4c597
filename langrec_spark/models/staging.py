"""Computing a table only once, for a caller that has no run to write into."""

from pyspark.sql import DataFrame


def cached(name: str, table: DataFrame) -> DataFrame:
    """A `Keep` that uses Spark's cache."""
    try:
        return table.persist()
    except Exception:  # Serverless Spark has no cache. Every stage is deterministic, so recomputing is only slower.
        return table
