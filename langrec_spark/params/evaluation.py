"""Settings of evaluate, tune and axioms."""

import dataclasses
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langrec_spark.errors import InputError
from langrec_spark.params.base import Params, above, at_least, at_most, below, param, settings_of
from langrec_spark.params.grids import axes_of, variant_of, varied_setting
from langrec_spark.params.inputs import EventsInput, RatingsInput
from langrec_spark.params.ratings import RatingsParams, Similarity, Smoothing
from langrec_spark.params.rivals import AlsParams, ItemKnnParams, SessionKnnParams
from langrec_spark.params.runs import OutputParams
from langrec_spark.params.sequences import SequenceParams

Rival = Literal["popularity", "item-knn", "als", "co-views", "session-knn"]
RIVALS = {"recommend": ("popularity", "item-knn", "als"), "next-items": ("popularity", "co-views", "session-knn")}
SPLITS = {"recommend": ("random", "time", "last"), "next-items": ("sessions", "time", "last", "triplets")}
ACCURACY = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate")
RIVAL_GROUPS = {"als": AlsParams, "item-knn": ItemKnnParams, "session-knn": SessionKnnParams}
_SHARE = (above(0), below(1))


@dataclass(frozen=True, kw_only=True)
class SplitParams(Params):
    """Test data"""

    task: Literal["recommend", "next-items"] = param("recommend", help="which model: from ratings, or from a click log")
    test: str | None = param(None, help="test data; without it, part of --input is held out")
    split: Literal["random", "time", "last", "sessions", "triplets"] | None = param(
        None, help="what is held out; by default random (per user) for ratings, and sessions for a log"
    )
    test_share: float | None = param(None, *_SHARE, help="share held out; by default 0.2, and 0.35 of triplets")
    given: int = param(3, at_least(1), help="items of a test session that make its query")
    gains: Literal["rating", "binary"] = param("rating", help="nDCG's gain for a test rating: itself, or 1")
    relevant_from: float = param(0.0, at_least(0), help="lowest test rating that counts as an item to find")
    test_users: int | None = param(None, at_least(1), help="judge a seeded sample of this many users or sessions")
    cutoffs: tuple[int, ...] = param((), at_least(1), at_most(10_000), help="list lengths to measure at; by default n")
    metric: str | None = param(None, help="the metric that decides; by default ndcg, recall (logs) or marp (triplets)")

    @property
    def split_name(self) -> str:
        return self.split or SPLITS[self.task][0]

    @property
    def share(self) -> float:
        return self.test_share or (0.35 if self.split == "triplets" else 0.2)


@dataclass(frozen=True, kw_only=True)
class TrialSettings(
    OutputParams, SessionKnnParams, AlsParams, ItemKnnParams, SequenceParams, RatingsParams, SplitParams,
    EventsInput, RatingsInput,
):  # fmt: skip
    """Report"""

    items: str | None = param(None, help="table of items with a title, for the report's examples")
    examples: int = param(3, at_least(0), at_most(50), help="users or sessions whose history and lists are shown")
    confidence: float = param(0.95, at_least(0.5), at_most(0.99), help="level of the intervals and the tests")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.split_name not in SPLITS[self.task]:
            raise InputError(f"--task {self.task} takes the splits {', '.join(SPLITS[self.task])}, not {self.split}.")
        if self.test and self.split == "triplets":
            raise InputError("--split triplets holds out triplets of --input, and takes no --test.")
        known = [f"{name}@{n}" for n in self.depths for name in ACCURACY] + ["marp"] * (self.split == "triplets")
        if self.deciding_metric not in known:
            raise InputError(f"The setting metric must be one of {', '.join(known)}, not {self.metric!r}.")

    @property
    def depths(self) -> list[int]:
        return sorted(set(self.cutoffs or [self.n]))

    @property
    def deciding_metric(self) -> str:
        name = self.metric or ("marp" if self.split == "triplets" else "ndcg" if self.task == "recommend" else "recall")
        depth = self.n if self.n in self.depths else self.depths[-1]
        return name.lower() if "@" in name or name.lower() == "marp" else f"{name.lower()}@{depth}"

    @property
    def plotted_metrics(self) -> list[str]:
        """Accuracy, diversity and novelty."""
        depth = self.deciding_metric.partition("@")[2] or self.depths[-1]
        return [self.deciding_metric, f"gini@{depth}", f"msi@{depth}"]

    @property
    def model_group(self) -> type[RatingsParams] | type[SequenceParams]:
        return RatingsParams if self.task == "recommend" else SequenceParams

    @property
    def model_params(self) -> Any:
        """The model's settings, with lists as long as the metrics need."""
        longest = max(*self.depths, 10 if self.split == "triplets" else 1)
        return dataclasses.replace(self.only(self.model_group), n=longest, because=False, max_per_category=None)

    def path_of(self, name: str, fold: int) -> str | None:
        """The setting `input` or `test`, for one fold."""
        return (path := getattr(self, name)) and path.replace("{fold}", str(fold))

    def params_of(self, rival: str | None) -> Any:
        """The settings that a rival, or else the model, runs with."""
        return self.only(RIVAL_GROUPS.get(rival, Params)) if rival else self.model_params

    def check_rival(self, rival: str) -> None:
        if rival not in RIVALS[self.task]:
            raise InputError(f"--task {self.task} has the rivals {', '.join(RIVALS[self.task])}, not {rival}.")


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(TrialSettings):
    """Evaluation"""

    folds: int = param(
        1, at_least(1), at_most(20), help="folds to average: cross-validation, or files with {fold} in their paths"
    )
    rivals: tuple[Literal[Rival, "none"], ...] | None = param(None, help="rivals to run; by default all of the task's")
    compare: tuple[str, ...] = param((), help="further settings of the model to judge, each like k=100,lambda=0.85")
    lists: tuple[str, ...] = param((), help="lists made elsewhere to judge, each as PATH or NAME=PATH")
    curve: tuple[float, ...] | None = param(
        None, above(0), at_most(1), help="values of λ to plot; by default 0.1 to 1 if rivals are run"
    )
    trec: bool = param(False, help="also write the truth and each model's lists in TREC form")
    save_train: bool = param(False, help="also write the training part, for making --lists elsewhere")

    def __post_init__(self) -> None:
        super().__post_init__()
        for rival in self.rival_names:
            self.check_rival(rival)
        if self.test and (self.split or self.test_share):
            raise InputError("--test is the test data already, so --split and --test-share have nothing to divide.")
        for text in self.compare:
            variant_of(text, self.model_params)
        numbered = ["{fold}" in path for path in (self.input or "", self.test or "")]
        if self.folds == 1 and any(numbered):
            raise InputError("A path has {fold} in it, so --folds must say how many there are.")
        if self.folds > 1 and (self.test or numbered[0]) and not all(numbered):
            raise InputError("Given folds need {fold} in both paths, as in --input u{fold}.base --test u{fold}.test.")
        if self.folds > 1 and not self.test and (self.split in ("time", "last") or self.test_share):
            raise InputError(
                "Cross-validation holds out each fold in turn: drop --test-share, and --split time or last."
            )
        if self.folds > 1 and not all("{fold}" in path for path in self.lists):
            raise InputError("With --folds, each path in --lists needs {fold} in it.")
        if self.curve and self.task != "recommend":
            raise InputError("--curve plots the λ of the ratings model, which --task next-items does not have.")

    @property
    def rival_names(self) -> list[str]:
        if self.rivals is not None:
            return [name for name in dict.fromkeys(self.rivals) if name != "none"]
        # A session-kNN would read the very sessions that a held-out triplet's targets are counted from.
        return [name for name in RIVALS[self.task] if not (name == "session-knn" and self.split == "triplets")]


@dataclass(frozen=True, kw_only=True)
class TuneSettings(TrialSettings):
    """Search"""

    search: Literal["rounds", "paper", "grid"] | None = param(
        None, help="a few rounds over the main settings (the default), the papers' grid, or --grid"
    )
    grid: tuple[str, ...] = param((), help="values to try in every combination, like k=50,100 method=rm2,blend")
    hold: tuple[str, ...] = param((), help="settings that the rounds leave as they are")
    rival: Literal["item-knn", "als", "session-knn"] | None = param(None, help="tune this rival instead of the model")
    test_users: int | None = param(50_000, at_least(1), help="judge a seeded sample of this many users or sessions")
    validation_share: float | None = param(
        None, *_SHARE, help="share of the training part that settings are judged on; by default the test share"
    )

    def __post_init__(self) -> None:
        if isinstance(self.grid, Mapping):  # A [tune.grid] table.
            lists = {key: values if isinstance(values, list) else [values] for key, values in self.grid.items()}
            object.__setattr__(self, "grid", [f"{key}={','.join(map(str, each))}" for key, each in lists.items()])
        super().__post_init__()
        if self.rival:
            self.check_rival(self.rival)
        if self.search and bool(self.grid) != (self.search == "grid"):
            raise InputError("--grid goes with --search grid, and only with that.")
        if self.search == "paper" and self.rival:
            raise InputError("The papers have no grid for a rival. Drop --search paper.")
        if "{fold}" in (self.input or ""):
            raise InputError("tune searches on one training set. Name one fold's file.")
        axes_of(self.grid, self.tuned_group)
        for key in self.hold:
            varied_setting(key, self.tuned_group)

    @property
    def tuned_group(self) -> type[Params]:
        return type(self.params_of(self.rival))


def _as_in_the_model(name: str) -> Any:
    setting = next(one for one in settings_of(RatingsParams) if one.name == name)
    return param(setting.default, *setting.checks, help=setting.help)


@dataclass(frozen=True, kw_only=True)
class AxiomsSettings(Params):
    """Axioms"""

    similarity: tuple[Similarity, ...] = param(typing.get_args(Similarity), help="similarities to test")
    smoothing: tuple[Smoothing, ...] = param(typing.get_args(Smoothing), help="smoothings of RM2 to test")
    scale: tuple[float, ...] = param((1, 2, 3, 4, 5), above(0), help="the ratings that the search may use")
    extra_ratings: int = param(3, at_least(1), at_most(4), help="most ratings to add to an axiom's smallest case")
    lambda_: float = _as_in_the_model("lambda_")
    mu: float = _as_in_the_model("mu")
    delta: float = _as_in_the_model("delta")
    gamma: float = _as_in_the_model("gamma")
    rm_lambda: float = _as_in_the_model("rm_lambda")
    rm_mu: float = _as_in_the_model("rm_mu")
    rm_delta: float = _as_in_the_model("rm_delta")
    rm_gamma: float = _as_in_the_model("rm_gamma")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= len(self.scale) <= 10:
            raise InputError(f"The setting scale must have 1 to 10 ratings, not {len(self.scale)}.")
