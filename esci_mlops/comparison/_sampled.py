"""Measuring runs on a sample of labels."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops.comparison._gauge import Floats, Gauge
from esci_mlops.core.collection import Collection
from esci_mlops.core.measures import Measure, Ties, Unjudged, Yardstick
from esci_mlops.core.pairs import among, rows_in
from esci_mlops.core.runs import Run
from esci_mlops.core.wording import counted
from esci_mlops.metrics import (
    ALPHA,
    EstimatedGains,
    RankedPairs,
    additive,
    estimated_gains,
    levelled,
)

# Below this, a few labels carry the estimate, and its interval cannot be trusted.
FEWEST_LABELS = 40
# Pairs that could not move a difference by more than this do not hold up a verdict.
NEGLIGIBLE = 0.001


class SampledGauge(Gauge):
    """Its queries are all that the runs were asked. Their values are estimates, which are right
    only on average, and only in the differences between the runs that a draw covers."""

    is_estimate = True

    def __init__(self, collection: Collection, yardstick: Yardstick, runs: Sequence[Run]) -> None:
        self._asked_for = yardstick.deciding
        measures = tuple(dict.fromkeys(map(additive, yardstick.measure)))
        yardstick = yardstick.model_copy(update={"measure": measures, "unjudged": None})
        super().__init__(collection, runs[0].key.locale, yardstick)
        self.ways = ("irrelevant",)
        self._runs = runs
        rankings = [run.predictions for run in runs]
        self._pairs = RankedPairs(pd.Index(self.queries["query_id"]), rankings, self.ties)
        self._unjudged = rows_in(self.judged.pairs, self._pairs.table) < 0
        self._estimates: dict[str, EstimatedGains] = {}

    @cached_property
    def queries(self) -> pd.DataFrame:
        """None is `hard`: that would take all of its labels."""
        asked = self.collection.asked_of(self._runs).drop(columns="locale")
        pairs = asked["query_id"].map(self.judged.pairs["query_id"].value_counts())
        return asked.assign(pairs=pairs.fillna(0).astype(int), hard=False)

    def per_query(
        self,
        run: Run,
        way: Unjudged | None = None,
        measures: Sequence[Measure] = (),
        ties: Ties | None = None,
    ) -> pd.DataFrame:
        pairs, ranking = self._pairs, run.predictions
        asked = among(pairs.ids, run.queries)
        values = {measure.column: np.full(len(asked), np.nan) for measure in self.measures}
        for measure in self.yardstick.measure:
            sums = pairs.by_query(pairs.weights(ranking, measure) * self._gains(measure))
            values[measure.column] = np.where(asked, sums, np.nan)
        page = Measure("p", self.measure.cutoff)
        shown, ranked = pairs.weights(ranking, page) * (page.cutoff or 0), pairs.ranked(ranking)
        return self.queries.filter(["query_id", "query", "pairs", "hard", "searches"]).assign(
            **values,
            tied_results=pairs.tied(ranking),
            shown=pairs.by_query(shown),
            unjudged_shown=pairs.by_query(shown * self._unjudged),
            results=pairs.by_query(ranked),
            unjudged_results=pairs.by_query(ranked * self._unjudged),
            asked=asked,
        )

    def for_testing(self, values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
        return levelled(values, weights, self._labels), None

    def unproven(self, run: Run, other: Run, measure: Measure | None = None) -> str | None:
        estimate, difference = self._estimate(measure), self._difference(run, other, measure)
        both = f"{run.key.system} and {other.key.system}"
        if fault := self.collection.sample.fault:
            return fault
        if estimate.uncovered(difference) > NEGLIGIBLE:
            count = int(((difference != 0) & (estimate.chance == 0)).sum())
            return (
                f"{both} differ on {counted(count, 'unjudged pair')} that no draw could have "
                "picked, as happens when a system, a query or a cutoff comes after the draw."
            )
        labels = estimate.effective_labels(difference)
        if labels < FEWEST_LABELS and np.abs(difference) @ (estimate.chance < 1) > NEGLIGIBLE:
            return (
                f"The labels drawn where {both} differ are worth {int(labels)}. A verdict needs "
                f"{FEWEST_LABELS} at the least."
            )
        return None

    def doubt(self, run: Run, other: Run, measure: Measure | None = None) -> tuple[float, float]:
        difference = self._difference(run, other, measure)
        shifts = [0, *(float(difference @ shift) for shift in self._estimate(measure).shifts)]
        return min(shifts), max(shifts)

    def qualified(
        self, test: dict[str, Any], run: Run, other: Run, measure: Measure
    ) -> dict[str, Any]:
        test = test | dict.fromkeys(("wins", "ties", "losses"))
        if self.unproven(run, other, measure):
            return test | dict.fromkeys(("diff", "ci_low", "ci_high", "p"), math.nan)
        down, up = self.doubt(run, other, measure)
        if down or up:
            error = (test["ci_high"] - test["ci_low"]) / (2 * NormalDist().inv_cdf(1 - ALPHA / 2))
            least = max(test["diff"] + down, -test["diff"] - up, 0)
            test["p"] = max(test["p"], 2 * NormalDist().cdf(-least / max(error, 1e-12)))
        return test | {"ci_low": test["ci_low"] + down, "ci_high": test["ci_high"] + up}

    @cached_property
    def basis(self) -> list[str]:
        estimate = self._estimate()
        sentences = [
            f"This is estimated from a sample of {counted(self._labels, 'label')}{self._instead}. "
            "Read the differences between systems: their own scores are partly guessed."
        ]
        if assistant := self.collection.sample.assistant:
            sentences.append(
                f"The guesses of {assistant.name} narrow the intervals. People's labels correct "
                "them, so they favour no system."
            )
        if skipped := int(estimate.skipped.sum()):
            sentences.append(
                f"Raters passed over {counted(skipped, 'pair')}. The intervals allow for all of "
                "those being irrelevant, or all being relevant."
            )
        if unused := int((~self._unjudged & np.isnan(estimate.labels)).sum()):
            sentences.append(
                f"Not counted: {counted(unused, 'label')} given since the draw, to pairs that it "
                "did not pick. They were not chosen at random."
            )
        return sentences

    @cached_property
    def lacking(self) -> float:
        """The share of what the runs show that a draw was made among, and no rater has answered."""
        pairs, collection = self._pairs, self.collection
        among, unratable = (
            rows_in(table[table["locale"] == self.locale], pairs.table) >= 0
            for table in (collection.sample.table, collection.judgements.unratable)
        )
        shown = np.any([pairs.weights(run.predictions, self.measure) for run in self._runs], axis=0)
        weights = shown * (1 if self.weights is None else self.weights[pairs.query])
        return float(weights @ (among & self._unjudged & ~unratable) / (weights.sum() or 1))

    @cached_property
    def _labels(self) -> int:
        """Those that count. Where a draw had nothing to pick, they are all the judged ones."""
        table = self.collection.sample.table
        taken = table["taken"].astype(bool) & (table["locale"] == self.locale)
        return int(taken.sum()) or len(self.judged.pairs)

    @property
    def _instead(self) -> str:
        if self._asked_for == self.measure:
            return ""
        return (
            f", in {self.measure.title}, since {self._asked_for.title} needs queries that are "
            "judged whole"
        )

    def _gains(self, measure: Measure) -> Floats:
        return self._estimate(measure).gains

    def _estimate(self, measure: Measure | None = None) -> EstimatedGains:
        measure = measure or self.measure
        if measure.kind not in self._estimates:
            made = estimated_gains(self._pairs, self.collection, self.locale, measure)
            self._estimates[measure.kind] = made
        return self._estimates[measure.kind]

    def _difference(self, run: Run, other: Run, measure: Measure | None) -> Floats:
        """Each pair's weight in one run's mean lead over the other."""
        pairs, measure = self._pairs, measure or self.measure
        shares = among(pairs.ids, run.queries) * among(pairs.ids, other.queries) * 1.0
        shares *= 1 if self.weights is None else self.weights
        ours, theirs = (pairs.weights(one.predictions, measure) for one in (run, other))
        return np.asarray((ours - theirs).round(12) * shares[pairs.query] / (shares.sum() or 1))
