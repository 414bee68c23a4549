"""What the evidence says to serve, under one treatment of unjudged results."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esci_mlops.comparison._locale import LocaleComparison, View
from esci_mlops.comparison._measured import MeasuredRun
from esci_mlops.metrics import ShortfallBounds, cheapest, shrunken_gains, weighted_mean

WITHIN, OUTSIDE, UNSETTLED = "within the margin", "outside the margin", "cannot tell"


class Shortfall(NamedTuple):
    """How far a system is behind the truly best one. `ShortfallBounds` explains the numbers."""

    verdict: str
    behind_at_least: float = 0
    behind_at_most: float = 1
    queries_needed: float = math.inf


class Reading:
    """
    Args:
        runs: Those that may be chosen, and random order beside them.
        prices: What each costs, NaN if that is unknown.

    Attributes:
        baseline: What stays unless something is better: the incumbent, or the cheapest system.
    """

    def __init__(
        self,
        comparison: LocaleComparison,
        view: View,
        runs: Sequence[MeasuredRun],
        prices: Mapping[MeasuredRun, float],
        margin: float,
    ) -> None:
        self._comparison, self._view, self._runs = comparison, view, runs
        self._prices, self._margin = prices, margin
        self._real = [run for run in runs if not run.is_chance]
        self.baseline = comparison.incumbent or self._cheapest(self._real or runs) or runs[0]
        self._gains = {
            run: comparison.differences(run, self.baseline, way=view.way) for run in runs
        }

    def gain(self, run: MeasuredRun) -> float:
        """Over the baseline, as measured."""
        return weighted_mean(self._gains[run], self._view.weights)

    @cached_property
    def unproven(self) -> str | None:
        """Why a sample of labels cannot decide. A system that it misses might be the best."""
        reasons = (self._comparison.unproven(run, self.baseline) for run in self._real)
        return next(filter(None, reasons), None)

    @cached_property
    def shrunken(self) -> dict[MeasuredRun, float]:
        """Each real system's gain over the baseline, with its luck taken out."""
        rivals = [run for run in self._real if run is not self.baseline]
        if not rivals:
            return {self.baseline: 0}
        differences = np.column_stack([self._gains[run] for run in rivals])
        differences, weights = self._comparison.gauge.for_testing(differences, self._view.weights)
        gains = shrunken_gains(differences, self._margin, weights)
        return dict(zip(rivals, gains.tolist(), strict=True)) | {self.baseline: 0}

    @cached_property
    def shortfalls(self) -> dict[MeasuredRun, Shortfall]:
        runs, comparison, margin = self._runs, self._comparison, self._margin
        gauge = comparison.gauge
        if len(runs) < 2 or comparison.query_count < 2 or gauge.model_labelled or self.unproven:
            return dict.fromkeys(runs, Shortfall(UNSETTLED))
        values = [run.values(way=self._view.way) for run in runs]
        weights = None if self._view.weights is None else self._view.weights[comparison.counted]
        table = np.column_stack(values)[comparison.counted]
        bounds = ShortfallBounds(*gauge.for_testing(table, weights))
        doubt = np.ptp([gauge.doubt(run.run, self.baseline.run) for run in runs])
        at_least, at_most = (bounds.at_least - doubt).clip(0), (bounds.at_most + doubt).clip(max=1)
        outside = (at_least > margin) | np.array(list(map(self._tested_as_behind, runs)))
        words = np.select([at_most <= margin, outside], [WITHIN, OUTSIDE], UNSETTLED)
        needed = np.where(words == UNSETTLED, bounds.queries_needed(margin), math.nan)
        shortfalls = map(Shortfall, words.tolist(), at_least, at_most, needed)
        return dict(zip(runs, shortfalls, strict=True))

    @cached_property
    def shown(self) -> MeasuredRun | None:
        """The cheapest system shown to be within the margin of the best. To replace the incumbent
        it must also be significantly better."""
        within = [run for run in self._real if self.shortfalls[run].verdict == WITHIN]
        incumbent = self._comparison.incumbent
        if incumbent is None:
            return self._cheapest(within)
        if incumbent in within:
            return incumbent
        tests = {run: self._comparison.against(run, incumbent, self._view.name) for run in within}
        return self._cheapest(
            [r for r, t in tests.items() if t and t["significant"] and t["diff"] > 0]
        )

    @cached_property
    def best_bet(self) -> MeasuredRun:
        """The cheapest within the margin of the best, by shrunken gains that pass the margin."""
        floor = max(self.shrunken.values()) - self._margin
        worth_it = [
            run for run, gain in self.shrunken.items() if gain > self._margin and gain >= floor
        ]
        return self._cheapest(worth_it) or self.baseline

    @property
    def choice(self) -> MeasuredRun:
        return self.shown or self.best_bet

    def _tested_as_behind(self, run: MeasuredRun) -> bool:
        """So that no system stays in the running beside a table that marks it as clearly worse."""
        against, view = self._comparison.against, self._view.name
        tests = [(against(run, one, view), -1) for one in self._runs]
        tests += [(against(one, run, view), 1) for one in self._runs]
        return any(t and t["significant"] and sign * t["diff"] > self._margin for t, sign in tests)

    def _cheapest(self, runs: Sequence[MeasuredRun]) -> MeasuredRun | None:
        costs = np.array([self._prices[run] for run in runs])
        at = cheapest(costs, np.array([run.score for run in runs]), np.ones(len(runs), bool))
        return None if at is None else runs[at]
