"""What may be said of each system in a locale. Every table and figure goes by this."""

from functools import cached_property

import numpy as np

from esci_mlops.comparison import ALL, SKIPPING, Decision, Limits, MeasuredRun, Row, outcome_of
from esci_mlops.core.measures import Measure
from esci_mlops.metrics import weighted_mean
from esci_mlops.report._amounts import queries, share

ASSUMED_LOAD = 1_000_000


class Standings:
    """
    Attributes:
        apart: Runs on the judged pool beside runs on retrieved products. They were handed products
            that the others never saw, so their own scores are not shown.
        runs: The others, best first.
        anchor: The one of `runs` that gains are taken from.
        subsets: One for each treatment of unjudged results that matters here.
        load: The user's limits or, for want of a load, an assumed one.
    """

    def __init__(self, decision: Decision) -> None:
        self.decision = decision
        self.comparison = comparison = decision.comparison
        self.measure = comparison.gauge.measure
        retrieves = not all(run.record.ranks_the_pool for run in comparison.contenders)
        self.apart = [
            run
            for run in comparison.runs
            if retrieves and run.record.ranks_the_pool and run not in comparison.contenders
        ]
        alike = [run for run in comparison.runs if run not in self.apart]
        anchors = [decision.incumbent, *comparison.references, decision.baseline]
        self.anchor = next(run for run in anchors if run in alike and run is not None)
        self.runs = sorted(alike, key=lambda run: -np.nan_to_num(self.gain(run), nan=-1))
        self.subsets = [name for name in (ALL, SKIPPING) if name in comparison.views]
        given = decision.limits
        self.load = given if given.searches_per_month else Limits(searches_per_month=ASSUMED_LOAD)

    def score(self, run: MeasuredRun, subset: str = ALL, measure: Measure | None = None) -> float:
        view = self.comparison.views[subset]
        return weighted_mean(run.values(measure, view.way), view.weights)

    def gain(self, run: MeasuredRun, subset: str = ALL) -> float:
        """Over the anchor, on the queries and pairs that both ranked."""
        if self.comparison.unproven(run, self.anchor):
            return np.nan
        view = self.comparison.views[subset]
        differences = self.comparison.differences(run, self.anchor, way=view.way)
        return weighted_mean(differences, view.weights)

    def tests(
        self, run: MeasuredRun, reference: MeasuredRun, measure: Measure | None = None
    ) -> dict[str, Row]:
        """By subset. There are none if it is not in that reference's family."""
        key = (*run.run.key[:2], *reference.run.key[:2], str(measure or self.measure))
        return self._tests.get(key, {})

    def outcome(
        self, run: MeasuredRun, reference: MeasuredRun, measure: Measure | None = None
    ) -> str:
        """`better`, `worse`, `unclear` or `depends`."""
        if measure in (None, self.measure):
            return self.comparison.outcome(run, reference)
        tests = self.tests(run, reference, measure)
        return outcome_of([tests[name] for name in self.subsets if name in tests])

    def fewer_queries(self, *runs: MeasuredRun) -> str:
        """How much of the evidence these runs all have, in words. Empty if they have all of it."""
        counted = self.comparison.counted
        used = counted & ~np.isnan([run.values() for run in runs]).any(axis=0)
        if used.sum() == counted.sum():
            return ""
        traffic = self.comparison.gauge.traffic_share(used)
        text = f"on {used.sum():,} of {queries(counted.sum())}"
        return f"{text}, {share(traffic)} of the traffic" if traffic >= 0 else text

    def usd_per_month(self, run: MeasuredRun) -> float:
        return self.load.usd_per_month(run.record)

    @cached_property
    def _tests(self) -> dict[tuple[str, ...], dict[str, Row]]:
        names = ("system", "design", "reference", "reference_design", "measure")
        found: dict[tuple[str, ...], dict[str, Row]] = {}
        for test in self.comparison.tests:
            if not test["between_designs"]:
                found.setdefault(tuple(test[name] for name in names), {})[test["subset"]] = test
        return found
