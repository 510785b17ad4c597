"""Settings of the ratings model."""

from dataclasses import dataclass
from typing import Literal

from langrec_spark.errors import InputError
from langrec_spark.params.base import above, at_least, at_most, param
from langrec_spark.params.inputs import RatingsInput
from langrec_spark.params.lists import ListParams, RuleFiles
from langrec_spark.params.runs import PublishParams

Similarity = Literal["ql-jm", "ql-dirichlet", "ql-discount", "ql-additive", "cosine"]
Smoothing = Literal["additive", "jm", "dirichlet", "discount"]

_POSITIVE = above(0, "with no smoothing the score takes ln 0")


@dataclass(frozen=True, kw_only=True)
class RatingsParams(ListParams):
    """Ratings model"""

    duplicates: Literal["latest", "max", "sum"] | None = param(
        None, help="merge of repeated (user, item) rows; by default latest, max without a time, sum without a rating"
    )
    min_rating: float = param(0.0, at_least(0), help="lower ratings carry no weight, but still count as seen")
    damping: Literal["none", "log", "binary"] = param("none", help="weigh a merged rating r as r, ln(1 + r) or 1")

    k: int = param(100, at_least(1), at_most(10_000), help="neighbours per user")
    similarity: Similarity = param("ql-jm", help="how neighbours are scored")
    lambda_: float = param(0.7, _POSITIVE, at_most(1), help="λ of ql-jm")
    mu: float = param(100.0, _POSITIVE, help="μ of ql-dirichlet")
    delta: float = param(0.5, _POSITIVE, help="δ of ql-discount")
    gamma: float = param(0.01, _POSITIVE, help="γ of ql-additive")
    plan: Literal["auto", "rows", "tiles"] = param("auto", help="how the self-join runs; every plan gives one result")
    max_join: float = param(1e14, above(0), help="refuse an exact search whose self-join has more rows than this")
    max_raters: int | None = param(
        None, at_least(1), help="approximate, at linear cost: look for neighbours among this many raters of each item"
    )

    method: Literal["rm2", "rm1", "blend"] = param("rm2", help="how items are scored")
    smoothing: Smoothing = param("additive", help="smoothing of the neighbours' models when items are scored")
    rm_lambda: float = param(0.1, _POSITIVE, at_most(1), help="λ of the smoothing jm")
    rm_mu: float = param(100.0, _POSITIVE, help="μ of the smoothing dirichlet")
    rm_delta: float = param(0.1, _POSITIVE, help="δ of the smoothing discount")
    rm_gamma: float = param(0.1, _POSITIVE, help="γ of the smoothing additive")
    neighbour_power: float = param(2.0, at_least(0), at_most(8), help="p(v) ∝ overlap to this power; 0 is uniform")
    beta: float = param(0.0, at_least(0), at_most(0.5), help="p(i) ∝ popularity to this power; more is more novel")

    item_k: int = param(200, at_least(1), at_most(1000), help="similar items per item")
    weights_per_rater: int = param(
        5,
        at_least(1),
        at_most(1000),
        help="blend regresses an item on at most this many of its similar items for each of its raters",
    )
    ridge: float = param(100.0, above(0), help="penalty of blend's regressions, in units of the mean rating squared")
    item_share: float = param(0.5, at_least(0), at_most(1), help="weight of the item side in blend")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_raters and self.similarity not in ("ql-jm", "cosine"):
            raise InputError(f"max_raters works with ql-jm and cosine, which are sums alone, not {self.similarity}.")

    @property
    def neighbour_formula(self) -> tuple[str, float]:
        """The similarity, with the one parameter that it uses."""
        used = {"ql-jm": self.lambda_, "ql-dirichlet": self.mu, "ql-discount": self.delta, "ql-additive": self.gamma}
        return self.similarity, used.get(self.similarity, 0.0)

    @property
    def scoring_formula(self) -> tuple[str, float]:
        """The smoothing, with the one parameter that it uses."""
        used = {"jm": self.rm_lambda, "dirichlet": self.rm_mu, "discount": self.rm_delta, "additive": self.rm_gamma}
        return self.smoothing, used[self.smoothing]

    @property
    def regression_formula(self) -> tuple[int, int, float]:
        """All that decides the item weights of a blend, given the ratings."""
        return self.item_k, self.weights_per_rater, self.ridge


@dataclass(frozen=True, kw_only=True)
class RecommendSettings(PublishParams, RuleFiles, RatingsParams, RatingsInput):
    """What to compute"""

    similar_items: bool = param(False, help="also write each item's most similar items, as blend always does")
    users: str | None = param(None, help="table of users: make lists for these alone")
    model: str | None = param(None, help="score the profiles in --input against the current run in this folder")


@dataclass(frozen=True, kw_only=True)
class EstimateSettings(RatingsParams, RatingsInput):
    """Cluster"""

    cores: int | None = param(None, at_least(1), help="plan for this many cores; by default those of the session")
