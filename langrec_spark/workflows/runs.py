"""path, runs, publish, rollback and prune. None starts Spark for a local folder, unless a view must follow."""

import json
import logging
from dataclasses import asdict

from langrec_spark.errors import InputError
from langrec_spark.params.runs import (
    FolderParams,
    PathSettings,
    PruneSettings,
    PublishSettings,
    RollbackSettings,
    RunsSettings,
)
from langrec_spark.runtime import pruning
from langrec_spark.runtime.records import Ledger, RunState
from langrec_spark.runtime.runs import current_run, whole_run
from langrec_spark.runtime.storage import open_store

log = logging.getLogger(__name__)


def path(settings: PathSettings) -> None:
    run = current_run(settings.output, settings.task, settings.table)
    print(run.path(settings.table) if settings.table else run.folder)


def runs(settings: RunsSettings) -> None:
    ledger = _ledger(settings)
    current = {run.id for run in ledger.currents()}
    listed = [run for run in ledger.runs.values() if settings.task in (None, run.command)]
    if settings.json:
        for run in listed:
            print(json.dumps({**asdict(run), "current": run.id in current}))
        return
    # Nightly jobs have no folder and are never pruned, so only the latest is shown.
    nights = [run for run in listed if run.command == "nightly"]
    shown = [run for run in listed if not run.pruned and (run.command != "nightly" or run is nights[-1])]
    rows = [("RUN", "STATUS", "DATE", "WHY")]
    rows += [
        (run.id, "current" if run.id in current else run.status, run.date or "-", "; ".join(run.reasons))
        for run in shown
    ]
    width = max(len(row[0]) for row in rows)
    for run_id, status, date, why in rows:
        print(f"{run_id:{width}}  {status:10}  {date:10}  {' '.join(why.split())}".rstrip())


def publish(settings: PublishSettings) -> None:
    ledger = _ledger(settings)
    if settings.run:
        run = _named(ledger, settings.run, settings.task)
    else:
        full = [run for run in ledger.runs.values() if run.command != "nightly" and run.status != "partial"]
        latest = {run.command: run for run in full if settings.task in (None, run.command)}
        run = _only([run for run in latest.values() if run.status == "stopped"], "No latest run was stopped by a gate.")
    _make_current(ledger, run, "forced")


def rollback(settings: RollbackSettings) -> None:
    ledger = _ledger(settings)
    if settings.run:
        run = _named(ledger, settings.run, settings.task)
        if run.status == "stopped":
            raise InputError(f"A gate stopped the run {run.id}. To make it current anyway, use langrec publish.")
    else:
        current = _only(
            [run for run in ledger.currents() if settings.task in (None, run.command)], "No run is current."
        )
        earlier = [run for run in ledger.history(current.command) if run is not current and run.status == "published"]
        run = _only(earlier[:1], f"There is no good run before {current.id} to return to.")
    _make_current(ledger, run, "rollback")


def prune(settings: PruneSettings) -> None:
    if settings.keep is None and settings.keep_days is None:
        raise InputError("Say what to keep: --keep RUNS, --keep-days DAYS or both.")
    deleted = pruning.prune(_ledger(settings), settings, settings.task, settings.dry_run)
    for run_id in deleted:
        print(run_id)
    log.info("%s: %d.", "Runs that would be deleted" if settings.dry_run else "Runs deleted", len(deleted))


def _ledger(settings: FolderParams) -> Ledger:
    ledger = Ledger(open_store(settings.output))
    if not ledger.runs:
        raise InputError(f"There are no runs in {ledger.store.root}.")
    return ledger


def _named(ledger: Ledger, name: str, command: str | None) -> RunState:
    run = ledger.runs.get(name.rstrip("/").rpartition("/")[2])
    if run is None or command not in (None, run.command):
        raise InputError(f"There is no run {name} in {ledger.store.root}. langrec runs lists them.")
    return run


def _only(candidates: list[RunState], if_none: str) -> RunState:
    if len(candidates) > 1:
        raise InputError(f"Say which model, with {' or '.join(f'--task {run.command}' for run in candidates)}.")
    if not candidates:
        raise InputError(if_none)
    return candidates[0]


def _make_current(ledger: Ledger, run: RunState, event: str) -> None:
    if run.pruned or not run.tables:
        raise InputError(f"The run {run.id} cannot be current: it is {'pruned' if run.pruned else run.status}.")
    manifest = whole_run(ledger.store, run).manifest
    if manifest["partial"]:
        raise InputError(f"The run {run.id} cannot be current: it is partial.")
    if ledger.current(run.command) is not run:
        ledger.append(event, run.id, run.command)
        ledger.refresh()
        if ledger.current(run.command) is not ledger.runs[run.id]:
            raise InputError(f"The runs changed at the same moment, and {run.id} is not current. See langrec runs.")
    log.info("The current run of %s is %s.", run.command, run.id)
    if views := ledger.views(run.command):
        from langrec_spark.runtime.session import get_session
        from langrec_spark.runtime.views import follow_current

        if not follow_current(get_session(), ledger, run.command):
            log.warning(
                "This session's catalog has no view %s, so none was moved. If one exists, name this run again "
                "through spark-submit jobs/langrec.py.",
                " or ".join(views),
            )
