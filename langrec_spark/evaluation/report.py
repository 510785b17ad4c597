"""One self-contained HTML page for an evaluation or a search. The template escapes everything it is given."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2
import pandas as pd

from langrec_spark.evaluation import figures
from langrec_spark.evaluation.findings import Findings, number


@dataclass(frozen=True)
class Curve:
    """The first paper's Figures 1-3."""

    values: pd.DataFrame  # By λ: accuracy, Gini and MSI.
    cosine: pd.Series | None
    caption: str

    def svg(self) -> str:
        return figures.against_lambda(self.values, self.cosine)


def page(
    found: Findings, verdict: str, manifest: Mapping[str, Any], *, method: str, curve: Curve | None = None,
    trials: pd.DataFrame | None = None, config: str | None = None,
) -> str:  # fmt: skip
    """`method` says how the data was split. A search adds its best `trials` and the winner's `config`."""
    models, scores = list(found.models), found.scores
    by_length = scores.by_length[found.metric].unstack("model")[models]
    counts = scores.by_length.loc[found.model, "owners"]
    popularity = scores.by_popularity.reindex(models).dropna().T * 100
    charts = {
        "curve": curve and curve.svg(),
        "length": len(by_length) > 1
        and figures.by_class(by_length, f"items known (number of {found.noun}s)", found.metric, counts),
        "popularity": not popularity.empty
        and figures.by_class(popularity, f"{_holders(found)} that have the item", "% of all listed items"),
    }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string((resources.files(__package__) / "report.html.j2").read_text("utf-8"))
    return template.render(
        found=found,
        verdict=verdict,
        manifest=manifest,
        method=method,
        curve=curve,
        trials=trials,
        config=config,
        number=number,
        intervals=found.intervals().set_index(["model", "metric"]),
        tests=[] if found.tests is None else found.tests[found.tests["metric"] == found.metric].to_dict("records"),
        images={name: svg and base64.b64encode(svg.encode()).decode() for name, svg in charts.items()},
    )


def _holders(found: Findings) -> str:
    return "users" if found.noun == "user" else "sessions"
