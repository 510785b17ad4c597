"""The report's figures, each as the text of an SVG file."""

import io
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

_COLOURS = ["#0b62a4", "#d55e00", "#009e73", "#a8559b", "#b58900", "#56b4e9", "#555555"]
_STYLE: Any = {
    "axes.prop_cycle": matplotlib.cycler(color=_COLOURS, marker=list("os^Dv<>")),  # type: ignore[attr-defined]
    "axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "axes.grid.axis": "y",
    "grid.color": "#e5e5e5", "lines.markersize": 4, "legend.frameon": False, "font.size": 10,
    "svg.fonttype": "none", "svg.hashsalt": "langrec",
    "text.parse_math": False,  # Model names are the user's text.
}  # fmt: skip


def against_lambda(values: pd.DataFrame, cosine: pd.Series | None) -> str:
    """One panel per column of `values`, which is indexed by λ, with cosine neighbours as a level line."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(10, 3.2))
        figure.subplots_adjust(left=0.065, right=0.99, bottom=0.15, top=0.9, wspace=0.25)
        for axes, metric in zip(figure.subplots(1, len(values.columns), squeeze=False)[0], values, strict=True):
            axes.plot(values[metric].sort_index(), label="ql-jm")
            if cosine is not None:
                axes.axhline(cosine[metric], color=_COLOURS[1], linestyle="--", label="cosine")
            axes.set(title=metric, xlabel="λ")
        figure.axes[0].legend()
        return _svg(figure)


def by_class(values: pd.DataFrame, across: str, up: str, counts: pd.Series | None = None) -> str:
    """One line per column of `values`, whose index holds the lower ends of classes that double: 0, 1, 2, 4, …"""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(10, 3.4))
        axes = figure.add_axes((0.07, 0.2, 0.72, 0.76))
        labels = [_class_name(low) + ("" if counts is None else f"\n({counts[low]:,.0f})") for low in values.index]
        lines = [axes.plot(column.to_numpy())[0] for _, column in values.items()]
        axes.set_xticks(range(len(labels)), labels, fontsize=9 if len(labels) < 12 else 7)
        axes.set(xlabel=across, ylabel=up, ylim=(0, None))
        axes.legend(lines, values.columns, loc="upper left", bbox_to_anchor=(1, 1))
        return _svg(figure)


def _class_name(low: int) -> str:
    return str(low) if low < 2 else f"{low}–{2 * low - 1}" if low < 1024 else f"{low // 1024}k+"


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()
