"""What `tune` tries. A round is a few grids around the best setting so far; the next round starts from its winner."""

from collections.abc import Iterator
from typing import Any

from langrec_spark.params.base import Params
from langrec_spark.params.evaluation import TuneSettings
from langrec_spark.params.grids import Axes, axes_of

Round = list[Axes]

PAPER_LAMBDAS = [twentieths / 20 for twentieths in range(1, 21)]  # Without λ = 0, which takes ln 0.
PAPER_KS = list(range(25, 201, 25))
PAPER_SCORERS = ["singles", "sum", "product", "entropy", "coefficients"]
PARAMETER_OF = {"jm": "lambda", "dirichlet": "mu", "discount": "delta", "additive": "gamma"}

_USER_SIDE = ["rm2", "rm1"]
_KS, _POWERS, _BETAS = [25, 50, 100, 200, 400], [0, 1, 2, 3], [0, 0.05, 0.1, 0.15, 0.2, 0.3]
_DAMPINGS = ["none", "log", "binary"]
_REGRESSIONS = {"ridge": [30, 100, 300], "weights_per_rater": [5, 200]}

_ROUNDS: dict[str, list[Round]] = {
    "recommend": [
        [{"damping": _DAMPINGS, "method": _USER_SIDE, "k": [50, 200], "neighbour_power": [0, 2]}],
        [
            {"similarity": ["ql-jm"], "lambda_": [0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]},
            {"similarity": ["ql-dirichlet"], "mu": [100, 2_000]},
            {"similarity": ["cosine"]},
        ],
        [{"method": _USER_SIDE, "k": _KS, "neighbour_power": _POWERS}],
        [{"beta": _BETAS, "rm_gamma": [0.01, 0.1, 1]}],
        [{"method": ["blend"], **_REGRESSIONS, "item_share": [0.25, 0.5, 0.75], "k": [100, 400]}],
        [{"k": _KS[2:], "neighbour_power": [0.5, 1, 2, 3]}, {"lambda_": [0.5, 0.7, 0.9]}, {"item_k": [50, 200]}],
        [{"beta": _BETAS[:5], "rm_gamma": [0.001, 0.01, 0.1, 1]}],
        [{"item_share": [tenths / 10 for tenths in range(1, 11)]}, {"damping": _DAMPINGS}],
    ],
    "item-knn": [[{"knn_k": [10, 20, 50, 100, 200, 500], "knn_damping": _DAMPINGS}]],
    "als": [
        [{"als_rank": [16, 32, 64, 128]}],
        [{"als_alpha": [0.3, 1, 4, 16], "als_reg": [0.03, 0.1, 0.3, 1]}],
        [{"als_rank": [16, 32, 64, 128]}],
    ],
    "session-knn": [
        [{"sknn_k": [50, 100, 200, 500, 1_500], "sknn_idf": [0, 1, 2]}],
        [{"sknn_recency": [0.2, 0.4, 0.7, 1], "sknn_distance": [0.6, 0.8, 0.9, 0.97, 1]}],
        [{"sknn_earlier": [0.05, 0.25, 0.5, 0.75, 1], "sknn_sample": [500, 2_000, 8_000]}],
        [{"sknn_k": [50, 100, 200, 500, 1_500, 4_000], "sknn_idf": [0, 0.5, 1, 2]}],
    ],
}


def rounds(settings: TuneSettings, support: int | None = None) -> Iterator[Round]:
    """`support` is the min_support that a log is mined at under the starting settings."""
    if settings.grid:
        yield [axes_of(settings.grid, settings.tuned_group)]
    elif settings.search == "paper" and settings.task == "recommend":
        yield [
            {"similarity": ["ql-jm"], "lambda_": PAPER_LAMBDAS, "k": PAPER_KS},
            {"similarity": ["cosine"], "k": PAPER_KS},
        ]
    elif settings.search == "paper":
        yield [{"scorer": PAPER_SCORERS}]
    elif settings.rival or settings.task == "recommend":
        yield from _ROUNDS[settings.rival or settings.task]
    else:
        # Among held-out triplets the support decides what the questions are, so there it stays.
        supports = [max(2, support // 2), 2 * support, 4 * support] if support and settings.split != "triplets" else []
        yield [
            {"scorer": ["learned"], "training_queries": [5_000, 20_000, 50_000]},
            {"scorer": ["sum", "product"]},
            {"scorer": ["sum"], "min_support": supports},
        ]


def used(params: Params) -> dict[str, Any]:
    """By TOML key, the settings that affect the lists. Two settings that agree in these need only one trial."""
    values = params.as_dict()
    idle = {"plan", "block_size", "because", "max_per_category"}
    if "similarity" in values:
        idle |= {key for name, key in PARAMETER_OF.items() if values["similarity"] != f"ql-{name}"}
        idle |= {f"rm_{key}" for name, key in PARAMETER_OF.items() if values["smoothing"] != name}
        idle |= {"item_k", "weights_per_rater", "ridge", "item_share"} if values["method"] != "blend" else set()
    if values.get("scorer", "learned") != "learned":
        idle.add("training_queries")
    return {key: value for key, value in values.items() if key not in idle}
