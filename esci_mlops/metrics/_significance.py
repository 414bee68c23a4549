"""Paired tests over queries, and Holm's adjustment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from esci_mlops.core.study import SEED

ALPHA = 0.05
RESAMPLES = 10_000

_BLOCK_CELLS = 100_000  # Resamples are drawn in blocks that fit the processor's cache.
_NOISE = 1e-12  # Means this close are equal: only rounding tells them apart.

Floats = NDArray[np.float64]


def paired_tests(differences: Floats, test: str = "conservative", seed: int = SEED) -> pd.DataFrame:
    """`diff`, `ci_low`, `ci_high` and `p` for each column of a queries × comparisons matrix.

    The interval is the 95% percentile bootstrap's. With `bootstrap` so is the two-sided p, as in
    the study; that is too liberal on few queries, so `conservative` takes the larger of it and a
    sign-flip test's. A column's result does not depend on the other columns.
    """
    means = bootstrap_means(differences, seed)
    low, high = np.percentile(means, [2.5, 97.5], axis=0)
    tail = np.minimum((means <= _NOISE).mean(axis=0), (means >= -_NOISE).mean(axis=0))
    p = np.clip(2 * tail, 1 / RESAMPLES, 1)
    if test != "bootstrap":
        p = np.maximum(p, _sign_flip_p(differences, seed))
    return pd.DataFrame({"diff": differences.mean(axis=0), "ci_low": low, "ci_high": high, "p": p})


def wins_and_losses(differences: Floats) -> dict[str, int]:
    """How many queries went each way."""
    wins, losses = int((differences > _NOISE).sum()), int((differences < -_NOISE).sum())
    return {"wins": wins, "ties": len(differences) - wins - losses, "losses": losses}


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
