"""The plot of docs/speed.md: each ratings set's whole-process times, ours beside the peers'."""

from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

_TITLES = {"ml-1m": "ML-1M", "dense": "Dense, 8M ratings", "sparse": "Sparse, 6M ratings"}
_COLOURS = {
    "langrec": "#1f6feb",
    "MLlib ALS": "#57606a",
    "similaripy, no Spark": "#afb8c1",
    "implicit ALS, no Spark": "#afb8c1",
}


def draw(results: pd.DataFrame, path: Path) -> None:
    shown = results[results["case"].isin(list(_TITLES)) & results["run"].isin(list(_COLOURS))]
    cases = [(title, rows) for case, title in _TITLES.items() if len(rows := shown[shown["case"] == case])]
    if not cases:
        return
    figure = Figure((7, 0.45 * len(cases) + 0.3 * len(shown)), layout="constrained")
    panels = figure.subplots(len(cases), squeeze=False, height_ratios=[len(rows) for _, rows in cases])
    for panel, (title, rows) in zip(panels[:, 0], cases, strict=True):
        bars = panel.barh(rows["run"], rows["seconds"], color=rows["run"].map(_COLOURS))
        labels = [f"{'stopped at ' * bool(row.stopped)}{row.seconds:.0f} s" for row in rows.itertuples()]
        panel.bar_label(bars, labels, padding=4)
        panel.set_title(title, loc="left", fontweight="bold")
        panel.set(xlim=(0, 1.35 * rows["seconds"].max()), xticks=[], frame_on=False)
        panel.tick_params(length=0)
        panel.invert_yaxis()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "langrec"}):
        figure.savefig(path, metadata={"Date": None})
