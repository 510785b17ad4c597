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
}
