"""The one text that describes a product to every system, in training and in scoring."""

from itertools import islice
from typing import NamedTuple

STUDY_FIELDS = ("title", "brand", "color", "bullets")
MAX_CHARACTERS = 1200
_BULLETS = 3


class Pair(NamedTuple):
    query: str
    product_text: str


def product_text(
    title: str, brand: str = "", color: str = "", bullets: str = "", *further: str
) -> str:
    """Title, brand, colour and the first three lines of bullets, as the study joins them.

    >>> product_text("Oak  desk", color="Brown", bullets="Solid\\n\\n120 cm")
    'Oak desk Color: Brown Features: Solid | 120 cm'
    """
    features = " | ".join(islice(filter(None, map(str.strip, bullets.split("\n"))), _BULLETS))
    clauses = [title]
    for name, value in ("Brand: ", brand), ("Color: ", color), ("Features: ", features):
        if value.strip():
            clauses.append(name + value)
    text = " ".join([*clauses, *further]).strip()
    # Splitting into words takes most of the time, and the only printable white space is " ".
    if "  " in text or not text.isprintable():
        text = " ".join(text.split())
    return text[:MAX_CHARACTERS]
