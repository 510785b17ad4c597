"""Where runs are kept and when they are published."""

import re
from dataclasses import dataclass
from typing import Literal

from langrec_spark.params.base import Params, above, at_least, at_most, param

Task = Literal["recommend", "next-items", "evaluate", "tune"]


def _catalog_name(name: str) -> str | None:
    return None if re.fullmatch(r"\w+(\.\w+){0,2}", name) else "a name such as shop.recommendations"


@dataclass(frozen=True, kw_only=True)
class OutputParams(Params):
    """Output"""

    output: str = param("", required=True, help="folder or URI that holds the runs")
    log_format: Literal["text", "json"] = param("text", help="json logs one object per line")
    resume: bool = param(True, help="reuse the tables that a dead run with the same input and settings finished")


@dataclass(frozen=True, kw_only=True)
class PublishParams(OutputParams):
    """Publishing"""

    gates: bool = param(True, help="hold back a run that fails a gate")
    max_shrink: float = param(
        0.3, at_least(0), at_most(1), help="gate: largest fall in input rows or users covered, as a share"
    )
    max_churn: float | None = param(
        None, at_least(0), at_most(1), help="gate: largest share of listed items that are new to their list"
    )
    max_accuracy_drop: float | None = param(
        None, at_least(0), at_most(1), help="gate: largest fall in held-out accuracy, as a share; fits a second model"
    )
    view: str | None = param(None, _catalog_name, help="catalog view that follows the current lists")


@dataclass(frozen=True, kw_only=True)
class RetentionParams(Params):
    """Retention"""

    keep: int | None = param(None, at_least(1), help="keep this many good runs of each command, and as many others")
    keep_days: float | None = param(None, above(0), help="keep every run that ended within this many days")
    abandoned_days: float = param(7.0, at_least(1), help="days after which an unfinished run is taken to be dead")


@dataclass(frozen=True, kw_only=True)
class FolderParams(Params):
    """Runs"""

    output: str = param("", required=True, positional=True, help="folder or URI that holds the runs")
    task: Task | None = param(None, help="consider the runs of this command only")


@dataclass(frozen=True, kw_only=True)
class PathSettings(FolderParams):
    """Table"""

    table: str | None = param(None, positional=True, help="table or file; without it, the run's own folder")


@dataclass(frozen=True, kw_only=True)
class RunsSettings(FolderParams):
    """Listing"""

    json: bool = param(False, help="print one JSON object per run")


@dataclass(frozen=True, kw_only=True)
class PublishSettings(FolderParams):
    """Run to publish"""

    run: str | None = param(None, positional=True, help="run id; by default the latest run, if a gate stopped it")


@dataclass(frozen=True, kw_only=True)
class RollbackSettings(FolderParams):
    """Run to return to"""

    run: str | None = param(None, positional=True, help="run id; by default the run that was current before")


@dataclass(frozen=True, kw_only=True)
class PruneSettings(RetentionParams, FolderParams):
    """Pruning"""

    dry_run: bool = param(False, help="say what would be deleted, and delete nothing")
