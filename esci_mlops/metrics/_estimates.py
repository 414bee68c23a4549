"""Sums over ranked pairs, from the labels of a sample of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.collection import Collection
from esci_mlops.core.measures import Measure
from esci_mlops.core.pairs import rows_in
from esci_mlops.metrics._guesses import cross_fitted
from esci_mlops.metrics._orders import Floats
from esci_mlops.metrics._ranked_pairs import RankedPairs

Marks = NDArray[np.bool_]

# In labels. Without it, a test at 5% on 200 labels is wrong about 5.5% of the time.
_CAUTION = 10


@dataclass(frozen=True, eq=False)
class EstimatedGains:
    """Each pair counts as its guess, plus the error of that guess over its chance if it was
    labelled. On average that is its true gain, whatever the guess.

    Attributes:
        labels: Gains from 0 to 1. NaN for a pair whose label is missing or does not count.
        chance: That of having a label. It is 1 for a pair that was judged before any draw.
        skipped, reach: As in a `Sample`.
        assisted: The assistant's guess, NaN where it gave none.
    """

    pairs: RankedPairs
    labels: Floats
    chance: Floats
    skipped: Marks
    reach: Floats
    assisted: Floats

    @cached_property
    def guesses(self) -> Floats:
        clues, assisted = self.pairs.clues, self.assisted
        if (given := ~np.isnan(assisted)).any():
            guess = np.where(given, assisted, np.nanmean(assisted))
            sums = self.pairs.by_query(guess * given) / self.pairs.by_query(given * 1.0).clip(1)
            clues = np.column_stack([clues, guess, sums[self.pairs.query], given])
        return cross_fitted(clues, self.labels, self.pairs.query)

    @cached_property
    def gains(self) -> Floats:
        return self._corrected(self.labels, self.chance)

    @cached_property
    def shifts(self) -> list[Floats]:
        """How the gains would change if every skipped pair had the worst label, or the best."""
        filled = (np.where(self.skipped, gain, self.labels) for gain in (0, 1))
        return [self._corrected(labels, self.reach) - self.gains for labels in filled]

    def uncovered(self, difference: Floats) -> float:
        """The most by which pairs that had no chance could move a sum with these weights."""
        return float(np.abs(difference) @ (self.chance == 0))

    def effective_labels(self, difference: Floats) -> float:
        """How many labels, each drawn in proportion to its weight, would make the sum as steady.
        It is infinite if every pair that matters is judged."""
        size, chance = np.abs(difference[self.chance > 0]), self.chance[self.chance > 0]
        noise = size**2 @ (1 / chance - 1)
        return float(size.sum() ** 2 / noise) if noise > 1e-18 else np.inf

    def _corrected(self, labels: Floats, chance: Floats) -> Floats:
        error = np.nan_to_num(labels - self.guesses)
        return np.asarray(self.guesses + error / np.where(chance > 0, chance, 1))


def estimated_gains(
    pairs: RankedPairs, collection: Collection, locale: str, measure: Measure
) -> EstimatedGains:
    def columns(table: pd.DataFrame, names: list[str], absent: float) -> Floats:
        table = table[table["locale"] == locale]
        values = np.vstack([table[names].to_numpy(float), np.full(len(names), absent)])
        return values[rows_in(table, pairs.table)].T

    judgements, sample = collection.judgements, collection.sample
    gains, exact = columns(judgements.table, ["gain", "is_exact"], np.nan)
    chance, reach, taken, skipped = columns(
        sample.table, ["chance", "reach", "taken", "skipped"], 0
    )
    labels = exact if measure.kind == "p" else gains / judgements.top_gain
    # Of a pair that a draw could pick, only the label that the draw brought has a known chance.
    labels = np.where((chance > 0) & (taken == 0), np.nan, labels)
    sure = (chance == 0) & ~np.isnan(labels)
    assisted = np.full(len(labels), np.nan)
    if sample.assistant:
        assisted = columns(sample.assistant.guesses, ["guess"], np.nan)[0]
    reach = np.maximum(reach, sure)
    return EstimatedGains(pairs, labels, chance + sure, skipped > 0, reach, assisted)


def levelled(values: Floats, weights: Floats | None, labels: int) -> Floats:
    """Queries × columns, stretched about each column's weighted mean so that a test without
    weights has that mean and its standard error.

    The usual weighted test supposes that heavy queries vary as much as light ones. In a sample
    they get more labels, and vary far less.

    Args:
        labels: How many were drawn. They alone show the spread, so with few it is taken larger.
    """
    shares = np.where(np.isnan(values), 0, 1 if weights is None else weights[:, None])
    shares = shares / shares.sum(axis=0).clip(1e-300)
    means = (shares * np.nan_to_num(values)).sum(axis=0)
    stretch = shares * (shares > 0).sum(axis=0) * (1 + _CAUTION / max(labels, _CAUTION))
    return np.where(shares > 0, means + (values - means) * stretch, np.nan)
