"""Figures as SVG, drawn for a desk and for a phone. The reader's browser sets their text."""

import math
from typing import Any, NamedTuple
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

INK, MUTED, RULE = "#1c2430", "#5b6675", "#e3e7ec"
CHOSEN, PLAIN, FAINT, LIMIT = "#0b7a5b", "#2f6fb3", "#9aa8ba", "#b3372f"
WIDE, HALF, NARROW = 960, 470, 350  # All lengths are in pixels.
TYPE_SIZE = 12


class Figure(NamedTuple):
    title: str
    caption: str
    wide: str
    narrow: str


class Drawing:
    def __init__(self, width: float, height: float) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg")
        self._root.attrib |= {"viewBox": f"0 0 {width:g} {height:g}", "fill": INK}
        self._root.attrib |= {"font-size": str(TYPE_SIZE), "font-family": "system-ui, sans-serif"}

    def add(self, tag: str, **attributes: Any) -> Element:
        written = {
            name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, written)

    def text(self, x: float, y: float, text: str, anchor: str = "start", **style: Any) -> None:
        """`y` is the middle of the line."""
        style |= {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}  # Over any line.
        self.add("text", x=x, y=y + TYPE_SIZE / 3, text_anchor=anchor, **style).text = text

    def line(self, x1: float, y1: float, x2: float, y2: float, colour: str, **style: Any) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **style)

    def dot(
        self, x: float, y: float, colour: str, title: str, hollow: bool = False, small: bool = False
    ) -> None:
        fill, radius = "white" if hollow else colour, 2.5 if small else 4.5
        dot = self.add("circle", cx=x, cy=y, r=radius, fill=fill, stroke=colour, stroke_width=1.5)
        SubElement(dot, "title").text = _printable(title)

    def svg(self) -> str:
        return tostring(self._root, "unicode")


class Scale:
    """From values to places between `start` and `end`, with a little room at both."""

    def __init__(self, values: list[float], start: float, end: float, least: float) -> None:
        """`least` is the smallest range to show, so that no trifle fills the figure."""
        low, high = np.nanmin(values), np.nanmax(values)
        room = (max(high - low, least) * 1.16 - (high - low)) / 2
        self._low, self._high, self._start, self._end = low - room, high + room, start, end

    def __call__(self, value: float) -> float:
        along = (value - self._low) / (self._high - self._low)
        return float(self._start + along * (self._end - self._start))

    def ticks(self, apart: float, least_step: float = 0) -> list[float]:
        """Round values, at least `apart` pixels from each other."""
        rough = max((self._high - self._low) * apart / abs(self._end - self._start), least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough)
        steps = range(math.ceil(self._low / step), math.floor(self._high / step) + 1)
        return [round(count * step, 9) for count in steps]


def text_width(text: str) -> float:
    """A generous guess, since the font is the browser's choice."""
    return TYPE_SIZE * sum(1.05 if east_asian_width(sign) in "WF" else 0.66 for sign in text)


def shortened(name: str, room: float) -> str:
    """A name that fits. Its ends are kept, since they tell systems apart."""
    name = _printable(name)
    short, keep = name, min(len(name) // 2, 30)
    while text_width(short) > room and keep:
        short, keep = f"{name[:keep]}…{name[-keep:]}", keep - 1
    return short


def _printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)
