"""Sums over ranked results. Where scores tie, each is its mean over all the tied orders."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from esci_mlops.core.predictions import best_first

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


@dataclass(frozen=True)
class Order:
    """Results from first to last, query after query. Each sum is an array by query.

    Attributes:
        rows: Where each result stood before sorting.
        group: The results of one group come in any order. Groups are numbered from 0.
        size: How many results each one's group has.
        tied: How many of a query's results have the score of another.
    """

    rows: Integers
    query: Integers
    rank: Integers
    group: Integers
    size: Integers
    tied: Floats

    @classmethod
    def by_score(cls, query: Integers, score: Floats, queries: int, average: bool) -> Self:
        """Without `average`, tied results keep the order that they come in."""
        rows = best_first(query, score)
        query, score = query[rows], score[rows]
        rank = _running(np.ones(len(rows), np.intp), query)
        tie = np.cumsum((rank == 1) | (score != np.roll(score, 1))) - 1
        size = np.bincount(tie)[tie]
        tied = np.bincount(query, size > 1, queries).astype(float)
        if not average:
            tie, size = np.arange(len(rows)), np.ones_like(size)
        return cls(rows, query, rank, tie, size, tied)

    def at(self, places: Integers) -> Self:
        """A query's results in these places, between which stand results that nobody listed."""
        return replace(self, rank=np.maximum(self.rank, places))

    def count(self, marked: NDArray[Any], cutoff: int | None) -> Floats:
        return self._total(self._of_group(marked) / self.size, cutoff)

    def dcg(self, gain: Floats, cutoff: int | None) -> Floats:
        return self._total(self._of_group(gain) / self.size / np.log2(self.rank + 1), cutoff)

    def reciprocal_rank(self, relevant: NDArray[np.bool_], cutoff: int | None) -> Floats:
        hits, earlier, step = self._hits(relevant)
        # The chance of a hit at each step of the first group that has one, given none before it.
        chance = np.where(earlier == 0, np.minimum(hits / (self.size - step), 1), 0)
        miss = np.log1p(-np.where(chance < 1, chance, 0))
        reached = np.exp(_running(miss, self.group) - miss) * (step <= self.size - hits)
        return self._total(reached * chance / self.rank, cutoff)

    def precisions(self, relevant: NDArray[np.bool_], cutoff: int | None) -> Floats:
        """The sum of the precision at each relevant result (McSherry and Najork, 2008)."""
        hits, earlier, step = self._hits(relevant)
        above = earlier + step * (hits - 1) / np.maximum(self.size - 1, 1)
        return self._total(hits / self.size * (above + 1) / self.rank, cutoff)

    def _of_group(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.group, values[self.rows]).astype(float)[self.group]

    def _hits(self, relevant: NDArray[np.bool_]) -> tuple[Floats, Integers, Integers]:
        """The relevant results in each one's group and above it, and its step into the group."""
        marked = relevant[self.rows].astype(np.intp)
        earlier = _running(marked, self.query) - _running(marked, self.group)
        return self._of_group(relevant), earlier, _running(np.ones_like(marked), self.group) - 1

    def _total(self, values: Floats, cutoff: int | None) -> Floats:
        counted = values if cutoff is None else values * (self.rank <= cutoff)
        return np.bincount(self.query, counted, len(self.tied)).astype(float)


def _running(values: NDArray[Any], sorted_part: Integers) -> NDArray[Any]:
    """Cumulative sums that start again with each part."""
    sums, sizes = np.append(0, values.cumsum()), np.bincount(sorted_part)
    return np.asarray(sums[1:] - np.repeat(sums[sizes.cumsum() - sizes], sizes))
