"""The figures: the paper's four, and quality against latency."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from esci_mlops.metrics import confusion_matrix
from esci_mlops.report import _drawing as look
from esci_mlops.report._amounts import place
from esci_mlops.report._drawing import Drawing, Figure, Scale
from esci_mlops.report._quality import Quality
from esci_mlops.report._standings import Standings
from esci_mlops.report._trade_offs import against_cost, against_latency

_WIDTHS = (look.WIDE, look.NARROW)
_ROW, _ABOVE, _BELOW = 22, 24, 26
_LABEL_COLOURS = ["#0b7a5b", "#2f6fb3", "#b86e00", "#6b7480", "#8a4fb0", "#b3372f"]


def figures(locales: Sequence[Standings]) -> dict[str, Figure]:
    """By name. One whose runs are absent is left out."""
    main, *others = locales
    drawn = {
        "figure_1_ranking": _ranking([main], "How the systems rank"),
        "figure_2_other_locales": _ranking(others, "In the other locales"),
        "figure_3_labels": _labels(main),
        "figure_4_frontier": against_cost(main),
        "figure_5_latency": against_latency(main),
    }
    return {name: figure for name, figure in drawn.items() if figure}


def _ranking(locales: Sequence[Standings], title: str) -> Figure | None:
    panels = {one: quality for one in locales if len((quality := Quality(one)).runs) > 1}
    if not panels:
        return None
    caption = (
        "The bars are 95% intervals, if the judged queries are a fair sample of your traffic. "
        f"{next(iter(panels.values())).key}"
    )
    if not all(quality.is_gain for quality in panels.values()):
        caption += " Systems whose bars overlap can still differ: the tests go query by query."
    return Figure(title, caption, *(_panels(panels, width) for width in _WIDTHS))


def _panels(panels: dict[Standings, Quality], width: int) -> str:
    # On a phone a name stands above its bar.
    row = _ROW + 16 * (width == look.NARROW)
    rows = {one: row + 10 * len(one.subsets[1:]) for one in panels}
    heights = [_ABOVE + rows[one] * len(its.runs) + _BELOW for one, its in panels.items()]
    drawing = Drawing(width, sum(heights))
    for (one, quality), top in zip(panels.items(), np.cumsum([0, *heights]).tolist(), strict=False):
        title = ": ".join(filter(None, [place(one.comparison.locale), quality.title]))
        drawing.text(0, top + 10, look.shortened(title, width), fill=look.MUTED)
        _intervals(drawing, one, quality, width, top + _ABOVE, rows[one])
    return drawing.svg()


def _intervals(
    drawing: Drawing, standings: Standings, quality: Quality, width: int, top: int, row: int
) -> None:
    runs, subsets, narrow = quality.runs, standings.subsets, width == look.NARROW
    values = {
        run: " or ".join(quality.written(quality.of(run, s)) for s in subsets) for run in runs
    }
    if quality.is_gain:
        values[standings.anchor] = ""
    beside = max(map(look.text_width, values.values())) + 16
    names = [look.shortened(run.name, (width - beside) / 1.1 if narrow else 280) for run in runs]
    left = 14 if narrow else max(map(look.text_width, names)) * 1.1 + 12
    ends = [x for r in runs for s in subsets for x in (quality.of(r, s), *quality.interval(r, s))]
    x, bottom = Scale(ends, left, width - (14 if narrow else beside), 0.03), top + row * len(runs)
    for value in x.ticks(56):
        drawing.line(x(value), top, x(value), bottom, look.RULE)
        at = min(max(x(value), 22), width - 22)
        drawing.text(at, bottom + 10, quality.tick(value), "middle", fill=look.MUTED)
    anchor = x(quality.of(standings.anchor))
    drawing.line(anchor, top, anchor, bottom, look.FAINT, stroke_dasharray="4 3")
    for index, (run, name) in enumerate(zip(runs, names, strict=True)):
        y, colour = top + row * index + _ROW / 2, quality.colour(run)
        chosen = run is standings.decision.choice
        style = {"fill": look.CHOSEN, "font_weight": "bold"} if chosen else {}
        if narrow and index:
            drawing.line(0, y - _ROW / 2 + 1, width, y - _ROW / 2 + 1, look.RULE)
        middle = y if narrow else y + 5 * len(subsets[1:])
        drawing.text(0, middle, name, **style)
        drawing.text(width - 1, middle, values[run], "end", **style)
        for way, subset in enumerate(subsets if values[run] else subsets[:1]):
            at = y + 14 * narrow + 10 * way
            if interval := quality.interval(run, subset):
                low, high = map(x, interval)
                drawing.line(low, at, high, at, colour, stroke_width=3, stroke_opacity=0.4)
            drawing.dot(x(quality.of(run, subset)), at, colour, run.name, hollow=way > 0)


def _labels(standings: Standings) -> Figure | None:
    """Each row of each confusion matrix as a bar, so that any number of systems fits."""
    matrices = {
        run.name: confusion_matrix(run.labelled)
        for run in standings.comparison.runs
        if run.chooses_a_label and run.labelled is not None
    }
    known = standings.comparison.gauge.collection.judgements.gains
    labels = list(dict.fromkeys([*known, *(key for one in matrices.values() for key in one.index)]))
    if not matrices or len(labels) > len(_LABEL_COLOURS):
        return None
    caption = (
        "Each bar holds the products that the judges gave one label. The dark part, and "
        "the figure, "
        "is the share that the system labelled the same. The light parts show what it called the "
        "rest, in the colours of the headings."
    )
    square = {
        name: one.reindex(labels, columns=labels, fill_value=0) for name, one in matrices.items()
    }
    sizes = (_bars(square, labels, width) for width in _WIDTHS)
    return Figure("What each system calls the products", caption, *sizes)


def _bars(matrices: dict[str, pd.DataFrame], labels: list[str], width: int) -> str:
    narrow = width == look.NARROW
    names = [look.shortened(name, width if narrow else 280) for name in matrices]
    left, row = (0, 2 * _ROW) if narrow else (max(map(look.text_width, names)) + 12, _ROW + 2)
    column = (width - left) / len(labels)
    drawing = Drawing(width, _ABOVE + row * len(matrices))
    for at, label in enumerate(labels):
        drawing.text(left + at * column, 10, look.shortened(label, column), fill=_LABEL_COLOURS[at])
    for index, (name, matrix) in enumerate(zip(names, matrices.values(), strict=True)):
        y, counts = _ABOVE + row * index + _ROW / 2, matrix.to_numpy()
        drawing.text(0, y, name)
        y += 18 * narrow
        for truth in np.flatnonzero(counts.sum(axis=1)):
            x, shares = left + truth * column, counts[truth] / counts[truth].sum()
            drawing.text(x + 30, y, f"{shares[truth]:.0%}", "end", font_size=11)
            x += 33
            # The right label comes first, so that recalls line up.
            for called in sorted(range(len(labels)), key=lambda one: one != truth):
                fill = _LABEL_COLOURS[called] + ("" if called == truth else "55")
                length = shares[called] * (column - 38)
                drawing.add("rect", x=x, y=y - 8, width=length, height=16, fill=fill)
                x += length
    return drawing.svg()
