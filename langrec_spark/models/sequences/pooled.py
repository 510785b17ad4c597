"""Pooled tables from elsewhere: put in the form that mining gives, and checked."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.models.ranking import id_order
from langrec_spark.models.sequences.counts import Counts
from langrec_spark.models.sequences.sessions import Save, unsaved
from langrec_spark.tables import PAIRS, TRIPLET_TARGETS, TRIPLETS, Table


def pooled_counts(pairs: DataFrame, triplets: DataFrame, targets: DataFrame, save: Save = unsaved) -> Counts:
    """A row's items may be in any order, and a row may be repeated, as a pair is in a symmetric table."""
    given = {PAIRS: pairs, TRIPLETS: triplets, TRIPLET_TARGETS: targets}
    tables = {table: save(table, _ascending(table, rows)) for table, rows in given.items()}
    faults = []
    for table, rows in tables.items():
        repeated = F.size(F.array_distinct(F.array(*table.key))) < len(table.key)
        faults.append(_fault(table, rows.where(repeated), "holds one item twice"))
        doubled = rows.groupBy(*table.key).count().where(F.col("count") > 1)
        faults.append(_fault(table, doubled, "is there with different counts"))
    supports = tables[TRIPLETS].withColumnRenamed("count", "support")
    above = tables[TRIPLET_TARGETS].join(supports, list(TRIPLETS.key), "left")
    faults.append(_fault(TRIPLET_TARGETS, above.where(F.col("support").isNull()), "has no row in triplets"))
    faults.append(_fault(TRIPLET_TARGETS, above.where("count > support"), "has a higher count than its triplet"))
    found = faults[0]
    for more in faults[1:]:
        found = found.union(more)
    first, count = found.agg(F.min("fault"), F.count("*")).collect()[0]
    if count:
        raise InputError(f"The pooled tables have {count:,} fault(s), such as: {first}.")
    return Counts(tables[PAIRS], tables[TRIPLETS], tables[TRIPLET_TARGETS])


def _ascending(table: Table, rows: DataFrame) -> DataFrame:
    names = [name for name in table.key if name != "target_id"]

    def sortable(name: str) -> Column:
        return F.struct(
            *(part.alias(f"by_{at}") for at, part in enumerate(id_order(rows, name))), F.col(name).alias("id")
        )

    ordered = F.sort_array(F.array(*map(sortable, names)))
    rows = rows.withColumns({name: ordered[at]["id"] for at, name in enumerate(names)})
    return rows.where(F.col("count") > 0).select(*table.key, F.col("count").cast("long")).distinct()


def _fault(table: Table, rows: DataFrame, what: str) -> DataFrame:
    key = F.concat_ws(", ", *(F.col(name).cast("string") for name in table.key))
    return rows.select(F.concat(F.lit(f"in {table.name}, ("), key, F.lit(f") {what}")).alias("fault"))
