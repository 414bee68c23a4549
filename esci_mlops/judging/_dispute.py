"""One locale's systems, and how much each pair's label could tell them apart."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.measures import Yardstick
from esci_mlops.core.pairs import among, looked_up, rows_in
from esci_mlops.core.runs import Run
from esci_mlops.judging._chances import Floats, Marks, sides, spreads
from esci_mlops.metrics import RankedPairs, additive, estimated_gains


class Dispute:
    """
    Args:
        runs: Two or more of one locale, which could be served in each other's place.
        running: Those that more labels could make the choice. The first two are the main rivals.
    """

    def __init__(
        self,
        collection: Collection,
        runs: Sequence[Run],
        running: Sequence[Run],
        yardstick: Yardstick,
    ) -> None:
        self.collection, self.runs, self.locale = collection, runs, runs[0].key.locale
        self.rivals = list(dict.fromkeys([*running, *runs]))[:2]
        self.measure = additive(yardstick.deciding)
        self.queries = collection.asked_of(runs)
        ties = yardstick.ties_on(collection.is_the_papers)
        rankings = [run.predictions for run in runs]
        self.pairs = RankedPairs(pd.Index(self.queries["query_id"]), rankings, ties)
        self.estimate = estimated_gains(self.pairs, collection, self.locale, self.measure)
        self._running = np.array([run in running for run in runs])

    @cached_property
    def table(self) -> pd.DataFrame:
        """`locale`, `query_id`, `query` and `product_id` of each of `pairs`."""
        texts = looked_up(self.queries["query"], self.pairs.query)
        table = self.pairs.table.assign(locale=self.locale, query=texts)
        return table[["locale", "query_id", "query", "product_id"]]

    @cached_property
    def shares(self) -> Floats:
        """Each query's part in the locale's mean."""
        searched = "searches" in self.queries and self.queries["searches"].any()
        weights = (
            self.queries["searches"].to_numpy(float) if searched else np.ones(len(self.queries))
        )
        return np.asarray(weights / weights.sum())

    @cached_property
    def weights(self) -> np.ma.MaskedArray:
        """Pairs × runs, masked on the queries that a run was not asked."""
        weights = [self.pairs.weights(run.predictions, self.measure) for run in self.runs]
        unasked = [~among(self.pairs.ids, run.queries)[self.pairs.query] for run in self.runs]
        values, mask = np.column_stack(weights), np.column_stack(unasked)
        return np.ma.MaskedArray(values, mask)  # type: ignore[no-untyped-call]

    def shown(self, by_all: bool = True) -> Marks:
        """Above the cutoff of some system, or of one in the running, on a query that counts."""
        weights = self.weights[:, self._running | by_all].filled(0)
        return np.asarray(weights.any(axis=1) & (self.shares[self.pairs.query] > 0))

    @cached_property
    def unjudged(self) -> Marks:
        """Those that could go on a sheet. An unratable one does not go on a second."""
        judgements = self.collection.judgements
        seen = pd.concat(t[self.table.columns] for t in (judgements.table, judgements.unratable))
        return rows_in(seen[seen["locale"] == self.locale], self.table) < 0

    @cached_property
    def sizes(self) -> Floats:
        """How far the systems disagree about each pair, by its query's share."""
        return np.asarray(spreads(self.weights, self._running) * self.shares[self.pairs.query])

    @cached_property
    def sides(self) -> Marks:
        return sides(self.weights, self._running)

    @cached_property
    def difference(self) -> Floats:
        """Each pair's weight in the first rival's lead over the second, on its own query."""
        one, other = (self.weights[:, self.runs.index(run)] for run in self.rivals)
        return np.asarray((one - other).filled(0))
