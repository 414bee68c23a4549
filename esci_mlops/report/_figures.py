"""The paper's four figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex
from matplotlib.patches import Patch

from esci_mlops.comparison import Comparison, Decision
from esci_mlops.metrics import confusion_matrix
from esci_mlops.report import _canvas as look
from esci_mlops.report._frontier import cost_and_quality

_ROW = 17
_ESCI_COLOURS = {
    "exact": "#0b7a5b",
    "substitute": "#2f6fb3",
    "complement": "#b86e00",
    "irrelevant": "#6b7480",
}


def figures(comparison: Comparison) -> dict[str, str]:
    """SVG text by the figure's name, empty where the runs for it are absent."""
    main, *others = comparison.decisions
    with look.styled():
        return {
            "figure_1_ranking": _ranking([main], titled=False),
            "figure_2_other_locales": _ranking(others, titled=True),
            "figure_3_labels": _labels(main, list(comparison.collection.judgements.gains)),
            "figure_4_frontier": cost_and_quality(main),
        }


def _ranking(decisions: Sequence[Decision], titled: bool) -> str:
    if not decisions:
        return ""
    above, below = (28 if titled else 6), 40
    heights = [_ROW * (len(one.comparison.runs) + 0.5) for one in decisions]
    figure = look.canvas(sum(heights) + (above + below) * len(decisions))
    names = [look.shortened(run.name) for one in decisions for run in one.comparison.runs]
    left, top = max(map(look.text_width, names)) + 16, 0.0
    for one, height in zip(decisions, heights, strict=True):
        axes = look.panel(figure, left, top + above, look.WIDTH - left - 50, height)
        _intervals(axes, one)
        if titled:
            title = look.shortened(one.comparison.locale.upper())
            axes.text(0, 1 + 8 / height, title, weight="bold", transform=axes.transAxes)
        top += above + height + below
    return look.svg(figure)


def _intervals(axes: Axes, decision: Decision) -> None:
    locale = decision.comparison
    runs, rows = locale.runs, range(len(locale.runs))
    colour_of = dict.fromkeys(locale.references, look.INK) | {decision.choice: look.CHOSEN}
    colours = [colour_of.get(run, look.PLAIN) for run in runs]
    low, high = zip(*locale.intervals.values(), strict=True)
    axes.hlines(rows, low, high, colours, linewidth=2, alpha=0.45)
    axes.scatter([run.score for run in runs], rows, 32, colours, zorder=3)
    for reference in locale.references:
        axes.axvline(reference.score, color=look.INK, linewidth=0.7, linestyle=(0, (4, 3)))
    beside = axes.get_yaxis_transform()
    for row, run in enumerate(runs):
        weight = "bold" if run is decision.choice else "normal"
        style: Any = {"color": colour_of.get(run), "weight": weight, "transform": beside}
        axes.text(-0.012, row + 0.2, look.shortened(run.name), ha="right", **style)
        axes.text(1.015, row + 0.2, f"{run.score:.3f}", **style)
    axes.set(ylim=(len(runs) - 0.25, -0.75), yticks=[], xlabel=locale.gauge.measure.title)
    axes.grid(axis="x")


def _labels(decision: Decision, labels: list[str]) -> str:
    """Each row of each confusion matrix as a bar, so that any number of systems fits."""
    matrices = {
        run.name: confusion_matrix(run.labelled)
        for run in decision.comparison.runs
        if run.chooses_a_label and run.labelled is not None
    }
    if not matrices:
        return ""
    labels = list(dict.fromkeys([*labels, *(key for m in matrices.values() for key in m.index)]))
    palette = map(to_hex, colormaps["viridis"](np.linspace(0, 0.65, len(labels))))
    colours = dict(zip(labels, palette, strict=True)) | _ESCI_COLOURS
    height = (_ROW + 4) * len(matrices)
    figure = look.canvas(height + 62)
    left = max(look.text_width(look.shortened(name)) for name in matrices) + 16
    axes = look.panel(figure, left, 26, look.WIDTH - left - 4, height)
    bars, fills = [], []
    for row, (name, matrix) in enumerate(matrices.items()):
        axes.text(-0.05, row + 0.17, look.shortened(name), ha="right")
        counts = matrix.reindex(index=labels, columns=labels, fill_value=0).to_numpy()
        for column in np.flatnonzero(counts.sum(axis=1)):
            # The right label comes first, so that recalls line up.
            order = [column, *(other for other in range(len(labels)) if other != column)]
            shares = counts[column, order] / counts[column].sum()
            edges = column + 0.94 * np.append(0, shares.cumsum())
            for start, end, at in zip(edges, edges[1:], order, strict=False):
                top, bottom = row - 0.4, row + 0.4
                bars.append([(start, top), (end, top), (end, bottom), (start, bottom)])
                fills.append(colours[labels[at]] + ("ff" if at == column else "70"))
            ink = "white" if shares[0] > 0.2 else look.INK
            start = edges[0] if shares[0] > 0.2 else edges[1]
            axes.text(start + 0.03, row + 0.15, f"{shares[0]:.0%}", color=ink, size=9)
    axes.add_collection(PolyCollection(bars, facecolors=fills, linewidths=0))
    for column, label in enumerate(labels):
        axes.text(column, -0.8, f"Judged {look.shortened(label)}", weight="bold")
    axes.set(xlim=(0, len(labels)), ylim=(len(matrices) - 0.5, -0.5))
    axes.set_axis_off()
    keys = [Patch(color=colours[label], label=f"called {label}") for label in labels]
    figure.legend(handles=keys, loc="lower right", ncols=len(labels), frameon=False)
    return look.svg(figure)
