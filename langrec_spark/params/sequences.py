"""Settings of the sequence model."""

from dataclasses import dataclass
from typing import Literal

from langrec_spark.errors import InputError
from langrec_spark.params.base import at_least, at_most, param
from langrec_spark.params.inputs import EventsInput
from langrec_spark.params.lists import ListParams, RuleFiles
from langrec_spark.params.runs import PublishParams

Scorer = Literal["learned", "sum", "product", "entropy", "singles", "coefficients"]


@dataclass(frozen=True, kw_only=True)
class SequenceParams(ListParams):
    """Sequence model"""

    session_gap: float = param(
        30.0, at_least(0), help="minutes of silence that end a session, in a log of users; 0 never cuts"
    )
    max_session_length: int = param(
        5_000, at_least(3), at_most(20_000), help="a session with more distinct items is a robot's, and is not counted"
    )
    min_support: int | None = param(
        None, at_least(1), help="fewest sessions that must hold a triplet; by default it follows from the data"
    )
    max_triplets: int = param(10_000_000, at_least(1), help="stop before mining if there would be more triplets")
    targets_per_triplet: int = param(10, at_least(1), at_most(1_000), help="targets kept for each triplet")
    scorer: Scorer = param("learned", help="how targets are scored")
    training_queries: int = param(
        20_000, at_least(0), at_most(100_000), help="size of the seeded sample that the learned scorer fits"
    )


@dataclass(frozen=True, kw_only=True)
class NextItemsSettings(PublishParams, RuleFiles, SequenceParams, EventsInput):
    """Queries, and models without a log"""

    scorer: Scorer | None = param(  # type: ignore[assignment]
        None, help="how targets are scored; by default learned, or with --model the scorer of that run"
    )
    queries: str | None = param(None, help="events of the sessions to make lists for; by default those of --input")
    model: str | None = param(None, help="answer --queries from the current run in this folder, without mining")
    triplets: str | None = param(None, help="pooled table of item_a, item_b, item_c, count")
    targets: str | None = param(None, help="pooled table of item_a, item_b, item_c, target_id, count")
    pairs: str | None = param(None, help="pooled table of item_a, item_b, count")
    triplets_columns: tuple[str, ...] = param((), help="names or numbers of those four columns in --triplets")
    targets_columns: tuple[str, ...] = param((), help="names or numbers of those five columns in --targets")
    pairs_columns: tuple[str, ...] = param((), help="names or numbers of those three columns in --pairs")

    def __post_init__(self) -> None:
        if not self.model and self.scorer is None:
            object.__setattr__(self, "scorer", SequenceParams.scorer)
        for name, wanted in (("triplets_columns", 4), ("targets_columns", 5), ("pairs_columns", 3)):
            given = getattr(self, name)
            parts = [
                part for one in (given if isinstance(given, list | tuple) else [given]) for part in str(one).split(",")
            ]
            if len(parts) not in (0, wanted):
                raise InputError(f"The setting {name} must name {wanted} columns, the count last, not {len(parts)}.")
            object.__setattr__(self, name, [part.strip() for part in parts])
        super().__post_init__()
        if len({bool(self.triplets), bool(self.targets), bool(self.pairs)}) > 1:
            raise InputError("Pooled tables come as three: give --triplets, --targets and --pairs.")
        if self.triplets and (self.model or self.input):
            raise InputError("Pooled tables take the place of --input and --model. Give the sessions as --queries.")
        if self.triplets and not self.queries:
            raise InputError("Pooled tables hold no sessions to make lists for. Give --queries.")
