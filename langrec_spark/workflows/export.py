"""The current lists as one row per user or session."""

import csv
import logging
import os
import sys
from pathlib import Path
from typing import TextIO

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.models.ranking import id_order
from langrec_spark.params.inspection import ExportSettings
from langrec_spark.runtime.lookup import runs_with_lists
from langrec_spark.runtime.session import get_session
from langrec_spark.runtime.storage import LocalStore, is_local, open_store

log = logging.getLogger(__name__)

_FORMS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".txt": "challenge"}
_PLURALS = {"item_id": "items", "score": "scores", "source": "sources", "because_id": "because"}
_FORMULA = r"^(?!-[0-9]+\z)(\s*[-=+@＝＋－＠]|['\t\r])"  # A leading ' is marked too, so that the marks can be removed.


def main(settings: ExportSettings) -> None:
    runs = runs_with_lists(settings.output, settings.task)
    if len(runs) > 1:
        raise InputError(f"{settings.output} holds lists of both models. Add --task recommend or --task next-items.")
    (run, table), to = runs[0], settings.to
    by_ending = _FORMS.get(os.path.splitext(to or "")[1].lower())
    form = settings.form or by_ending or "jsonl"
    local = Path(LocalStore(to).root) if to and is_local(to) else None
    if local and os.path.lexists(local):
        raise _exists(local)
    spark = get_session(settings.output)
    rows = one_row_each(run.read(spark, table.name), table.key[0], form, run.manifest["settings"]["n"])
    if not to:
        _stream(rows, form, sys.stdout)
        return
    if local and by_ending:
        _write_file(rows, form, local)
    else:
        _write_parts(rows, form, open_store(to, spark).uri(""))
    log.info("Exported the lists of %s to %s", run.folder, to)


def one_row_each(lists: DataFrame, owner: str, form: str, n: int) -> DataFrame:
    """In id order: the cells of a CSV row, or else one column of finished lines."""
    kept = [name for name in _PLURALS if name in lists.columns]
    entries = F.sort_array(F.collect_list(F.struct("rank", *kept))).alias("entries")
    rows = lists.groupBy(owner).agg(entries).orderBy(*id_order(lists, owner))
    if form == "jsonl":
        columns = [F.col(f"entries.{name}").alias(_PLURALS[name]) for name in kept]
        return rows.select(F.to_json(F.struct(owner, *columns)))
    if form == "csv":
        items = [_cell(F.get("entries.item_id", at)).alias(f"item_{at + 1}") for at in range(n)]
        return rows.select(_cell(F.col(owner)).alias(owner), *items)
    listed = F.array_join(F.transform("entries.item_id", _word), ", ")
    return rows.select(F.concat(_word(F.col(owner)), F.lit(": "), listed))


def _cell(value: Column) -> Column:
    """A spreadsheet would run text that starts like a formula; after an apostrophe it is only text."""
    text = value.cast("string")
    return F.when(text.rlike(_FORMULA), F.concat(F.lit("'"), text)).otherwise(text)


def _word(value: Column) -> Column:
    """An id that holds the form's own punctuation is written as a JSON string."""
    text = value.cast("string")
    as_json = F.regexp_replace(F.to_json(F.array(text)), r"^\[|\]\z", "")
    return F.when(text.rlike(r'[,:"\p{Cntrl}]|^ | \z'), as_json).otherwise(text)


def _stream(rows: DataFrame, form: str, stream: TextIO) -> None:
    """The driver holds one partition at a time."""
    if form == "csv":
        writer = csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(rows.columns)
        writer.writerows(rows.toLocalIterator())
    else:
        stream.writelines(row[0] + "\n" for row in rows.toLocalIterator())


def _write_file(rows: DataFrame, form: str, file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        stream = file.open("x", encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error}") from error
    try:
        with stream:
            _stream(rows, form, stream)
    except BaseException:  # Half a file would pass for a whole one.
        file.unlink()
        raise


def _write_parts(rows: DataFrame, form: str, uri: str) -> None:
    try:
        if form == "csv":
            untrimmed = {"ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False}
            rows.write.options(**untrimmed).csv(uri, header=True, quoteAll=True, escape='"')
        else:
            rows.write.text(uri)
    except AnalysisException as error:
        if "PATH_ALREADY_EXISTS" in str(error):
            raise _exists(uri) from error
        raise


def _exists(place: object) -> InputError:
    return InputError(f"{place} already exists, and an export never overwrites. Give a new name with --to.")
