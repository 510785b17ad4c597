"""The commands: each has a class of settings, and a workflow that takes them."""

from dataclasses import dataclass
from pkgutil import resolve_name

from langrec_spark.params.base import Params


@dataclass(frozen=True)
class Command:
    """Both parts are named, not imported, so that `--help` and `path` never load Spark."""

    settings_name: str
    workflow_name: str
    help: str

    @property
    def settings(self) -> type[Params]:
        return resolve_name(f"langrec_spark.params.{self.settings_name}")


COMMANDS = {
    "recommend": Command("ratings:RecommendSettings", "recommend:main", "top-N lists for every user, from ratings"),
    "next-items": Command("sequences:NextItemsSettings", "next_items:main", "next-item lists, from a click log"),
    "nightly": Command("nightly:NightlySettings", "nightly:main", "run the configured models over a window of days"),
    "evaluate": Command("evaluation:EvaluateSettings", "evaluate:main", "measure a model against its rivals"),
    "tune": Command("evaluation:TuneSettings", "tune:main", "search for the best settings on a validation split"),
    "axioms": Command("evaluation:AxiomsSettings", "axioms:main", "test the formulas against their axioms"),
    "show": Command("inspection:ShowSettings", "show:main", "print a history and its list"),
    "explain": Command("inspection:ExplainSettings", "explain:main", "say why an item is in a list"),
    "export": Command("inspection:ExportSettings", "export:main", "write the lists as one row per user or session"),
    "path": Command("runs:PathSettings", "runs:path", "print where the current run keeps a table"),
    "runs": Command("runs:RunsSettings", "runs:runs", "list the runs in a folder"),
    "publish": Command("runs:PublishSettings", "runs:publish", "make a run current although a gate stopped it"),
    "rollback": Command("runs:RollbackSettings", "runs:rollback", "make an earlier run current again"),
    "prune": Command("runs:PruneSettings", "runs:prune", "delete old runs"),
    "doctor": Command("cluster:DoctorSettings", "doctor:main", "check Java, versions, the workers and write access"),
    "estimate": Command("ratings:EstimateSettings", "estimate:main", "size a ratings run before paying for it"),
}
