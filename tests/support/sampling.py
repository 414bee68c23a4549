"""Rounds of judging on pairs whose labels are known, and revealed only when drawn.

The steps are the product's own, on arrays, so that thousands of rounds take seconds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from esci_mlops.core.measures import Measure
from esci_mlops.data._drawn_queries import by_priority
from esci_mlops.judging._chances import chances, drawn, sides, spreads
from esci_mlops.judging._returns import _shares_done
from esci_mlops.metrics import ALPHA, EstimatedGains, RankedPairs, levelled, paired_tests

SDCG = Measure("sdcg", 10)


@dataclass
class Shop:
    """The pairs that some system shows. `weights` has a column for each system."""

    query: np.ndarray
    gains: np.ndarray
    weights: np.ndarray
    clues: np.ndarray
    assisted: np.ndarray

    @classmethod
    def of(cls, judged, scores):
        rankings = [judged.assign(score=np.asarray(score)) for score in scores]
        pairs = RankedPairs(pd.Index(sorted(set(judged["query_id"]))), rankings, "id")
        weights = np.column_stack([pairs.weights(ranking, SDCG) for ranking in rankings])
        gains = pairs.table.merge(judged, how="left")["gain"].to_numpy()
        shown = weights.any(axis=1)
        parts = pairs.query, gains, weights, pairs.clues, np.full(len(gains), np.nan)
        return cls(*(part[shown] for part in parts))

    def by_query(self, values):
        return np.bincount(self.query, values)

    def values(self, gains):
        return np.column_stack([self.by_query(column * gains) for column in self.weights.T])

    def repeated(self, queries):
        """A log whose queries are copies of these."""
        sizes = np.bincount(self.query)
        starts, counts = (sizes.cumsum() - sizes)[queries], sizes[queries]
        rows = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
        rest = (part[rows] for part in (self.gains, self.weights, self.clues, self.assisted))
        return Shop(np.repeat(np.arange(len(queries)), counts), *rest)


class Outcome(NamedTuple):
    """`values` is queries × systems, ready for a test without weights."""

    values: np.ndarray
    estimate: EstimatedGains

    def lead(self, system=1, reference=0):
        differences = self.values[:, system] - self.values[:, reference]
        return differences.mean(), differences.std(ddof=1) / np.sqrt(len(differences))


def judged_in_rounds(shop, counts, generator, done=1.0, searches=None):
    """An outcome after each round. Raters get through the share `done` of each sheet."""
    weights, running = np.ma.MaskedArray(shop.weights), np.ones(shop.weights.shape[1], bool)
    sizes = spreads(weights, running) * (1 if searches is None else searches[shop.query])
    side, labelled = sides(weights, running), np.zeros(len(sizes), bool)
    overall, given, picked, outcomes = np.zeros(len(sizes)), [], [], []
    for count in counts:
        given.append(chances(sizes, overall, ~labelled, count))
        sheet = drawn(given[-1] * ~labelled, shop.query, side, count, generator)
        picked.append(sheet | (labelled & (generator.random(len(sizes)) < given[-1])))
        rows = generator.permutation(np.flatnonzero(sheet))
        labelled[rows[: round(done * len(rows))]] = True
        shares = _shares_done(np.column_stack(picked), labelled)
        overall = 1 - (1 - np.column_stack(given) * shares).prod(axis=1)
        labels = np.where(labelled, shop.gains, np.nan)
        none = np.zeros(len(sizes), bool)
        estimate = EstimatedGains(shop, labels, overall, none, overall, shop.assisted)
        values = levelled(shop.values(estimate.gains), searches, labelled.sum())
        outcomes.append(Outcome(values, estimate))
    return outcomes


class Trials(NamedTuple):
    """Of the second system's lead over the first, after the last round."""

    coverage: float
    false_verdicts: float
    bias: float
    width: float
    first_rounds_width: float


def trials(shop, queries, counts, repeats, done=1.0, zipf=False, assistant=None, seed=0):
    """Each repeat has queries of its own, drawn from the shop's or from a Zipf log of them.

    A verdict is false if the test finds that the lead is not the true one.
    """
    generator = np.random.default_rng([seed, queries, *counts])
    leads = np.diff(shop.values(shop.gains)[:, :2])[:, 0]
    errors = []
    for _ in range(repeats):
        log = generator.integers(len(leads), size=queries * (20 if zipf else 1))
        truth, searches = leads.mean(), None
        if zipf:
            searches = 1 / np.arange(1, len(log) + 1)
            truth = np.average(leads[log], weights=searches)
            rows, chance = by_priority(searches, generator.random(len(log)), queries)
            log, searches = log[rows], searches[rows] / chance
        own = shop.repeated(log)
        if assistant:
            own.assisted = assistant(own, generator)
        rounds = judged_in_rounds(own, counts, generator, done, searches)
        errors += [np.diff(one.values[:, :2])[:, 0] - truth for one in (rounds[0], rounds[-1])]
    tests = paired_tests(np.column_stack(errors[1::2]))
    errors = np.array(errors).reshape(repeats, 2, queries)
    first, last = (2 * 1.96 * errors.std(axis=2, ddof=1) / np.sqrt(queries)).mean(axis=0)
    covered = (tests["ci_low"] <= 0) & (tests["ci_high"] >= 0)
    return Trials(covered.mean(), (tests["p"] < ALPHA).mean(), tests["diff"].mean(), last, first)


def useless(shop, generator):
    return generator.random(len(shop.gains))


def favouring_the_second(shop, generator):
    """It calls relevant whatever that system ranks higher than the first does."""
    return (shop.weights[:, 1] > shop.weights[:, 0]) * 1.0
