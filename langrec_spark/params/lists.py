"""What both models share about the lists that they make."""

from dataclasses import dataclass

from langrec_spark.errors import InputError
from langrec_spark.params.base import Params, at_least, at_most, param


@dataclass(frozen=True, kw_only=True)
class ListParams(Params):
    """Lists"""

    n: int = param(10, at_least(1), at_most(10_000), help="items per list")
    repeats: bool = param(False, help="let a list hold items that its user or session already has")
    max_per_category: int | None = param(None, at_least(1), help="most items of one category in a list")
    because: bool = param(False, help="add the column because_id: the user's own item that did most for each row")
    seed: int = param(0, at_least(0), help="seed of every split and sample")
    block_size: int | None = param(
        None, at_least(1), help="most users or sessions in one task's block; by default it follows from the data"
    )


@dataclass(frozen=True, kw_only=True)
class RuleFiles(ListParams):
    """Business rules"""

    allow_items: str | None = param(None, help="table of the only items that may be listed")
    block_items: str | None = param(None, help="table of items that are never listed")
    exclude: str | None = param(None, help="table of (user or session, item) pairs that are never listed")
    items: str | None = param(None, help="table of items with a title, a category or both")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_per_category and not self.items:
            raise InputError("max_per_category needs --items, a table with an item and a category column.")
