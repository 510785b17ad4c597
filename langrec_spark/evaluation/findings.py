"""What an evaluation found, and how to say it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from langrec_spark.evaluation.examples import Example
from langrec_spark.evaluation.metrics import Scores
from langrec_spark.evaluation.significance import half_width

BETTER, WORSE = "▲", "▼"
_ORDER = "marp ndcg precision recall map mrr hit_rate gini msi catalogue_coverage user_coverage".split()  # noqa: SIM905


@dataclass(frozen=True)
class Findings:
    models: Mapping[str, str]  # Name -> description. The first is tested against the others.
    metric: str  # The one that decides.
    scores: Scores
    sizes: pd.DataFrame
    tests: pd.DataFrame | None
    confidence: float
    noun: str  # user, session or triplet
    examples: Sequence[Example]
    notes: list[str]

    @property
    def model(self) -> str:
        return next(iter(self.models))

    @property
    def count(self) -> int:
        return int(self.sizes["test_users"].sum())

    @property
    def values(self) -> pd.DataFrame:
        """One row per metric, by cut-off, and one column per model."""

        def place(metric: str) -> tuple[int, int]:
            name, _, depth = metric.partition("@")
            return int(depth or 0), _ORDER.index(name)

        return self.scores.values.loc[list(self.models), sorted(self.scores.values.columns, key=place)].T

    def intervals(self) -> pd.DataFrame:
        """model, metric, value, low, high. Gini and catalogue coverage are no means over users, and have no bounds."""
        rows = self.values.rename_axis(index="metric", columns="model").unstack().to_frame("value")
        errors = self.scores.errors.T.unstack().reindex(rows.index)
        margin = half_width(errors, self.count, self.confidence)
        return rows.assign(low=rows["value"] - margin, high=rows["value"] + margin).reset_index()

    def mark(self, rival: str, metric: str) -> str:
        """Whether `rival` is significantly above or below the first model, by the corrected permutation test."""
        if self.tests is None:
            return ""
        test = self.tests[(self.tests["rival"] == rival) & (self.tests["metric"] == metric)]
        if test.empty or test["permutation_holm"].item() >= 1 - self.confidence:
            return ""
        return WORSE if test["difference"].item() > 0 else BETTER

    def verdict(self) -> str:
        values, others = self.values.loc[self.metric], list(self.models)[1:]
        start = f"On {self.audience()}, {self.model} reaches {self.metric} {values[self.model]:.4f}"
        if not others:
            bounds = self.intervals().set_index(["model", "metric"]).loc[(self.model, self.metric)]
            return f"{start} ({self.confidence:.0%} interval {bounds['low']:.4f} to {bounds['high']:.4f})."
        best = values[others].idxmax()
        gap = f"{relative(values[self.model], values[best])} {best} ({values[best]:.4f})"
        phrases = {
            WORSE: "significantly ahead of",
            "": "not significantly different from",
            BETTER: "significantly behind",
        }
        groups = {mark: [name for name in others if self.mark(name, self.metric) == mark] for mark in phrases}
        standing = "; ".join(f"{phrases[mark]} {_listed(names)}" for mark, names in groups.items() if names)
        return f"{start}, {gap}, and is {standing}."

    def audience(self) -> str:
        pooled = f" pooled from {len(self.sizes)} folds" if len(self.sizes) > 1 else ""
        return f"{self.count:,} held-out {self.noun}{'s' * (self.count != 1)}{pooled}"

    def as_text(self) -> str:
        cells = {
            model: [f"{number(metric, value)} {self.mark(model, metric) or ' '}" for metric, value in column.items()]
            for model, column in self.values.items()
        }
        table = pd.DataFrame({f"{model}  ": column for model, column in cells.items()}, index=self.values.index)
        legend = f"\n{WORSE} significantly below {self.model}, {BETTER} above it" if self.tests is not None else ""
        return table.to_string() + legend


def number(metric: str, value: float) -> str:
    """With as many digits as the papers give."""
    return f"{value:.{5 if metric == 'marp' else 3 if metric.startswith('msi') else 4}f}"


def relative(ours: float, theirs: float) -> str:
    if ours == theirs or not theirs:
        return "level with" if ours == theirs else "above"
    return f"{abs(ours / theirs - 1):.1%} {'above' if ours > theirs else 'below'}"


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
