"""A run while it is being made. It writes only inside its own folder."""

from __future__ import annotations

import hashlib
import itertools
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, SparkSession

from langrec_spark import __version__
from langrec_spark.params.base import Params, settings_of
from langrec_spark.params.runs import PublishParams
from langrec_spark.runtime.records import FORMAT_VERSION, Ledger, RunState, as_json, parsed
from langrec_spark.runtime.redaction import redacted
from langrec_spark.tables import NEXT_ITEMS, RECOMMENDATIONS, SIMILAR_ITEMS, Table

if TYPE_CHECKING:
    from langrec_spark.runtime.reading import Input

log = logging.getLogger(__name__)

_RULE_FILES = ("allow_items", "block_items", "exclude", "items")
_RULED_TABLES = (RECOMMENDATIONS.name, NEXT_ITEMS.name, SIMILAR_ITEMS.name)


class Run:
    def __init__(self, spark: SparkSession, ledger: Ledger, state: RunState, settings: Params, partial: bool) -> None:
        self.spark, self.store, self.id, self.place = spark, ledger.store, state.id, state.folder
        self.folder = self.store.path(self.place)
        self.lists: tuple[DataFrame, DataFrame | None, str] | None = None
        self.manifest: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "run": state.id,
            "command": state.command,
            "partial": partial,
            "started": state.started,
            "date": state.date,
            "versions": {"langrec": __version__, "spark": spark.version},
            "settings": redacted(settings.as_dict()),
            **{part: {} for part in ("input", "other_inputs", "tables", "stages", "lists", "accuracy", "notes")},
            "files": [],
        }
        self._cached: list[DataFrame] = []
        self._staged: list[str] = []
        self._numbers = itertools.count()
        resumes = getattr(settings, "resume", True) and not partial
        self._resumable = _tables_of_dead_runs(ledger, state) if resumes else {}

    def keep(self, name: str, table: DataFrame) -> DataFrame:
        """The same rows, computed once: cached or, where Spark has no cache, staged as Parquet."""
        try:
            self._cached.append(cached := table.persist())
        except Exception:  # Serverless platforms refuse, each with an error of its own.
            return self.staged(name, table)
        return cached

    def staged(self, name: str, table: DataFrame) -> DataFrame:
        """The same rows, as Parquet that lasts until the run ends. Unlike a cache, it also cuts a long plan short."""
        self._staged.append(place := f"{self.place}/staged-{next(self._numbers)}")
        return self._written(place, table)

    def record_input(self, input: Input, name: str = "input") -> None:
        facts = redacted({**input.description, "rows": input.count})
        (self.manifest if name == "input" else self.manifest["other_inputs"])[name] = facts
        if input.rejected is not None:
            self.save(Table("rejected" if name == "input" else f"rejected_{name}", ()), input.rejected)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        log.info("%s ...", name, extra={"facts": {"run": self.id, "event": "stage_started", "stage": name}})
        yield
        seconds = round(self.manifest["stages"].get(name, 0) + time.monotonic() - began, 3)
        self.manifest["stages"][name] = seconds
        facts = {"run": self.id, "event": "stage_finished", "stage": name, "seconds": seconds}
        log.info("%s: %.1f s", name, seconds, extra={"facts": facts})

    def save(self, table: Table, frame: DataFrame) -> DataFrame:
        """Write the table's columns, then any others that the frame has, and return them read back."""
        frame = frame.select(*table.columns, *(f"`{name}`" for name in frame.columns if name not in table.columns))
        place, recipe = f"{self.place}/{table.name}", self._recipe(table)
        facts: dict[str, Any] = {}
        if source := self._resumable.get((table.name, recipe)):
            # Copied, not referred to, so that deleting one run never harms another.
            log.info("%s: reusing what the run %s finished", table.name, source.id)
            frame = self.spark.read.schema(frame.schema).parquet(self.store.literal(f"{source.folder}/{table.name}"))
            facts["resumed_from"] = source.id
        saved = self._written(place, frame)
        rows = self.store.count_rows(place, saved)
        self.manifest["tables"][table.name] = {"rows": rows, **facts, "schema": saved.schema.jsonValue()}
        if recipe:
            marker = {"format_version": FORMAT_VERSION, "table": table.name, "recipe": recipe}
            self.store.write(f"{self.place}/finished/{table.name}.json", as_json(marker))
        return saved

    def check_lists(self, lists: DataFrame, seen: DataFrame | None, owner: str) -> None:
        """Hand the gates the saved lists, and the (owner, item_id) rows that must not be in them."""
        self.lists = lists, seen, owner

    def note(self, **facts: Any) -> None:
        self.manifest["notes"].update(redacted(facts))

    def write_text(self, name: str, text: str) -> str:
        self.store.write_file(f"{self.place}/{name}", text)
        self.manifest["files"].append(name)
        return f"{self.folder}/{name}"

    def write_lines(self, name: str, lines: DataFrame) -> str:
        """One column of text, as a folder of part files."""
        lines.write.text(self.store.uri(f"{self.place}/{name}"))
        self.manifest["files"].append(name)
        return f"{self.folder}/{name}"

    def release(self) -> None:
        """Give back what `keep` took. Failing at that must not hide the run's outcome; prune gets what is left."""
        with suppress(Exception):
            for table in reversed(self._cached):  # The other way round, Spark would plan the later ones again.
                table.unpersist()
            for place in self._staged:
                self.store.delete(place, self.store.files(place))

    def _written(self, place: str, frame: DataFrame) -> DataFrame:
        frame.write.parquet(self.store.uri(place))
        return self.spark.read.schema(frame.schema).parquet(self.store.literal(place))

    def _recipe(self, table: Table) -> str | None:
        """A digest of all that decides the table's rows, or None if some of that has no fingerprint."""
        settings = self.manifest["settings"]
        ruled = table.name in _RULED_TABLES and any(settings.get(name) for name in _RULE_FILES)
        if self.manifest["partial"] or ruled or not self.manifest["input"]:
            return None
        publishing = {setting.key for setting in settings_of(PublishParams)}
        model = {key: value for key, value in settings.items() if key not in publishing}
        layout = self.manifest["notes"].get("layout")  # What a workflow's stored shards depend on besides.
        parts = [__version__, model, layout, self.manifest["input"], self.manifest["other_inputs"]]
        return hashlib.sha256(as_json(parts).encode()).hexdigest()


def _tables_of_dead_runs(ledger: Ledger, own: RunState) -> dict[tuple[str, str | None], RunState]:
    """By table and recipe, what the latest runs that never got to the end had finished."""
    earlier = [run for run in reversed(ledger.runs.values()) if run.command == own.command and run.date == own.date]
    full = [run for run in earlier if run.id != own.id and run.status != "partial" and not run.pruned]
    found: dict[tuple[str, str | None], RunState] = {}
    for run in itertools.takewhile(lambda run: run.status in ("unfinished", "failed"), full[:10]):
        for marker in filter(None, map(parsed, ledger.store.read(f"{run.folder}/finished", "*.json").values())):
            found.setdefault((marker["table"], marker["recipe"]), run)
    return found
