"""The figure of quality against cost."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from esci_mlops.comparison import Decision, MeasuredRun
from esci_mlops.report import _canvas as look

_NEARLY_FREE = -3  # As a power of ten in US$ per 1,000 queries. Cheaper systems are drawn here.
_ALL_NAMED_UP_TO = 10
# Places for a point's name, nearest first. The far ones get a line to the point.
_LABEL_OFFSETS = [(dx, dy) for dy in (7, -15, 21, -29, -43, -57) for dx in (-7, 7)]


def cost_and_quality(decision: Decision) -> str:
    locale = decision.comparison
    points = {
        run: (math.log10(max(run.cost, 10**_NEARLY_FREE)), run.score)
        for run in locale.contenders
        if run.cost >= 0 and not run.is_chance
    }
    if not points:
        return ""
    figure = look.canvas(330)
    axes = look.panel(figure, 56, 24, look.WIDTH - 64, 266)
    unpriced = [run for run in locale.references if math.isnan(run.cost)]
    _scale(
        axes,
        [x for x, _ in points.values()],
        [r.score for r in [decision.leader, *points, *unpriced]],
    )

    axes.set_ylabel(locale.gauge.measure.title)
    best = decision.leader.score
    band = f"within {decision.margin:g} of the highest score"
    axes.axhspan(best - decision.margin, best, color=look.CHOSEN, alpha=0.1, lw=0, label=band)
    for run in unpriced:
        label = f"{look.shortened(run.name)}, cost unknown"
        axes.axhline(run.score, color=look.INK, linewidth=0.8, linestyle=":")
        edge = axes.get_yaxis_transform()
        axes.text(0.99, run.score, label, ha="right", va="bottom", transform=edge)
    if dominated := [point for run, point in points.items() if run not in locale.frontier]:
        label = "beaten on cost and quality"
        axes.plot(*np.transpose(dominated), "o", color=look.FAINT, markersize=6, label=label)
    frontier = np.transpose([points[run] for run in locale.frontier])
    axes.plot(*frontier, "o--", color=look.PLAIN, linewidth=1, markersize=7, label="frontier")
    if decision.choice in points:
        axes.plot(*points[decision.choice], "D", color=look.CHOSEN, ms=9, label="recommended")
    figure.legend(loc="upper right", ncols=4, frameon=False, reverse=True, borderaxespad=0)

    named = [decision.choice, *locale.frontier[::-1], *locale.references]
    named += points if len(points) <= _ALL_NAMED_UP_TO else []
    _name_points(axes, points, [r for r in dict.fromkeys(named) if r in points], decision)
    return look.svg(figure)


def _scale(axes: Axes, costs: list[float], quality: list[float]) -> None:
    powers = range(math.floor(min(costs)), math.ceil(max(costs)) + 1)
    ticks = [f"{10.0**power:,g}" for power in powers]
    if powers[0] == _NEARLY_FREE:
        ticks[0] += " or less"
    axes.set_xticks(powers, ticks)
    spread = max(max(quality) - min(quality), 0.02)
    axes.set(
        xlim=(powers[0] - 0.3, powers[-1] + 0.3),
        ylim=(max(quality) - 1.15 * spread, max(quality) + 0.16 * spread),
        xlabel="US$ per 1,000 queries (each step is ten times the last)",
    )
    axes.grid()


def _name_points(
    axes: Axes,
    points: dict[MeasuredRun, tuple[float, float]],
    named: list[MeasuredRun],
    decision: Decision,
) -> None:
    """Each name takes the nearest place that covers the least. One with no room is left out."""
    places = dict(zip(points, axes.transData.transform(list(points.values())), strict=True))
    corners = [places[run] for run in decision.comparison.frontier]
    line = np.linspace(corners[:-1], corners[1:], 60).reshape(-1, 2)
    taken: list[Bbox] = []
    for run in named:
        name, (x, y) = look.shortened(run.name), places[run]
        width, chosen = look.text_width(name), run is decision.choice
        others = np.array([place for other, place in places.items() if other is not run])
        boxes = {
            (dx, dy): Bbox.from_bounds(x + dx - width * (dx < 0), y + dy - 2, width, 12)
            for dx, dy in _LABEL_OFFSETS
        }
        covered = {
            # A name that comes near another point would seem to be that point's.
            offset: 2 * box.padded(7).count_contains(others) + bool(box.count_contains(line))
            for offset, box in boxes.items()
            if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken)
        }
        if not covered:
            continue
        offset = min(covered, key=covered.__getitem__)
        taken.append(boxes[offset])
        side = "right" if offset[0] < 0 else "left"
        pointer = {"arrowstyle": "-", "color": look.FAINT, "relpos": (side == "right", 0.5)}
        axes.annotate(
            name,
            points[run],
            offset,
            textcoords="offset points",
            ha=side,
            color=look.CHOSEN if chosen else look.INK,
            weight="bold" if chosen else "normal",
            arrowprops=pointer if abs(offset[1]) > 15 else None,
        )
