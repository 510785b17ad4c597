"""`langrec show`: a few histories beside their lists."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from langrec_spark.errors import InputError
from langrec_spark.params.inspection import ShowSettings
from langrec_spark.runtime.lookup import first_ids, rows_with, runs_with_lists
from langrec_spark.runtime.reading.titles import read_titles
from langrec_spark.runtime.runs import StoredRun
from langrec_spark.tables import RECOMMENDATIONS, Table
from langrec_spark.workflows.histories import rated, viewed

log = logging.getLogger(__name__)


def main(settings: ShowSettings) -> None:
    for run, table in runs_with_lists(settings.output, settings.command):
        _show(run, table, settings)


def named(item: object, titles: Mapping[str, str]) -> str:
    return printable(f"{titles[str(item)]} [{item}]" if str(item) in titles else item)


def printable(value: object) -> str:
    """Control characters would act on the terminal, so they are spelled out."""
    return "".join(ascii(one)[1:-1] if one < " " or "\x7f" <= one <= "\x9f" else one for one in str(value))


def _show(run: StoredRun, table: Table, settings: ShowSettings) -> None:
    column, is_ratings = table.key[0], table == RECOMMENDATIONS
    who = column.removesuffix("_id")
    asked = settings.owner_id
    owners = [str(one) for one in first_ids(run, table.name, column, settings.lists)] if asked is None else [asked]
    rows = sorted(rows_with(run, table.name, column, owners), key=lambda row: row["rank"])
    histories = rated(run, owners) if is_ratings else viewed(run, owners)
    if asked is not None and not rows and not histories:
        some = ", ".join(map(printable, first_ids(run, table.name, column, 3)))
        raise InputError(f"The run in {run.folder} has no {who} {asked!r}. Its {who} ids look like {some}.")
    # The best-liked items say most about a user, and the latest ones about a session.
    shown = {
        owner: history[: settings.history] if is_ratings else history[max(len(history) - settings.history, 0) :]
        for owner, history in histories.items()
    }
    items = [item for history in shown.values() for item, _ in history]
    items += [row[name] for row in rows for name in ("item_id", "because_id") if row.get(name) is not None]
    titles = read_titles(settings.items, items, settings.encoding) if settings.items else {}
    if settings.items and items and not titles:
        log.warning("%s has a title for none of these items. Are its ids spelled as in the input?", settings.items)
    log.info("Lists of %s", run.folder)
    for owner in owners:
        history, count = shown.get(owner, []), len(histories.get(owner, []))
        part = "" if len(history) == count else f"{'highest' if is_ratings else 'last'} {len(history)} of "
        print(f"{who.capitalize()} {printable(owner)}\n  History ({part}{count} item{'s' * (count != 1)})")
        _print_rows([(mark, named(item, titles)) for item, mark in history])
        listed = [_entry(row, titles) for row in rows if str(row[column]) == owner]
        print("  Recommended" if is_ratings else "  Next")
        _print_rows(listed or [("", "nothing: every item is seen or ruled out")])
        print()


def _entry(row: Mapping[str, Any], titles: Mapping[str, str]) -> tuple[str, ...]:
    because = "" if row.get("because_id") is None else f"because of {named(row['because_id'], titles)}"
    return f"{row['rank']}.", named(row["item_id"], titles), f"{row['score']:.5g}", row["source"], because


def _print_rows(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for mark, *cells in rows:
        print(f"    {mark:>{max(widths[0], 3)}}  {'  '.join(map(str.ljust, cells, widths[1:]))}".rstrip())
