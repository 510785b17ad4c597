"""A run from its first record to its last: started, then passed, partial, stopped or failed."""

import logging
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any

from pyspark.sql import SparkSession

from langrec_spark.errors import GateError, InputError, LangrecError
from langrec_spark.params.base import Params
from langrec_spark.params.runs import PublishParams
from langrec_spark.runtime import gates, progress
from langrec_spark.runtime.active_run import Run
from langrec_spark.runtime.records import Ledger, as_json, failure, new_id, now
from langrec_spark.runtime.redaction import redacted, redacted_text
from langrec_spark.runtime.runs import MANIFEST, stored_run
from langrec_spark.runtime.storage import LocalStore, is_local, open_store
from langrec_spark.runtime.views import follow_current
from langrec_spark.runtime.workers import check_workers
from langrec_spark.tables import NEXT_ITEMS, RECOMMENDATIONS

log = logging.getLogger(__name__)


@contextmanager
def new_run(spark: SparkSession, command: str, settings: Params, *, partial: bool = False) -> Iterator[Run]:
    """A new run in `settings.output`. Readers see it only if the block ends cleanly and the gates pass."""
    limits = settings.only(PublishParams)
    progress.use_format(limits.log_format)
    redacted(settings.as_dict())  # From here on, any secret in them is masked wherever it turns up.
    check_apart(limits.output, getattr(settings, "input", None))
    run_id, until = new_id(command), getattr(settings, "until", None)
    ledger = start_record(spark, limits.output, run_id, command, until and str(date.fromisoformat(until)))
    run = None
    try:
        check_workers(spark)
        run = Run(spark, ledger, ledger.runs[run_id], settings, partial)
        with _refusals_of_workers():
            yield run
        reasons = _judge(run, ledger, limits)
        seconds = (now() - datetime.fromisoformat(run.manifest["started"])).total_seconds()
        run.manifest.update(failed_gates=reasons, seconds=round(seconds, 3))
        run.store.write(f"{run.place}/{MANIFEST}", as_json(run.manifest))
    except BaseException as error:
        failure_record(ledger, run_id, command, error)
        raise
    finally:
        if run:
            run.release()
    _conclude(run, ledger, limits)


@contextmanager
def _refusals_of_workers() -> Iterator[None]:
    """A limit that only a task can see comes back from Spark as the text of a traceback."""
    try:
        yield
    except Exception as error:  # During a write, Spark 3.5 wraps it in an error of the JVM.
        if said := re.search(r"langrec_spark\.errors\.InputError: (.+)", str(error)):
            raise InputError(said[1]) from error
        raise


def check_apart(output: str, input: str | None) -> None:
    """Runs inside the input folder would be read as tomorrow's input."""

    def folder(path: str) -> str:
        return (os.path.realpath(LocalStore(path).root) if is_local(path) else path).rstrip("/") + "/"

    if input and folder(output).startswith(folder(input)) and (not is_local(input) or os.path.exists(folder(input))):
        raise InputError(f"The output {output} lies inside the input {input}. Choose a folder outside it.")


def start_record(spark: SparkSession, output: str, run_id: str, command: str, day: str | None) -> Ledger:
    """Leave the first record, which also proves that the folder can be written."""
    try:
        ledger = Ledger(open_store(output, spark))
        ledger.append("started", run_id, command, date=day)
    except LangrecError:
        raise
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(f"Cannot write to the output {output}: {progress.first_line(error)}") from error
    return ledger


def failure_record(ledger: Ledger, run_id: str, command: str, error: BaseException) -> None:
    try:
        ledger.append("stopped" if isinstance(error, GateError) else "failed", run_id, command, **failure(error))
    except Exception as second:
        log.warning("The status record could not be written either: %s", progress.first_line(second))


def _judge(run: Run, ledger: Ledger, limits: PublishParams) -> list[str]:
    """Measure the lists and name the gates that fail, against the run that is current now."""
    if run.lists is None and run.manifest["partial"]:
        return []
    with run.stage("gates"):
        facts = run.manifest["lists"] = gates.list_facts(*run.lists) if run.lists else {}
        ledger.refresh()
        state = ledger.runs[run.id]
        # A backfill replaces nothing, and may well be smaller than a later day.
        current = None if run.manifest["partial"] or ledger.is_backfill(state) else ledger.current(state.command)
        baseline = current and stored_run(run.store, current.folder)
        if baseline and run.lists and limits.max_churn is not None:
            lists, _, owner = run.lists
            earlier = baseline.read(run.spark, (RECOMMENDATIONS if owner == "user_id" else NEXT_ITEMS).name)
            n = min(one["settings"]["n"] for one in (run.manifest, baseline.manifest))
            facts["churn"] = gates.churn(lists, earlier, owner, n)
    run.manifest["baseline"] = baseline.manifest["run"] if baseline else None
    return list(gates.failed_gates(run.manifest, baseline.manifest if baseline else None, limits))


def _conclude(run: Run, ledger: Ledger, limits: PublishParams) -> None:
    manifest, command = run.manifest, run.manifest["command"]
    reasons, partial = manifest["failed_gates"], manifest["partial"]
    stopped = bool(reasons) and limits.gates
    event, exit_code = ("stopped", GateError.exit_code) if stopped else ("partial" if partial else "passed", 0)
    names, view = [*manifest["tables"], *manifest["files"]], None if partial else limits.view
    ledger.refresh()
    ledger.append(event, run.id, command, exit_code=exit_code, reasons=reasons, tables=names, view=view)
    state = ledger.runs[run.id]
    if state.pruned:
        raise LangrecError(f"The run {run.id} took so long that prune took it for dead. Raise abandoned_days.")
    _log_summary(manifest)
    if stopped:
        anyway = "" if partial else f" To publish it anyway: langrec publish {shlex.quote(run.store.root)} {run.id}"
        raise GateError(f"Not published, because {', and '.join(reasons)}. The run is kept in {run.folder}.{anyway}")
    for reason in reasons:
        log.warning("The gates are off, but %s.", reason)
    facts = {"facts": {"run": run.id, "event": state.status, "folder": run.folder, "seconds": manifest["seconds"]}}
    if partial:
        log.info(
            "Done in %.1f s. This run does not replace a current one. Its folder:", manifest["seconds"], extra=facts
        )
        print(redacted_text(run.folder))
    elif state.status == "backfill":
        log.info("Kept as a backfill, because a newer run is current: %s", run.folder, extra=facts)
    else:
        log.info("Published in %.1f s: %s", manifest["seconds"], run.folder, extra=facts)
        follow_current(run.spark, ledger, command, limits.view)


def _log_summary(manifest: dict[str, Any]) -> None:
    rows = {name: table["rows"] for name, table in manifest["tables"].items()}
    if rows:
        facts = {"run": manifest["run"], "event": "tables", "rows": rows}
        log.info("Rows written: %s.", _counts(rows), extra={"facts": facts})
    if lists := manifest["lists"]:
        owners = f"{lists['covered']:,} {lists['owner'].removesuffix('_id')}s"
        facts = {"run": manifest["run"], "event": "lists", **lists}
        log.info("Lists for %s. Rows by source: %s.", owners, _counts(lists["sources"]), extra={"facts": facts})


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"
