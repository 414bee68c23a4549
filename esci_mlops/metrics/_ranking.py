"""Ranking quality, query by query. Gains are linear and the discount is log2."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.measures import Measure, Ties, Unjudged
from esci_mlops.core.pairs import rows_in
from esci_mlops.core.predictions import score_columns
from esci_mlops.metrics._orders import Floats, Order


class JudgedQueries:
    """One locale's judgements, ready to measure any number of rankings.

    A judged product that was not retrieved still counts in the ideal ranking. A measure is NaN
    for a query on which it is undefined: nDCG without any gain, and recall, MRR and MAP without
    a relevant product, which is an Exact one.

    Args:
        top_gain: That of the best label, by which SDCG is scaled.
    """

    def __init__(self, judged: pd.DataFrame, top_gain: float | None = None) -> None:
        self.pairs = judged
        self._query, self.ids = pd.factorize(judged["query_id"])
        self._gain = judged["gain"].to_numpy(float)
        self._exact = judged["is_exact"].to_numpy(bool)
        self._top_gain = top_gain or self._gain.max(initial=0)
        self._ideal = Order.by_score(self._query, self._gain, len(self.ids), average=False)
        self._relevant = _positive(self._by_query(self._exact))

    @cached_property
    def table(self) -> pd.DataFrame:
        """`query_id`, `query`, its judged `pairs`, and whether it is `hard`."""
        first_rows = np.unique(self._query, return_index=True)[1]
        irrelevant = self._by_query(self.pairs["is_irrelevant"].to_numpy(bool))
        return pd.DataFrame(
            {
                "query_id": self.ids,
                "query": self.pairs["query"].iloc[first_rows].array,
                "pairs": np.bincount(self._query, minlength=len(self.ids)),
                "hard": (self._relevant > 0) & (irrelevant > 0),
            }
        )

    def measure(
        self,
        predictions: pd.DataFrame,
        measures: Sequence[Measure],
        ties: Ties = "average",
        unjudged: Unjudged = "irrelevant",
    ) -> pd.DataFrame:
        """A row for each judged query: a column for each measure, its `results`, how many of them
        are tied or unjudged, and the same for those `shown` above the first measure's cutoff."""
        row = rows_in(self.pairs, predictions)
        query = self._query[row]
        if (stray := row < 0).any():
            query[stray] = self.ids.get_indexer(pd.Index(predictions["query_id"][stray]))
        placed = "place" in predictions
        results = np.asarray(predictions["place" if placed else "pair_id"].array.argsort())
        results = results[(row if unjudged == "skip" else query)[results] >= 0]
        query, row = query[results], row[results]
        gain, exact = np.where(row >= 0, self._gain[row], 0), (row >= 0) & self._exact[row]
        draws, unlisted = [], np.zeros(len(self.ids), int)
        # Places that no result has hold unlisted ones, which stay there under any re-ordering.
        places = None
        if placed and unjudged != "skip":
            own = predictions["place"].to_numpy(np.intp)[results]
            places = own[np.argsort(query, kind="stable")]
            np.maximum.at(unlisted, query, own)
            unlisted = np.maximum(unlisted - np.bincount(query, minlength=len(self.ids)), 0)
        for column in score_columns(predictions):
            scores = predictions[column].to_numpy(float)[results]
            order = Order.by_score(query, scores, len(self.ids), ties == "average" and not placed)
            order = order if places is None else order.at(places)
            values = [self._value(measure, order, gain, exact) for measure in measures]
            shown = (order.count(marked, measures[0].cutoff) for marked in (query >= 0, row < 0))
            draws.append([*values, order.tied, *shown])
        names = [
            *(measure.column for measure in measures),
            "tied_results",
            "shown",
            "unjudged_shown",
        ]
        columns = dict(zip(names, np.mean(draws, axis=0), strict=True)) | {
            "results": np.bincount(query, minlength=len(self.ids)) + unlisted,
            "unjudged_results": np.bincount(query[row < 0], minlength=len(self.ids)) + unlisted,
        }
        return pd.concat([self.table, pd.DataFrame(columns)], axis=1)

    def _value(
        self, measure: Measure, order: Order, gain: Floats, exact: NDArray[np.bool_]
    ) -> Floats:
        cutoff, relevant = measure.cutoff, self._relevant
        match measure.kind:
            case "ndcg":
                return order.dcg(gain, cutoff) / _positive(self._ideal.dcg(self._gain, cutoff))
            case "sdcg":
                page = (1 / np.log2(np.arange(cutoff or 0) + 2)).sum()
                return np.asarray(order.dcg(gain, cutoff) / (self._top_gain * page))
            case "p":
                return order.count(exact, cutoff) / (cutoff or 1)
            case "recall":
                return order.count(exact, cutoff) / relevant
            case "mrr":
                return np.where(relevant > 0, order.reciprocal_rank(exact, cutoff), np.nan)
        return order.precisions(exact, cutoff) / relevant

    def _by_query(self, values: NDArray[np.bool_]) -> Floats:
        return np.bincount(self._query, values, len(self.ids)).astype(float)


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
