"""What to do in a locale, and how sure that is."""

import math
from functools import cached_property
from typing import Literal

import numpy as np

from esci_mlops.comparison._ceiling import Ceiling, ceiling_of
from esci_mlops.comparison._limits import Limits
from esci_mlops.comparison._locale import ALL, SKIPPING, LocaleComparison, Row
from esci_mlops.comparison._measured import MeasuredRun
from esci_mlops.comparison._reading import UNSETTLED, WITHIN, Reading, Shortfall
from esci_mlops.core.runs import PREVIOUS
from esci_mlops.metrics import effective_queries, weighted_mean

FEWEST_QUERIES = 10
Certainty = Literal["shown", "best-bet", "none"]
# Why the evidence gives no choice among the systems.
Obstacle = Literal["alone", "pool", "limits", "chance", "few queries", "unjudged", "sample"]


class Decision:
    """
    Attributes:
        ruled_out: The limits that each of some systems breaks. The incumbent breaks none.
        readings: One for each treatment of unjudged results that matters here.
    """

    def __init__(self, comparison: LocaleComparison, margin: float, limits: Limits) -> None:
        self.comparison, self.margin, self.limits = comparison, margin, limits
        self.incumbent = comparison.incumbent
        rivals = (r for r in comparison.contenders if r is not self.incumbent and not r.is_chance)
        self.ruled_out = {run: broken for run in rivals if (broken := limits.broken_by(run.record))}
        self.allowed = [run for run in comparison.contenders if run not in self.ruled_out]
        prices = {run: self.price(run) for run in comparison.contenders}
        views = [view for name, view in comparison.views.items() if name in (ALL, SKIPPING)]
        runs = self.allowed or comparison.contenders
        self.readings = [Reading(comparison, view, runs, prices, margin) for view in views]

    def price(self, run: MeasuredRun) -> float:
        """What `cheapest` goes by: a month, if the load is known, and else 1,000 searches."""
        return self.limits.usd_per_month(run.record) if self.limits.searches_per_month else run.cost

    @cached_property
    def obstacle(self) -> Obstacle | None:
        comparison = self.comparison
        real = [run for run in self.allowed if not run.is_chance]
        if self.ruled_out and real in ([], [self.incumbent]):
            return "limits"
        if real == [self.incumbent] and self.on_the_pool:
            return "pool"
        if len(comparison.contenders) < 2 or not real:
            return "alone"
        if self.unproven:
            return "sample"
        if any(run.is_chance and its.verdict == WITHIN for run, its in self.shortfalls.items()):
            return "chance"
        if self._ways_disagree():
            return "unjudged"
        if self.effective_queries < FEWEST_QUERIES:
            return "few queries"
        return None

    @property
    def unproven(self) -> str | None:
        """Why a sample of labels gives no verdict, if it does not."""
        return self.readings[0].unproven

    @property
    def can_judge_more(self) -> bool:
        """Some of what the systems have ranked is unjudged, so new labels need no new scoring."""
        known = len(self.comparison.gauge.queries)
        real = (run for run in self.allowed if not run.is_chance)
        return any(run.judged_share < 1 or len(run.run.queries) > known for run in real)

    @cached_property
    def choice(self) -> MeasuredRun | None:
        """What to serve. None if the action is to judge more, or if nothing fits the limits."""
        if self.obstacle is None:
            return self.readings[0].choice
        return self.incumbent if self.obstacle in ("limits", "pool", "alone") else None

    @property
    def certainty(self) -> Certainty:
        if self.choice is None:
            return "none"
        shown = self.obstacle is None and all(one.shown is self.choice for one in self.readings)
        return "shown" if shown else "best-bet"

    @property
    def baseline(self) -> MeasuredRun:
        return self.readings[0].baseline

    @property
    def gain(self) -> float:
        """The choice's over the baseline, under the less favourable reading. That of a best bet is
        shrunken."""
        if self.choice is None:
            return math.nan
        if self.certainty == "shown":
            return min(reading.gain(self.choice) for reading in self.readings)
        return min(reading.shrunken[self.choice] for reading in self.readings)

    @property
    def regression(self) -> Row | None:
        """A test in which the incumbent or the choice is significantly worse than it was."""
        comparison = self.comparison
        tests = (
            comparison.against(run, reference, subset)
            for run in filter(None, (self.incumbent, self.featured))
            for reference in comparison.references
            if reference.run.key.system == run.run.key.system + PREVIOUS
            for subset in (ALL, SKIPPING)
        )
        return next((t for t in tests if t and t["significant"] and t["diff"] < 0), None)

    @property
    def replaces_retrieval(self) -> bool:
        """The choice does not re-order the incumbent's results, but other ones."""
        choice, incumbent = self.choice, self.incumbent
        if (
            choice is None
            or incumbent is None
            or choice is incumbent
            or choice.record.ranks_the_pool
        ):
            return False
        return choice.record.first_stage != incumbent.run.key.system

    @cached_property
    def shortfalls(self) -> dict[MeasuredRun, Shortfall]:
        """Of the allowed systems. A verdict stands only if every reading gives it."""
        merged = {}
        for run in self.readings[0].shortfalls:
            its = [reading.shortfalls[run] for reading in self.readings]
            merged[run] = Shortfall(
                its[0].verdict if len({one.verdict for one in its}) == 1 else UNSETTLED,
                min(one.behind_at_least for one in its),
                max(one.behind_at_most for one in its),
                float(np.fmax.reduce([one.queries_needed for one in its])),
            )
        return merged

    @cached_property
    def leader(self) -> MeasuredRun:
        """The allowed system that scores highest, like for like."""
        reading = self.readings[0]
        real = [run for run in reading.shortfalls if not run.is_chance] or [self.baseline]
        return max(real, key=lambda run: np.nan_to_num(reading.gain(run), nan=-1))

    @property
    def featured(self) -> MeasuredRun:
        return self.choice or self.leader

    @property
    def in_the_running(self) -> list[MeasuredRun]:
        """The systems that more labels could make the choice, best first."""
        if self.obstacle == "unjudged":
            return [run for run in self.allowed if not run.is_chance]
        unsure = (run for run, its in self.shortfalls.items() if its.verdict in (UNSETTLED, WITHIN))
        return [run for run in unsure if not run.is_chance]

    @property
    def on_the_pool(self) -> list[MeasuredRun]:
        """Systems that cannot be chosen, since they ranked the judged pool and others did not."""
        others = (run for run in self.comparison.runs if run not in self.comparison.contenders)
        return [
            run
            for run in others
            if run.record.ranks_the_pool and not run.is_chance and not run.record.is_given
        ]

    @property
    def forgone(self) -> tuple[MeasuredRun, float] | None:
        """The best system that the limits rule out, and its lead over what is left, if it has
        one."""
        tests = self.comparison
        weights = tests.gauge.weights
        leads = {
            run: min(
                weighted_mean(
                    tests.differences(run, self.featured, way=tests.views[name].way), weights
                )
                for name in tests.views.keys() & {ALL, SKIPPING}
            )
            for run in self.ruled_out
        }
        best = max(leads.items(), key=lambda item: item[1], default=None)
        return best if best and best[1] > 0 else None

    @cached_property
    def effective_queries(self) -> float:
        weights, counted = self.comparison.gauge.weights, self.comparison.counted
        return float(counted.sum()) if weights is None else effective_queries(weights[counted])

    @cached_property
    def ceiling(self) -> Ceiling | None:
        return None if self.comparison.gauge.is_estimate else ceiling_of(self.comparison)

    def _ways_disagree(self) -> bool:
        choices = {reading.choice for reading in self.readings}
        if len(choices) > 1:
            return True
        baseline = self.baseline
        rivals = (run for run in self.allowed if run is not baseline and not run.is_chance)
        if choices == {baseline}:
            return any(self.comparison.outcome(run, baseline) == "depends" for run in rivals)
        return False
