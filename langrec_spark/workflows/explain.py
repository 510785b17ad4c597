"""`langrec explain`: why an item has its place in a list, from the code that scored it."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.kernels import sparse
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.ratings.explaining import pair_reasons
from langrec_spark.models.ratings.profiles import Profiles
from langrec_spark.models.ratings.shards import SHARD_SCHEMA, Shards, for_each_record, packed
from langrec_spark.models.sequences.explanation import explain
from langrec_spark.params.inspection import ExplainSettings
from langrec_spark.params.lists import ListParams
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.runtime.lookup import first_ids, rows_with, runs_with_lists
from langrec_spark.runtime.reading.titles import read_titles
from langrec_spark.runtime.runs import StoredRun, current_run
from langrec_spark.runtime.session import get_session
from langrec_spark.tables import ITEM_CODES, LINKS, NEIGHBOURS, PROFILES, RECOMMENDATIONS, USER_CODES, Keep, Table
from langrec_spark.workflows import next_items, ratings_run
from langrec_spark.workflows.caching import Cache
from langrec_spark.workflows.histories import answered_table, rated, viewed
from langrec_spark.workflows.show import named, printable

log = logging.getLogger(__name__)

_SHOWN = 10  # Parts printed one by one; the rest are summed into one line.
_RULES = ("allow_items", "block_items", "exclude", "max_per_category")


@dataclass(frozen=True)
class Line:
    amount: float
    items: Sequence[Any] = ()
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Account:
    """A score, and the ways to split it, by heading."""

    score: float
    source: str
    sections: Mapping[str, Sequence[Line]]
    is_product: bool = False


def main(settings: ExplainSettings) -> None:
    if (owner := settings.owner_id) is None:
        raise InputError("Say whose list to explain, with --user or --session.")
    [(run, table)] = runs_with_lists(settings.output, settings.command)
    column, is_ratings = table.key[0], table == RECOMMENDATIONS
    who = f"{column.removesuffix('_id')} {printable(owner)}"
    rows = sorted(rows_with(run, table.name, column, [owner]), key=lambda row: row["rank"])
    history = dict((rated if is_ratings else viewed)(run, [owner]).get(owner, []))
    if not rows and not history:
        some = ", ".join(map(printable, first_ids(run, table.name, column, 3)))
        raise InputError(f"The run in {run.folder} has no {who}. Its ids look like {some}.")
    if not rows and settings.item is None:
        raise InputError(f"The run in {run.folder} has no list for {who}. Name an item with --item to see its score.")
    item = str(rows[0]["item_id"]) if settings.item is None else settings.item
    listed = next((row for row in rows if str(row["item_id"]) == item), None)
    log.info("Explaining from %s", run.folder)

    account = None
    if not listed or listed["source"] != "popularity":
        cache = Cache()
        try:
            account = (_of_ratings if is_ratings else _of_sequences)(run, owner, item, history, cache)
        finally:
            cache.release()
    sections = account.sections if account else {}
    items = [item, *(one for lines in sections.values() for line in lines[:_SHOWN] for one in line.items)]
    titles = read_titles(settings.items, items, settings.encoding) if settings.items else {}
    if listed:
        print(f"{named(item, titles)} is number {listed['rank']} in the list of {who}.")
    else:
        print(f"{named(item, titles)} is not in the list of {who}.")
        print(_why_not(run, rows, item in map(str, history), account))
    if account:
        _print_account(account, titles)
    elif listed:
        cause = "had no more items to score" if history else "knows no item of this history"
        print(f"It is a fallback: the model {cause}, so the list is filled with the most popular items.")
        print(f"Its score, {listed['score']:g}, is its popularity in the input.")


def _why_not(run: StoredRun, rows: Sequence[Mapping[str, Any]], is_seen: bool, account: Account | None) -> str:
    settings = run.manifest["settings"]
    if is_seen and not settings["repeats"]:
        return "It is already in the history, and the run was made without --repeats."
    rules = ", ".join(name for name in _RULES if settings.get(name))
    if not rows:
        return "The run has no list for them" + (f", and has the rules {rules}." if rules else ".")
    last = rows[-1]
    cut = f"The list ends at number {last['rank']}, with the score {last['score']:.6g} ({last['source']})."
    if account is None:
        cut += " Nothing in the history leads to this item, so only its popularity could list it."
    elif rules and account.source == last["source"] and account.score > last["score"]:
        return f"{cut} This item scores higher, so one of the run's rules kept it out: {rules}."
    return cut + (f" The run also has the rules {rules}." if rules else "")


def _print_account(account: Account, titles: Mapping[str, str]) -> None:
    print(f"Its score is {account.score:.6g} ({account.source}).")
    combined: Callable[[list[float]], float] = math.prod if account.is_product else sum
    for heading, lines in account.sections.items():
        if rest := [line.amount for line in lines[_SHOWN:]]:
            lines = [*lines[:_SHOWN], Line(combined(rest), before=f"{len(rest)} more")]
        print(f"\n  {heading}")
        for line in lines:
            words = (line.before, " and ".join(named(one, titles) for one in line.items), line.after)
            amount = f"× {line.amount:.6g}" if account.is_product else f"{line.amount:+.6g}"
            print(f"    {amount if line.amount else '':>12}  {' '.join(filter(None, words))}")


def _of_ratings(run: StoredRun, user: str, item: str, history: Mapping[Any, str], keep: Keep) -> Account | None:
    """None if the item has no score for this user."""
    earlier = run.manifest["notes"].get("model_run")
    base = current_run(earlier, "recommend") if earlier else run
    if not (items := rows_with(base, ITEM_CODES.name, "item_id", [item])):
        raise InputError(f"The run in {base.folder} has no item {printable(item)}.")
    if not history:
        return None
    spark = get_session(run.folder)
    [code] = (row["user"] for row in rows_with(run, USER_CODES.name, "user_id", [user]))

    def own_row(shard: int, rows: sparse.Sparse) -> Iterator[pd.DataFrame]:
        if code in rows.codes:
            yield packed(0, sparse.rows_for(rows, np.array([code], np.int32)))

    def own_shard(table: Table, entries: int) -> Shards:
        rows = for_each_record(Shards(run.read(spark, table.name), 0, 0, 0), own_row, SHARD_SCHEMA)
        return Shards(keep(table.name, rows), 1, 1, entries)

    codes = run.read(spark, USER_CODES.name).select(*USER_CODES.columns).where(F.col("user") == code)
    collection, params = ratings_run.open_collection(spark, base), ratings_run.stored_params(base, ListParams())
    queries = Profiles(codes, own_shard(PROFILES, len(history)))
    model = ratings_run.open_model(base, collection, params, queries, Rules(), keep)
    ranks = {row["neighbour_id"]: row["rank"] for row in rows_with(run, NEIGHBOURS.name, "user_id", [user])}
    if ranks and LINKS.name in run.manifest["tables"]:  # Otherwise the search is made again, for this user alone.
        model.links = own_shard(LINKS, len(ranks))
    pair = codes.crossJoin(collection.items.where(F.col("item") == items[0]["item"]))
    # Ties are ordered too, since the rows come in no set order.
    parts = sorted(pair_reasons(model, pair).collect(), key=lambda row: (-abs(row["amount"]), str(row)))
    of_kind = {kind: [row for row in parts if row["kind"] == kind] for kind in ("base", "item", "neighbour")}
    if not of_kind["item"]:
        return None
    start, gain = (sum(row["amount"] for row in of_kind[kind]) for kind in ("base", "item"))
    own = [
        Line(row["amount"], [row["own_item_id"]], after=f"(weight {history[row['own_item_id']]})")
        for row in of_kind["item"]
    ]
    voters = _neighbour_lines(base, ranks, item, of_kind["neighbour"])
    if params.method == "blend":
        voters.append(Line(gain - sum(line.amount for line in voters), before="the item side, from similar items"))
    sections = {
        "What it would score with no evidence for it": [Line(start, before="base")],
        "What the user's own items add": own,
        "The same amount, by the neighbours who have the item": sorted(voters, key=lambda line: -abs(line.amount)),
    }
    return Account(start + gain, params.method, sections)


def _neighbour_lines(base: StoredRun, ranks: Mapping[Any, int], item: str, parts: Sequence[Any]) -> list[Line]:
    histories = rated(base, [str(row["neighbour_id"]) for row in parts[:_SHOWN]])
    lines = []
    for row in parts:
        neighbour = row["neighbour_id"]
        facts = [f"neighbour number {ranks[neighbour]}"] if neighbour in ranks else []
        facts += [f"gave it {weight}" for one, weight in histories.get(str(neighbour), []) if str(one) == item]
        lines.append(Line(row["amount"], before=f"user {printable(neighbour)} ({', '.join(facts)})"))
    return lines


def _of_sequences(run: StoredRun, session: str, item: str, history: Mapping[Any, str], keep: Keep) -> Account | None:
    spark = get_session(run.folder)
    rows = run.read(spark, answered_table(run))
    rows = rows.select("session_id", "item_id", "position").where(F.col("session_id").cast("string") == session)
    found = explain(next_items.load_model(spark, run, keep), rows, item, run.params(SequenceParams), keep)
    if found is None:
        raise InputError(f"The run in {run.folder} has no item {printable(item)}.")
    if found.source == "popularity":
        return None
    lines = [
        Line(
            part.contribution,
            part.items,
            part.evidence.replace("_", " "),
            "" if part.evidence == "average" else f"= {part.value:.4g}",
        )
        for part in found.parts
    ]
    heading = f"That is the {found.combined} of these parts; each piece of evidence has its value after ="
    if not all(line.amount for line in lines):
        heading += "\n  A line with no amount has no part of its own, though it may count in the fixed weights"
    return Account(found.score, found.source, {heading: lines}, found.combined == "product")
