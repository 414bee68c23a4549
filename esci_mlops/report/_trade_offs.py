"""The figures of quality against cost, and against latency."""

import math
from collections.abc import Mapping
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from esci_mlops.comparison import SKIPPING, MeasuredRun
from esci_mlops.metrics import on_frontier
from esci_mlops.report import _drawing as look
from esci_mlops.report._amounts import listed
from esci_mlops.report._drawing import Drawing, Figure, Scale
from esci_mlops.report._quality import Quality
from esci_mlops.report._standings import Standings

_HEIGHT, _LEFT, _TOP, _BOTTOM = 300, 48, 26, 258
_ALL_NAMED_UP_TO = 10
# Places for a point's name, nearest first. The far ones get a line to the point.
_OFFSETS = list(product((0, -14, 14, -28, 28, 42, 56, 70), (9, -9)))
Point = tuple[float, float]
Box = tuple[float, float, float, float]


class Price(NamedTuple):
    """What is paid for quality, in money or in time."""

    name: str
    unit: str
    of: Mapping[MeasuredRun, float]
    limit: float | None


def against_cost(standings: Standings) -> Figure | None:
    """By the cost that the choice goes by."""
    decision, limits = standings.decision, standings.decision.limits
    monthly = bool(limits.searches_per_month)
    costs = {run: decision.price(run) * (1 if monthly else 1000) for run in standings.runs}
    unit = "US$ a month" if monthly else "US$ per million queries"
    return _figure(standings, Price("cost", unit, costs, limits.max_usd_per_month))


def against_latency(standings: Standings) -> Figure | None:
    times = {run: run.latency_ms for run in standings.runs}
    unit, limit = "ms added, 95th percentile", standings.decision.limits.max_latency_ms
    return _figure(standings, Price("latency", unit, times, limit))


def _figure(standings: Standings, price: Price) -> Figure | None:
    quality, incumbent = Quality(standings), standings.decision.incumbent
    rivals = [r for r in quality.runs if r in standings.comparison.contenders and not r.is_chance]
    rivals = [run for run in rivals if run is not incumbent]
    priced = {run: price.of[run] for run in rivals if price.of[run] >= 0}
    if not priced:
        return None
    caption = f"Up and to the left is better. {quality.key}"
    if SKIPPING not in standings.subsets and len(priced) > 1:
        caption += " No system beats a large dot on both."
    if unknown := [run for run in rivals if run not in priced]:
        caption += f" Of unknown {price.name}, and not drawn: {listed(unknown)}."
    price = price._replace(of=priced)
    sizes = (_Plot(standings, quality, price, width).svg() for width in (look.HALF, look.NARROW))
    return Figure(f"Quality against {price.name}", caption, *sizes)


class _Plot:
    def __init__(self, standings: Standings, quality: Quality, price: Price, width: int) -> None:
        self._standings, self._quality, self._price = standings, quality, price
        self._drawing, self._right = Drawing(width, _HEIGHT), width - 6
        # Powers of ten. What is free has none, so it stands a step below the cheapest.
        paid = [math.log10(one) for one in [*price.of.values(), price.limit] if one]
        self._free = math.floor(min(paid, default=1)) - 1.0
        ends = [self._power(one) for one in [*price.of.values(), price.limit] if one is not None]
        self._x = Scale([math.floor(min(ends)), math.ceil(max(ends))], _LEFT, self._right, 1)
        heights = [quality.of(run, name) for run in price.of for name in standings.subsets]
        self._y = Scale([*heights, *[0.0] * quality.is_gain], _BOTTOM - 6, _TOP + 6, 0.03)
        self._points = {
            run: (self._x(self._power(paid)), self._y(quality.of(run)))
            for run, paid in price.of.items()
        }
        self._taken: list[Box] = []

    def svg(self) -> str:
        self._axes()
        frontier, quality, decision = self._frontier(), self._quality, self._standings.decision
        for run in sorted(self._points, key=lambda run: (run is decision.choice, run in frontier)):
            x, y = self._points[run]
            if SKIPPING in self._standings.subsets:
                ring = self._y(quality.of(run, SKIPPING))
                self._drawing.line(x, y, x, ring, quality.colour(run))
                self._taken.append((x, min(y, ring), x, max(y, ring)))
                self._dot(x, ring, run, hollow=True)
            self._dot(x, y, run, small=bool(frontier) and run not in [*frontier, decision.choice])
        named = [decision.choice, *frontier[::-1], *self._standings.comparison.references]
        named += self._points if len(self._points) <= _ALL_NAMED_UP_TO or not frontier else []
        for one in dict.fromkeys(named):
            if one in self._points and one is not None:
                self._name(one)
        if quality.is_gain and (anchor := self._standings.anchor) not in self._points:
            name = look.shortened(anchor.name, self._right / 2)
            if not self._label(name, (self._right, self._y(0)), fill=look.MUTED):
                self._label(name, (_LEFT, self._y(0)), fill=look.MUTED)
        return self._drawing.svg()

    def _power(self, paid: float) -> float:
        return math.log10(paid) if paid else self._free

    def _axes(self) -> None:
        drawing, quality, right = self._drawing, self._quality, self._right
        for value in self._y.ticks(34):
            drawing.line(_LEFT, self._y(value), right, self._y(value), look.RULE)
            drawing.text(_LEFT - 6, self._y(value), quality.tick(value), "end", fill=look.MUTED)
        has_free = 0 in self._price.of.values()
        for power in self._x.ticks(44, least_step=1):
            tick = f"{10**power:,.{max(0, -int(power))}f}"
            x, tick = self._x(power), "free" if has_free and power <= self._free else tick
            drawing.line(x, _TOP, x, _BOTTOM, look.RULE)
            x = min(x, right - look.text_width(tick) / 2)
            drawing.text(x, _BOTTOM + 11, tick, "middle", fill=look.MUTED)
        drawing.text(0, 9, look.shortened(quality.title, right), fill=look.MUTED)
        unit = f"{self._price.unit} (log scale)"
        drawing.text((_LEFT + right) / 2, _BOTTOM + 31, unit, "middle", fill=look.MUTED)
        if quality.is_gain:
            drawing.line(_LEFT, self._y(0), right, self._y(0), look.INK, stroke_dasharray="4 3")
            self._taken.append((_LEFT, self._y(0) - 1, right, self._y(0) + 1))
        if self._price.limit is not None:
            x = self._x(self._power(self._price.limit))
            drawing.line(x, _TOP, x, _BOTTOM, look.LIMIT, stroke_dasharray="4 3")
            self._label("your limit", (x, _BOTTOM - 9), fill=look.LIMIT)

    def _frontier(self) -> list[MeasuredRun]:
        """Cheapest first. There is none while unjudged results could change it."""
        if SKIPPING in self._standings.subsets:
            return []
        runs, (x, y) = list(self._points), np.transpose(list(self._points.values()))
        frontier = [runs[at] for at in np.flatnonzero(on_frontier(x, -y))]
        frontier.sort(key=self._points.__getitem__)
        for one, other in pairwise(self._points[run] for run in frontier):
            self._drawing.line(*one, *other, look.PLAIN, stroke_opacity=0.35)
        return frontier

    def _dot(self, x: float, y: float, run: MeasuredRun, **shape: bool) -> None:
        self._drawing.dot(x, y, self._quality.colour(run), run.name, **shape)
        self._taken.append((x - 5, y - 5, x + 5, y + 5))

    def _name(self, run: MeasuredRun) -> None:
        chosen = run is self._standings.decision.choice
        style = {"fill": look.CHOSEN, "font_weight": "bold"} if chosen else {}
        for room in (self._right, self._right / 2, self._right / 3):
            if self._label(look.shortened(run.name, room), self._points[run], **style):
                return

    def _label(self, text: str, point: Point, **style: str) -> bool:
        """In the nearest free place. One with no room is left out: its dot still has a tooltip."""
        (x, y), width = point, look.text_width(text) * (1.1 if "font_weight" in style else 1)
        for down, across in _OFFSETS:
            left = x + across - width * (across < 0)
            box = (left, y + down - 7, left + width, y + down + 7)
            inside = box[0] >= _LEFT and box[2] <= self._right and box[1] >= _TOP - 8
            if inside and box[3] <= _BOTTOM and not any(_meet(box, one) for one in self._taken):
                self._taken.append(box)
                if abs(down) > 14:
                    self._drawing.line(x, y, x + across * 0.8, y + down, look.FAINT)
                self._drawing.text(
                    x + across, y + down, text, "end" if across < 0 else "start", **style
                )
                return True
        return False


def _meet(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]
