"""Giving each pair its chance, and drawing by those."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Marks = NDArray[np.bool_]

# Systems that are out of the running keep a small chance, so that their tests stay unbiased.
_SHARE_OF_THE_REST = 0.25
_NO_DIFFERENCE = 1e-9
_HALVINGS = 40
_TRIES = 2000


def spreads(weights: np.ma.MaskedArray, running: Marks) -> Floats:
    """How far the systems disagree about each pair, from its weight under each."""
    variance = _SHARE_OF_THE_REST**2 * np.ma.var(weights, axis=1).filled(0)
    if running.sum() > 1:
        variance += weights[:, running].var(axis=1).filled(0)
    return np.where(variance > _NO_DIFFERENCE**2, np.sqrt(variance), 0)


def sides(weights: np.ma.MaskedArray, running: Marks) -> Marks:
    """Along the main split between the systems, which side ranks each pair higher."""
    weights = weights[:, running] if running.sum() > 1 else weights
    leads = (weights - weights.mean(axis=1, keepdims=True)).filled(0)
    return np.asarray(leads @ np.linalg.eigh(leads.T @ leads)[1][:, -1] > 0)


def chances(sizes: Floats, earlier: Floats, unjudged: Marks, count: float) -> Floats:
    """A round's chances, under which `count` unjudged pairs are drawn on average.

    They bring each pair's chance over all rounds as near as they can to being in proportion to
    its size. So a round favours the pairs that the `earlier` ones gave too little.
    """

    def at(scale: float) -> Floats:
        lacking = (np.minimum(scale * sizes, 1) - earlier).clip(0)
        return np.asarray(lacking / (1 - earlier).clip(1e-12))

    if not sizes.any():
        return np.zeros(len(sizes))
    low, high = np.log(1e-3 / sizes.sum()), np.log(2 / sizes[sizes > 0].min())
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if at(np.exp(middle))[unjudged].sum() <= count else (low, middle)
    return at(np.exp(low))


def drawn(
    chance: Floats,
    query: Integers,
    side: Marks,
    count: int,
    generator: np.random.Generator,
) -> Marks:
    """Which pairs are drawn: each with its chance, and `count` in all or just under.

    A query's products tend to be good or bad together, which says nothing of the systems. So the
    products that one `side` ranks higher are drawn in step with those that the other does, and
    the query's level cancels. Within a side the draw is systematic, in a random order.
    """
    sure = chance >= 1
    rows = generator.permutation(np.flatnonzero(~sure & (chance > 0)))
    groups = 2 * query[rows] + side[rows]
    rows, groups = rows[np.argsort(groups, kind="stable")], np.sort(groups)
    masses = np.bincount(groups, chance[rows], 2 * query.max(initial=0) + 2).astype(float)
    starts = _starts(masses.reshape(-1, 2), count - int(sure.sum()), generator)
    ends = chance[rows].cumsum() - (masses.cumsum() - masses)[groups] + starts[groups // 2]
    picked = sure.copy()
    picked[rows] = np.floor(ends) > np.floor(ends - chance[rows])
    return picked


def _starts(masses: Floats, count: int, generator: np.random.Generator) -> Floats:
    """A random start for each query, tried again until the draw has the size that is paid for.
    That moves a chance by about one part in the number of queries."""
    best, nearest = np.zeros(len(masses)), np.inf
    for _ in range(_TRIES):
        starts = generator.random(len(masses))
        spare = count - np.floor(masses + starts[:, None]).sum()
        if 0 <= spare < nearest:
            best, nearest = starts, spare
        if nearest == 0:
            break
    return best
