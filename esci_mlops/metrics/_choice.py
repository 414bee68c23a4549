"""Which system to buy: the cheapest that is shown to be within a margin of the best."""

from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.metrics._means import effective_queries
from esci_mlops.metrics._sample_size import POWER
from esci_mlops.metrics._significance import ALPHA, weighted_variance

Floats = NDArray[np.float64]

# Two systems that agree on every query seen may still differ on a rare one, and a spread of zero
# would hide that. So a bound always leaves room for rare losses of this size.
UNSEEN_LOSS = 0.5
# Numbers of queries worth quoting: two significant digits, up to a million.
_SIZES = np.unique(np.outer(10 ** np.arange(5), np.arange(2, 101)))


class Lead(NamedTuple):
    """Of one system's values over another's. `skew` is the third moment over the second."""

    mean: float
    variance: float
    skew: float
    effective_queries: float


def lead_of(differences: Floats, weights: Floats | None = None) -> Lead:
    weights = np.ones(len(differences)) if weights is None else weights
    known = ~np.isnan(differences) & (weights > 0)
    if not known.any():
        return Lead(0, 1, 0, 1)
    values, shares = differences[known], weights[known] / weights[known].sum()
    centred = values - values.mean()
    skew = centred @ centred**2 / max(centred @ centred, 1e-12)
    variance = weighted_variance(values[:, None], shares)[0]
    return Lead(float(shares @ values), variance, skew, effective_queries(shares))


class ShortfallBounds:
    """How far each system is behind the truly best one, whichever that is.

    The leader of the sample need not be the best, so every system is bounded against every other
    and keeps its worst bound. Only the bounds against the true best can mislead, and Bonferroni's
    adjustment over the systems covers those.

    Args:
        values: Queries × systems, with two or more of each. Two systems are set against each
            other on the queries on which neither is NaN.
        weights: Of the queries, if they are not equal.

    Attributes:
        at_most: The chance that any system is further behind than this is below 5%.
        at_least: Likewise, from the other side.
    """

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        self._queries, systems = values.shape
        moments = np.zeros((4, systems, systems))
        for one, rival in combinations(range(systems), 2):
            moments[:, one, rival] = lead_of(values[:, rival] - values[:, one], weights)
            moments[:, rival, one] = moments[:, one, rival] * [-1, 1, -1, 1]
        # Of each rival's lead over each system, as systems × their rivals × sample sizes.
        self._gap, self._variance, self._skew, self._effective = (
            moment[~np.eye(systems, dtype=bool)].reshape(systems, -1, 1) for moment in moments
        )
        lower, upper = self._bounds(self._effective)
        self.at_least: Floats = lower.max(axis=(1, 2)).clip(0, 1)
        self.at_most: Floats = upper.max(axis=(1, 2)).clip(0, 1)

    def queries_needed(self, margin: float) -> Floats:
        """Queries in all for an 80% chance of settling whether each system is within the margin,
        if the differences stay as they are. Infinite beyond a million."""
        sizes = _SIZES[self._queries < _SIZES]
        effective = self._effective * sizes / self._queries
        lower, upper = self._bounds(effective)
        luck = NormalDist().inv_cdf(POWER) * np.sqrt(self._variance / effective)
        settled = (upper + luck <= margin).all(axis=1) | (lower - luck > margin).any(axis=1)
        return np.asarray(np.where(settled, sizes, np.inf).min(axis=1, initial=np.inf))

    def _bounds(self, sizes: Floats) -> tuple[Floats, Floats]:
        """Student's one-sided bounds on each gap, widened on the side of its long tail."""
        from scipy.special import stdtrit  # Scoring imports this package, and needs no SciPy.

        alpha = ALPHA / len(self._gap)
        # The quantile is slow, and most pairs of systems have the same sizes.
        at, distinct = pd.factorize(sizes.ravel())
        quantiles = stdtrit((distinct - 1).clip(1), 1 - alpha)[at].reshape(sizes.shape)
        student = quantiles * np.sqrt(self._variance / sizes)
        # For rare losses of one size, this term brings the bound close to Poisson's exact one.
        tail = (NormalDist().inv_cdf(alpha) ** 2 + 2) / (3 * sizes) * self._skew
        # A loss on a share of -log(alpha) / size of all queries can go unseen.
        unseen = UNSEEN_LOSS * -np.log(alpha) / sizes
        below, above = (np.maximum(student + (side * tail).clip(0), unseen) for side in (-1, 1))
        return self._gap - below, self._gap + above


def cheapest(costs: Floats, quality: Floats, eligible: NDArray[np.bool_]) -> int | None:
    """Where the cheapest eligible system stands. Unknown costs come last; quality breaks ties."""
    return next((int(at) for at in np.lexsort((-quality, costs)) if eligible[at]), None)


def on_frontier(costs: Floats, quality: Floats) -> NDArray[np.bool_]:
    """Whether no other system is as cheap and as good, and cheaper or better.

    A system whose cost is unknown is not on the frontier and pushes no other off it.
    """
    no_worse = (costs <= costs[:, None]) & (quality >= quality[:, None])
    return np.asarray(~np.isnan(costs) & ~(no_worse & ~no_worse.T).any(axis=1))
