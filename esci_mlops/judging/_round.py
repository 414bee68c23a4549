"""Choosing the pairs of one sheet, and saying what their labels should buy."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from esci_mlops.judging._chances import Floats, Marks, chances, drawn
from esci_mlops.judging._dispute import Dispute
from esci_mlops.metrics import ALPHA, POWER

# The variance of a gain about its guess, until there are labels to tell. That of ESCI is 0.2.
_UNKNOWN_VARIANCE = 0.2
_LABELS_TO_TELL = 30
_MOST_UNCOVERED = 0.2
# On ESCI a system's lead varies this much more among queries than their pairs alone explain.
_QUERIES_DIFFER = 1.5
# What is planned for while nothing says how far apart the systems are.
USUAL_GAIN = 0.03
_REACH = NormalDist().inv_cdf(1 - ALPHA / 2)
_COUNTS = [step * 10**power for power in range(1, 7) for step in (10, 15, 20, 30, 40, 50, 70)]


class Forecast(NamedTuple):
    """Of the lead of one locale's first rival over its second.

    Attributes:
        precision: Half the width of its 95% interval, once the sheet is back.
        best_precision: The same with every pair judged. Only more queries would narrow that.
        gain: As the labels so far have it, but no less than the margin. NaN without enough.
        pairs_to_settle: For an 80% chance of showing that gain, or else `USUAL_GAIN`. None if no
            number would do on these queries.
    """

    locale: str
    system: str
    reference: str
    measure: str
    precision: float
    best_precision: float
    gain: float
    pairs_to_settle: int | None


class Round:
    """A sheet of at most `count` pairs, across all locales."""

    def __init__(self, disputes: Sequence[Dispute], count: int) -> None:
        self._disputes, self._count = disputes, count
        self._unjudged = np.concatenate([one.unjudged for one in disputes])
        self._earlier = np.concatenate([one.estimate.chance for one in disputes])
        self._sizes = np.concatenate([one.sizes for one in disputes])

    @cached_property
    def whole(self) -> Marks | None:
        """What every system shows, or else those in the running, if its unjudged part fits."""
        for by_all in (True, False):
            shown = np.concatenate([one.shown(by_all) for one in self._disputes])
            open_pairs = (shown & self._unjudged).sum()
            # Leaving the others out would leave an earlier sample's tests of them without cover.
            sampled = ((self._earlier > 0) & (self._earlier < 1)).any()
            if open_pairs <= self._count and (by_all or (open_pairs and not sampled)):
                return shown
        return None

    @cached_property
    def _frame(self) -> Marks:
        shown = np.concatenate([one.shown() for one in self._disputes])
        return np.asarray((shown if self.whole is None else self.whole) & (self._earlier < 1))

    @property
    def open_pairs(self) -> int:
        """How many unjudged pairs it chooses among."""
        return int((self._frame & self._unjudged).sum())

    @cached_property
    def chance(self) -> Floats:
        return self._chance_for(self._count) if self.whole is None else self._frame.astype(float)

    def draw(self, generator: np.random.Generator) -> pd.DataFrame:
        """The table of a `Draw`."""
        disputes, chance, unjudged = self._disputes, self.chance, self._unjudged
        firsts = np.cumsum([0, *(len(one.queries) for one in disputes)])
        query = np.concatenate([one.pairs.query + firsts[n] for n, one in enumerate(disputes)])
        sides = np.concatenate([one.sides for one in disputes])
        on_sheet = drawn(chance * unjudged, query, sides, self._count, generator)
        # Pairs that earlier rounds judged take their chance too, so that rounds are independent.
        again = ~unjudged & (generator.random(len(chance)) < chance)
        row = np.zeros(len(chance), int)
        row[on_sheet] = generator.permutation(on_sheet.sum()) + 1
        table = pd.concat([one.table for one in disputes], ignore_index=True)
        table = table.assign(chance=chance, drawn=on_sheet | again, row=row)
        return table[self._frame].reset_index(drop=True)

    def forecasts(self, margin: float) -> list[Forecast]:
        counts = [count for count in _COUNTS if count < self.open_pairs] + [self.open_pairs]
        errors = np.array([self._errors(self._chance_for(count)) for count in counts])
        found = []
        for one, now, its in zip(self._disputes, self._errors(self.chance), errors.T, strict=True):
            gain = _gain_so_far(one, margin)
            needed = (_REACH + NormalDist().inv_cdf(POWER)) * its
            enough = np.flatnonzero(needed <= (USUAL_GAIN if math.isnan(gain) else gain))
            system, reference = (run.key.system for run in one.rivals)
            about = one.locale, system, reference, one.measure.title
            settling = counts[enough[0]] if len(enough) else None
            found.append(Forecast(*about, _REACH * now, _REACH * its[-1], gain, settling))
        return found

    def _chance_for(self, count: int) -> Floats:
        chance, frame = np.zeros(len(self._frame)), self._frame
        chance[frame] = chances(
            self._sizes[frame], self._earlier[frame], self._unjudged[frame], count
        )
        return chance

    def _errors(self, chance: Floats) -> list[float]:
        overall = 1 - (1 - self._earlier) * (1 - chance)
        ends = np.cumsum([len(one.table) for one in self._disputes])
        return list(map(_standard_error, self._disputes, np.split(overall, ends[:-1])))


def _gain_so_far(dispute: Dispute, margin: float) -> float:
    """NaN unless labels stand for nearly all that the rivals differ on. Guesses from the labels of
    one system's results say little of another's."""
    estimate, weights = dispute.estimate, dispute.difference * dispute.shares[dispute.pairs.query]
    covered = estimate.uncovered(weights) <= _MOST_UNCOVERED * np.abs(weights).sum()
    if not covered or estimate.effective_labels(weights) < _LABELS_TO_TELL:
        return math.nan
    return max(abs(float(weights @ estimate.gains)), margin)


def _standard_error(dispute: Dispute, chance: Floats) -> float:
    """From the luck of the queries, and that of the labels that are drawn."""
    estimate, pairs, shares = dispute.estimate, dispute.pairs, dispute.shares
    errors = (estimate.labels - estimate.guesses)[~np.isnan(estimate.labels)]
    variance = np.mean(errors**2) if len(errors) >= _LABELS_TO_TELL else _UNKNOWN_VARIANCE

    def among_queries(gains: Floats) -> float:
        leads = pairs.by_query(dispute.difference * gains)
        return float(shares**2 @ (leads - shares @ leads) ** 2)

    def of_pairs(times: Floats | float) -> float:
        return float(shares**2 @ pairs.by_query(dispute.difference**2 * times) * variance)

    def of_labels(chance: Floats) -> float:
        return of_pairs(1 / np.where(chance > 0, chance, 1) - 1)

    expected = _QUERIES_DIFFER * (among_queries(estimate.guesses) + of_pairs(1))
    seen = among_queries(estimate.gains) - of_labels(estimate.chance)
    return math.sqrt(max(expected, seen) + of_labels(chance))
