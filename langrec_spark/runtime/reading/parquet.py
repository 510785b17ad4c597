"""Parquet as any tool writes it, with the schema taken from one footer."""

import json
from pathlib import Path

from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from langrec_spark.errors import InputError
from langrec_spark.runtime.reading.files import Files, find_files, literally, local_file
from langrec_spark.runtime.reading.sql import quoted

_NANOS_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"


def read_parquet(spark: SparkSession, reader: DataFrameReader, files: Files, first: str, where: str) -> DataFrame:
    """Spark refuses nanosecond times, but reads them if they are declared as integers."""
    if not files.is_one_file and find_files(spark, f"{files.location}/_delta_log/*.json"):
        raise InputError(f"{where} is a Delta table, whose files may hold deleted rows. Read it with --format delta.")
    file = local_file(first)
    schema, zoneless = _from_footer(file) if file else (None, [])  # A local footer saves a Spark job.
    frame = reader.schema(schema or _from_spark(spark, literally(first))).parquet(files.location)
    for name in zoneless:
        nanos = quoted(name)
        seconds = f"CAST({nanos} % 86400000000000 div 1000 AS DECIMAL(12)) / 1000000"
        since_1970 = f"make_dt_interval(CAST({nanos} div 86400000000000 AS INT), 0, 0, {seconds})"
        frame = frame.withColumn(name, F.expr(f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + {since_1970}"))
    return frame


def _from_footer(file: Path) -> tuple[T.StructType | None, list[str]]:
    """The schema, unless it has a type such as uint32 that only Spark maps, and the nanosecond times with no zone."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyspark.sql.pandas.types import from_arrow_type

    try:
        footer = pq.read_metadata(file)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {file} as Parquet: {error}") from error
    if written := (footer.metadata or {}).get(_SPARK_SCHEMA):
        return T.StructType.fromJson(json.loads(written)), []
    columns = [footer.schema.column(at) for at in range(footer.num_columns)]
    nanos = {one.path for one in columns if "nanoseconds" in str(one.logical_type)}
    instants = {one.path for one in columns if one.physical_type == "INT96"}
    fields = [one for one in footer.schema.to_arrow_schema() if not pa.types.is_null(one.type)]
    zoneless = [one.name for one in fields if one.name in nanos and one.type == pa.timestamp("ns")]
    schema = T.StructType()
    try:
        for one in fields:
            schema.add(
                one.name, T.LongType() if one.name in nanos else from_arrow_type(one.type, one.name not in instants)
            )
    except TypeError:
        return None, zoneless
    return schema, zoneless


def _from_spark(spark: SparkSession, file: str) -> T.StructType:
    try:
        return spark.read.parquet(file).schema
    except Exception as error:  # Its class differs between classic Spark and Connect.
        if "NANOS" not in str(error):
            raise
    before = spark.conf.get(_NANOS_AS_LONG, None)
    spark.conf.set(_NANOS_AS_LONG, "true")  # There is no reader option for this. Only the footer is read under it.
    try:
        return spark.read.parquet(file).schema
    finally:
        if before is None:
            spark.conf.unset(_NANOS_AS_LONG)
        else:
            spark.conf.set(_NANOS_AS_LONG, before)
