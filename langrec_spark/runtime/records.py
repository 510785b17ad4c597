"""The records of a folder. Each event appends one, and what is current is worked out from all of them."""

import json
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

from langrec_spark.errors import InputError, LangrecError
from langrec_spark.runtime.progress import first_line
from langrec_spark.runtime.redaction import redacted
from langrec_spark.runtime.storage import Store

FORMAT_VERSION = 1
_ORDER = ("sequence", "time")  # The sequence comes first, so that a wrong clock cannot reorder history.
# A run without a date saw every day up to the one that had last ended everywhere on Earth.
_LAST_WHOLE_DAY = timedelta(hours=36)


@dataclass
class RunState:
    """What the records say of one run."""

    id: str
    command: str
    started: str
    date: str | None = None  # The last day of its window.
    status: str = "unfinished"  # Or published, backfill, partial, stopped, failed, withdrawn.
    ended: str | None = None
    exit_code: int | None = None
    reasons: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)  # Tables and files.
    pruned: bool = False

    @property
    def folder(self) -> str:
        return f"runs/{self.id}"

    @property
    def covers(self) -> str:
        """The last day whose data the run can have seen. A date in the future must not block the nights until then."""
        started = datetime.fromisoformat(self.started)
        return min(self.date, str(started.date())) if self.date else str((started - _LAST_WHOLE_DAY).date())


class Ledger:
    """A reading of the records. Writers need no lock: records only add up, and all readers order them alike."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.refresh()

    def refresh(self) -> None:
        documents = sorted(self.store.read("records", "*.json").items())
        records = [record for _, text in documents if (record := parsed(text)) and "sequence" in record]
        self.records: list[dict[str, Any]] = []
        self.runs: dict[str, RunState] = {}
        self._became_current: list[str] = []
        self._replay(sorted(records, key=lambda record: [record[key] for key in _ORDER]))

    def append(self, event: str, run: str, command: str, **facts: Any) -> None:
        """Add a record after all those read so far."""
        sequence = self.records[-1]["sequence"] + 1 if self.records else 1
        head = {"format_version": FORMAT_VERSION, "sequence": sequence, "time": now().isoformat()}
        record = {**head, "event": event, "run": run, "command": command, **redacted(facts)}
        self.store.write(f"records/{sequence:08d}-{event}-{run}-{secrets.token_hex(4)}.json", as_json(record))
        self._replay([record])

    def history(self, command: str) -> Iterator[RunState]:
        """The runs that have been current and still exist, the current one first."""
        met = set()
        for run in map(self.runs.__getitem__, reversed(self._became_current)):
            if run.command == command and not run.pruned and run.id not in met:
                met.add(run.id)
                yield run

    def current(self, command: str) -> RunState | None:
        return next(self.history(command), None)

    def currents(self) -> list[RunState]:
        """Each command's current run, the latest first."""
        commands = dict.fromkeys(self.runs[run].command for run in reversed(self._became_current))
        return [run for run in map(self.current, commands) if run]

    def views(self, command: str) -> list[str]:
        """The catalog views that runs of this command have asked for."""
        return sorted(
            {record["view"] for record in self.records if record["command"] == command and record.get("view")}
        )

    def is_backfill(self, run: RunState) -> bool:
        current = self.current(run.command)
        return bool(run.date and current and run.date < current.covers)

    def _replay(self, records: Iterable[dict[str, Any]]) -> None:
        for record in records:
            self.records.append(record)
            if record["event"] == "started":
                self.runs[record["run"]] = RunState(record["run"], record["command"], record["time"], record["date"])
            elif run := self.runs.get(record["run"]):
                self._apply(run, record)

    def _apply(self, run: RunState, record: dict[str, Any]) -> None:
        event = record["event"]
        if event in ("pruning", "pruned"):
            run.pruned = True
            return
        if "exit_code" in record:
            run.ended, run.exit_code = record["time"], record["exit_code"]
            run.reasons, run.tables = record.get("reasons", []), record.get("tables", [])
        if event == "rollback" and not run.pruned and (current := self.current(run.command)):
            current.status = "withdrawn"
        # Judged here and not by the writer, so that it holds for a backfill that races with tonight's run.
        if event == "passed" and self.is_backfill(run):
            run.status = "backfill"
        elif event in ("passed", "forced", "rollback"):
            run.status = "published"
            self._became_current.append(run.id)
        else:
            run.status = event


def new_id(command: str) -> str:
    return f"{now():%Y%m%dT%H%M%SZ}-{command}-{secrets.token_hex(4)}"


def now() -> datetime:
    return datetime.now(timezone.utc)


def as_json(document: Any) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.dumps(document, indent=1, default=plain) + "\n"


def parsed(text: str | None) -> dict[str, Any] | None:
    """A document of ours, or None. One that is cut short was never written: its writer died or is still at it."""
    try:
        document = json.loads(text or "")
    except ValueError:
        return None
    if not isinstance(document, dict) or not isinstance(version := document.get("format_version"), int):
        return None
    if version > FORMAT_VERSION:
        raise InputError(f"These runs have format version {version}; this langrec reads {FORMAT_VERSION}. Upgrade it.")
    return document


def failure(error: BaseException) -> dict[str, Any]:
    """The facts of the record that an error leaves."""
    if isinstance(error, LangrecError):
        return {"exit_code": error.exit_code, "reasons": [str(error)]}
    return {"exit_code": 1, "reasons": [f"{type(error).__name__}: {first_line(error)}"]}
