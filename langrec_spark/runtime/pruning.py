"""Deleting old runs: never the current one, one that may be in progress, or a file that we did not write."""

import logging
import re
from collections import Counter
from datetime import datetime, timedelta

from langrec_spark.params.runs import RetentionParams
from langrec_spark.runtime.records import Ledger, RunState, now
from langrec_spark.runtime.runs import MANIFEST

log = logging.getLogger(__name__)

_BY_SPARK = re.compile(r"_temporary/.*|_SUCCESS|_(started|committed)_\w+|part-\d{5,}-(tid-\d+-)?[0-9a-f-]{36}[\w.-]*")
_CHECKSUM = re.compile(r"(^|/)\.([^/]+)\.crc$")


def prune(ledger: Ledger, retention: RetentionParams, command: str | None = None, dry_run: bool = False) -> list[str]:
    """Delete what the retention does not keep, and return the ids of those runs."""
    store, done = ledger.store, []
    for run in _expired(ledger, retention):
        if command not in (None, run.command):
            continue
        files = store.files(run.folder)
        ours = [name for name in files if _is_ours(name, run)]
        if not dry_run:
            ledger.refresh()  # Someone may have rolled back to it meanwhile.
            if ledger.runs[run.id] in ledger.currents():
                continue
            # The record comes first, so that nobody can return to a run that is half gone.
            ledger.append("pruning", run.id, run.command)
            store.delete(run.folder, ours)
            ledger.append("pruned", run.id, run.command)
        if left := len(files) - len(ours):
            log.warning("Leaving %d files in %s that langrec did not write.", left, store.path(run.folder))
        done.append(run.id)
    return done


def _expired(ledger: Ledger, retention: RetentionParams) -> list[RunState]:
    def younger(time: str, days: float | None) -> bool:
        return days is not None and (now() - datetime.fromisoformat(time)) / timedelta(days=1) < days

    currents = ledger.currents()
    # Good runs are counted apart from the rest, so that a week of bad nights cannot push them out.
    good = [run for current in currents for run in ledger.history(current.command) if run.status == "published"]
    good_ids = {run.id for run in good}
    gone = {record["run"] for record in ledger.records if record["event"] == "pruned"}
    rest = [run for run in reversed(ledger.runs.values()) if run.id not in good_ids | gone and run.command != "nightly"]
    newer: Counter[tuple[str, str]] = Counter()
    expired = []
    for run in good + rest:
        if run.pruned:  # An earlier prune was interrupted.
            expired.append(run)
        elif run.ended or not younger(run.started, retention.abandoned_days):
            kind = (run.command, run.status if run.status in ("published", "partial", "backfill") else "bad")
            newer[kind] += 1
            kept = newer[kind] <= (retention.keep or 0) or younger(run.ended or run.started, retention.keep_days)
            if not kept and run not in currents:
                expired.append(run)
    return expired


def _is_ours(name: str, run: RunState) -> bool:
    name = _CHECKSUM.sub(r"\1\2", name)
    if name == MANIFEST or name in run.tables or re.fullmatch(r"finished/\w+\.json", name):
        return True
    # A run that died left no list of its tables.
    folders = "|".join(map(re.escape, run.tables)) or r"[^/]+"
    below = re.fullmatch(rf"(?:{folders}|{re.escape(MANIFEST)}|staged-\d+|finished/\w+\.json)/(.+)", name)
    return bool(below and _BY_SPARK.fullmatch(below[1]))
