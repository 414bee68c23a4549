"""Numbers and counts as they read in a sentence."""

import math
import re
import unicodedata


def number(value: float | None, spec: str = ".4f") -> str:
    """A formatted number, or a dash for one that is unknown."""
    return "-" if value is None or math.isnan(value) else format(value, spec)


def dollars(value: float | None) -> str:
    """An amount with at least two significant digits, unless it is next to nothing."""
    if not value or math.isnan(value):
        return number(value, ".2f")
    if value < 0.00001:
        return "<0.00001"
    return f"{value:,.{max(2, 1 - math.floor(math.log10(value)))}f}"


def counted(count: int, singular: str, plural: str = "") -> str:
    """`1 query`, `2,000 queries`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def plain(header: str) -> str:
    """A column's name without case, spacing or punctuation.

    >>> plain(" Search-Term ") == plain("search_term")
    True
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())
