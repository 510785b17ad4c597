"""A caller's DataFrames on the way in, and results under the caller's column names on the way out."""

from collections.abc import Mapping, Sequence
from dataclasses import fields

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructField, StructType

from langrec_spark.errors import InputError
from langrec_spark.models.catalogue import Rules
from langrec_spark.params.lists import ListParams
from langrec_spark.runtime.reading import Input
from langrec_spark.runtime.reading.checking import judged, summary
from langrec_spark.runtime.reading.columns import Wanted
from langrec_spark.runtime.reading.side_tables import checked_value
from langrec_spark.runtime.reading.sources import frame_source

Names = Mapping[str, str]  # The caller's name for each of our id columns.


def spark_frame(frame: DataFrame, what: str) -> DataFrame:
    # Not isinstance: before Spark 4, a Connect DataFrame is of another class.
    if not isinstance(getattr(frame, "schema", None), StructType):
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}".removeprefix("builtins.")
        raise InputError(f"{what} must be a Spark DataFrame, not {kind}. See spark.createDataFrame and spark.read.")
    if frame.isStreaming:
        raise InputError(f"{what} is a stream, and langrec works in batches. Call it from foreachBatch.")
    return frame


def id_names(read: Input) -> dict[str, str]:
    return {role: name for role, name in read.description["columns"].items() if role.endswith("_id")}


def renamed(rows: DataFrame, names: Names) -> DataFrame:
    columns = [names.get(column, column) for column in rows.columns]
    folded = [column.casefold() for column in columns]
    for name in names.values():
        if folded.count(name.casefold()) > 1:
            raise InputError(f"The result has a column {name!r} of its own. Give that id column another name.")
    return rows.toDF(*columns)


def side_table(
    frame: DataFrame, what: str, columns: Sequence[str], like: Mapping[str, DataType], names: Names
) -> tuple[DataFrame, int]:
    """`columns`, checked in one job and with ids of the types in `like`, and the number of rows.

    A column is found by its name in the model's input, else by its usual names, else by being the only one.
    """
    source = frame_source(spark_frame(frame, what), what)
    wanted = Wanted(tuple(columns), (), {role: name for role, name in names.items() if name in source.names})
    found = {columns[0]: 0} if len(source.names) == len(columns) == 1 else wanted.find(source.names, what)
    wanted.check(found, source.names, what)
    used = {role: source.fields[found[role]] for role in columns}
    values, problems = {}, []
    for role, field in used.items():
        values[role], more = checked_value(role, field, like.get(role))
        problems += more
    rows = judged(source, used, values, problems)
    return rows.select(*columns), summary(rows, source, values)["count"]


def checked_rules(rules: Rules | None, params: ListParams, owner: StructField, item: DataType, names: Names) -> Rules:
    """`owner` is the id column that exclusions go by."""
    rules = Rules() if rules is None else rules
    if not isinstance(rules, Rules):
        raise InputError(f"rules must be a Rules, such as Rules(blocked=frame), not a {type(rules).__name__}.")
    if params.max_per_category and rules.categories is None:
        raise InputError("max_per_category needs rules=Rules(categories=frame), with an item and a category column.")
    like = {owner.name: owner.dataType, "item_id": item}
    columns = {"excluded": [owner.name, "item_id"], "categories": ["item_id", "category"]}
    tables = {}
    for name in (field.name for field in fields(Rules)):
        if (frame := getattr(rules, name)) is not None:
            tables[name], count = side_table(frame, f"rules.{name}", columns.get(name, ["item_id"]), like, names)
            if name == "allowed" and not count:
                raise InputError("rules.allowed has no rows, so no item could be listed.")
    if "categories" in tables:
        each = tables["categories"].select("item_id", F.explode(F.split("category", "[|]")).alias("one"))
        tables["categories"] = each.select("item_id", F.trim("one").alias("category")).where("category != ''")
    return Rules(**tables)
