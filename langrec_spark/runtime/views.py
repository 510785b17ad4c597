"""Catalog views that follow the current lists."""

import logging

from pyspark.sql import SparkSession

from langrec_spark.errors import LangrecError
from langrec_spark.runtime.progress import first_line
from langrec_spark.runtime.records import Ledger
from langrec_spark.tables import NEXT_ITEMS, RECOMMENDATIONS

log = logging.getLogger(__name__)


def follow_current(spark: SparkSession, ledger: Ledger, command: str, create: str | None = None) -> list[str]:
    """Point `create`, and every view that an earlier run made and that still exists, at the current lists."""
    names = [name for name in ledger.views(command) if name != create and spark.catalog.tableExists(_quoted(name))]
    names += [create] if create else []
    shown = None
    # A run that publishes at the same moment may have set the view before us, so look again afterwards.
    while names and (current := ledger.current(command)) and current.id != shown:
        table = next(table.name for table in (RECOMMENDATIONS, NEXT_ITEMS) if table.name in current.tables)
        files = ledger.store.literal(f"{current.folder}/{table}").replace("`", "``")
        for name in names:
            try:
                spark.sql(f"CREATE OR REPLACE VIEW {_quoted(name)} AS SELECT * FROM parquet.`{files}`")
            except Exception as error:  # Each catalog has errors of its own.
                raise LangrecError(
                    f"The run {current.id} is current, but the view {name} could not be set: {first_line(error)}"
                ) from error
            log.info("The view %s shows the %s of %s.", name, table, current.id)
        shown = current.id
        ledger.refresh()
    return names


def _quoted(name: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in name.split("."))
