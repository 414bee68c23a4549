"""Which labels stand for Exact and for Irrelevant, when the user does not say."""

import math
from collections.abc import Collection
from statistics import median_low

import pandas as pd

from esci_mlops.core.pairs import QUERY_KEY

_FEW_GRADES = 5


def default_ends(
    gains: dict[str, float], ratings: dict[str, float], table: pd.DataFrame
) -> tuple[set[str], set[str]]:
    """The best and the worst labels, and the ratings that lie close to them."""
    best, worst = max(gains.values()), min(gains.values())
    exact = {label for label, gain in gains.items() if gain == best}
    irrelevant = {label for label, gain in gains.items() if gain == worst}
    if len(ratings) < len(gains):
        return exact, irrelevant
    top, bottom = max(ratings.values()), min(ratings.values())
    if not _are_grades(ratings.values()):
        # Ratings from clicks have no top grade, and their highest may be far above all others.
        bests = table["label"].map(ratings).groupby([table[key] for key in QUERY_KEY]).max()
        tops = bests[bests > bottom].tolist() or [top]
        usual = median_low(tops)
        top = max(one for one in tops if _bounds(one, bottom, len(ratings))[0] <= usual)
    least, most = _bounds(top, bottom, len(ratings))
    exact |= {label for label, rating in ratings.items() if rating >= least}
    return exact, irrelevant | {label for label, rating in ratings.items() if rating < most}


def _are_grades(ratings: Collection[float]) -> bool:
    """Grades up to 10, the means of up to four of them, or a few set values such as ESCI's."""
    top = max(ratings)
    if len(ratings) <= _FEW_GRADES and (
        top == 1 or (top == 100 and all(r % 1 == 0 for r in ratings))
    ):
        return True
    return top <= 10 and top % 1 == 0 and all(abs(12 * r - round(12 * r)) < 0.05 for r in ratings)


def _bounds(top: float, bottom: float, distinct: int) -> tuple[float, float]:
    """The least rating that is Exact, and the one below which a rating is Irrelevant."""
    if top - bottom > 1:  # An average counts as the whole grade that it rounds to.
        return math.floor(top + 0.5) - 0.5, math.floor(bottom + 0.5) + 0.5
    if distinct > _FEW_GRADES:  # A continuous scale: the same share as half a grade of 0-3.
        return top - (top - bottom) / 6, bottom + (top - bottom) / 6
    return top, bottom
