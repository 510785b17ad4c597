"""Settings of the commands that look at results."""

from dataclasses import dataclass
from typing import Literal

from langrec_spark.errors import InputError
from langrec_spark.params.base import at_least, at_most, param
from langrec_spark.params.inputs import TextParams
from langrec_spark.params.runs import FolderParams


@dataclass(frozen=True, kw_only=True)
class WhoseParams(TextParams, FolderParams):
    """Whose list"""

    user: str | None = param(None, help="id of a user, in a run of recommend")
    session: str | None = param(None, help="id of a session, in a run of next-items")
    items: str | None = param(None, help="table of items with their titles")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.user is not None and self.session is not None:
            raise InputError("Give --user or --session, not both.")

    @property
    def command(self) -> str | None:
        """The command whose run is meant, if the settings tell."""
        return self.task or ("recommend" if self.user is not None else None if self.session is None else "next-items")

    @property
    def owner_id(self) -> str | None:
        return self.session if self.user is None else self.user


@dataclass(frozen=True, kw_only=True)
class ShowSettings(WhoseParams):
    """How much"""

    lists: int = param(3, at_least(1), at_most(1_000), help="lists to print when no user or session is named")
    history: int = param(10, at_least(0), help="most items of a history to print")


@dataclass(frozen=True, kw_only=True)
class ExplainSettings(WhoseParams):
    """What to explain"""

    item: str | None = param(None, help="id of the item; by default the first of the list")


@dataclass(frozen=True, kw_only=True)
class ExportSettings(FolderParams):
    """Export"""

    to: str | None = param(
        None, help="new file ending in .jsonl, .csv or .txt, or new folder or URI for part files; by default printed"
    )
    form: Literal["jsonl", "csv", "challenge"] | None = param(
        None, help="challenge is `id: a, b, …`; by default from the ending of --to, else jsonl"
    )
