"""Paired tests over queries, and Holm's adjustment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from esci_mlops.core.study import SEED
from esci_mlops.metrics._means import effective_queries

ALPHA = 0.05
RESAMPLES = 10_000

_BLOCK_CELLS = 100_000  # Resamples are drawn in blocks that fit the processor's cache.
_NOISE = 1e-12  # Means this close are equal: only rounding tells them apart.

Floats = NDArray[np.float64]


def paired_tests(
    differences: Floats, test: str = "conservative", seed: int = SEED, weights: Floats | None = None
) -> pd.DataFrame:
    """`diff`, `ci_low`, `ci_high` and `p` for each column of a queries × comparisons matrix.

    The interval is the 95% percentile bootstrap's. With `bootstrap` so is the two-sided p, as in
    the study; that is too liberal on few queries, so `conservative` takes the larger of it and a
    sign-flip test's. A column's result does not depend on the other columns, and leaves out the
    queries on which it is NaN.
    """
    used = (
        ~np.isnan(differences)
        if weights is None
        else ~np.isnan(differences) & (weights > 0)[:, None]
    )
    found = np.tile([np.nan, np.nan, np.nan, 1], (differences.shape[1], 1))
    # Drawing the resamples is the slow part, so columns on the same queries share one draw.
    alike: dict[bytes, list[int]] = {}
    for column, rows in enumerate(used.T):
        alike.setdefault(rows.tobytes(), []).append(column)
    for columns in alike.values():
        if (rows := used[:, columns[0]]).any():
            part = differences[rows][:, columns]
            if weights is None or np.ptp(weights[rows]) == 0:
                found[columns] = _unweighted(part, test, seed)
            else:
                found[columns] = _weighted(part, weights[rows] / weights[rows].sum(), seed)
    return pd.DataFrame(found, columns=["diff", "ci_low", "ci_high", "p"])


def _unweighted(differences: Floats, test: str, seed: int) -> Floats:
    means = bootstrap_means(differences, seed)
    low, high = np.percentile(means, [2.5, 97.5], axis=0)
    tail = np.minimum((means <= _NOISE).mean(axis=0), (means >= -_NOISE).mean(axis=0))
    p = np.clip(2 * tail, 1 / RESAMPLES, 1)
    if test != "bootstrap":
        p = np.maximum(p, _sign_flip_p(differences, seed))
    return np.column_stack([differences.mean(axis=0), low, high, p])


def _weighted(differences: Floats, shares: Floats, seed: int) -> Floats:
    """Resampling cannot see the luck of a query that carries much of the weight. So this takes
    Student's interval on the effective number of queries, and the larger of its p and the
    sign-flip test's."""
    from scipy.special import stdtr, stdtrit  # Scoring imports this package, and needs no SciPy.

    mean, size = shares @ differences, effective_queries(shares)
    error = np.sqrt(weighted_variance(differences, shares) / size).clip(_NOISE)
    freedom = max(size - 1, 1)
    reach = stdtrit(freedom, 1 - ALPHA / 2) * error
    flipped = _sign_flip_p(differences * shares[:, None] * len(shares), seed)
    p = np.maximum(2 * stdtr(freedom, -np.abs(mean) / error), flipped)
    return np.column_stack([mean, mean - reach, mean + reach, p])


def weighted_variance(values: Floats, shares: Floats) -> Floats:
    """Each column's variance for one effective query: the larger of that of all the queries and
    that of the heavy ones."""
    count = len(values)
    heavy = shares**2 @ (values - shares @ values) ** 2 / (shares @ shares)
    return np.asarray(np.maximum(heavy, values.var(axis=0)) * count / max(count - 1, 1))


def wins_and_losses(differences: Floats) -> dict[str, int]:
    """How many queries went each way."""
    wins, losses = int((differences > _NOISE).sum()), int((differences < -_NOISE).sum())
    return {
        "wins": wins,
        "ties": int((~np.isnan(differences)).sum()) - wins - losses,
        "losses": losses,
    }


def holm(p: ArrayLike) -> Floats:
    """Adjusted p-values of one family, in the order given."""
    raw = np.asarray(p, float)
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return adjusted.clip(max=1)


def bootstrap_means(values: Floats, seed: int = SEED) -> Floats:
    """Column means over resampled rows. All columns share the resamples, as one matrix product."""
    queries = len(values)
    generator = np.random.default_rng(seed)
    sums = []
    for size in _blocks(queries):
        drawn = generator.integers(queries, size=(size, queries))
        drawn += np.arange(size)[:, None] * queries
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        sums.append(counts.astype(float) @ values)
    return np.asarray(np.concatenate(sums) / queries)


def _sign_flip_p(differences: Floats, seed: int) -> Floats:
    queries = len(differences)
    totals = differences.sum(axis=0)
    observed = np.abs(totals) - _NOISE * queries

    def as_extreme(flips: NDArray[np.integer]) -> Floats:
        flipped = flips.astype(float) @ differences
        return np.asarray((np.abs(totals - 2 * flipped) >= observed).sum(axis=0))

    if 2**queries <= RESAMPLES:
        every_flip = (np.arange(2**queries)[:, None] >> np.arange(queries)) & 1
        return as_extreme(every_flip) / len(every_flip)
    generator = np.random.default_rng([seed, 1])
    octets = (generator.integers(256, size=(n, queries // 8 + 1)) for n in _blocks(queries))
    draws = (np.unpackbits(block.astype(np.uint8), axis=1, count=queries) for block in octets)
    # The observed signs count as a draw, which keeps a sampled test valid.
    return np.asarray((1 + sum(map(as_extreme, draws))) / (1 + RESAMPLES))


def _blocks(queries: int) -> Iterator[int]:
    size = max(16, _BLOCK_CELLS // queries)
    return (min(size, RESAMPLES - start) for start in range(0, RESAMPLES, size))
