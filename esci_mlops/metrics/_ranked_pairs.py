"""Measures that are sums over pairs, as a weight for each pair."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from esci_mlops.core.measures import Measure, Ties
from esci_mlops.core.pairs import among, rows_in
from esci_mlops.core.predictions import score_columns
from esci_mlops.metrics._orders import Floats, Integers, Order

_KEY = ["query_id", "product_id"]


def additive(measure: Measure) -> Measure:
    """The nearest measure that needs no query judged whole.

    >>> [str(additive(Measure.parse(name))) for name in ("ndcg@5", "p@3", "mrr")]
    ['sdcg@5', 'p@3', 'sdcg@10']
    """
    return measure if measure.kind == "p" else Measure("sdcg", measure.cutoff or 10)


class RankedPairs:
    """Every pair that some of one locale's rankings hold.

    Attributes:
        table: `query_id` and `product_id`. Every array of values by pair is in its order.
        query: Where each pair's query stands in `ids`.
    """

    def __init__(self, ids: pd.Index, rankings: Sequence[pd.DataFrame], ties: Ties) -> None:
        self.ids, self._rankings, self._ties = ids, rankings, ties
        table = pd.concat(ranking[_KEY] for ranking in rankings).drop_duplicates()
        self.table = table[among(table["query_id"], ids)].sort_values(_KEY, ignore_index=True)
        self.query: Integers = ids.get_indexer(pd.Index(self.table["query_id"]))
        # Each entry holds its table too, so that no other can come to have the same id.
        self._orders: dict[int, tuple[pd.DataFrame, Integers, Floats, Order]] = {}

    def weights(self, ranking: pd.DataFrame, measure: Measure) -> Floats:
        """What each pair adds to its query's value if it has the best label."""
        pairs, _, order = self._order(ranking)
        ranks = np.arange(1, (measure.cutoff or 0) + 1)
        page = np.ones(len(ranks)) if measure.kind == "p" else 1 / np.log2(ranks + 1)
        own = np.append(page / page.sum(), 0)[np.minimum(order.rank - 1, len(page))]
        shared = np.bincount(order.group, own) / np.bincount(order.group).clip(1)
        return np.bincount(pairs, shared[order.group], len(self.table)).astype(float)

    def ranked(self, ranking: pd.DataFrame) -> Floats:
        """1 for each pair that it holds."""
        return np.bincount(self._order(ranking)[0], minlength=len(self.table)).astype(float)

    def tied(self, ranking: pd.DataFrame) -> Floats:
        """By query, how many results have the score of another."""
        return self._order(ranking)[2].tied

    def by_query(self, values: Floats) -> Floats:
        return np.bincount(self.query, values, len(self.ids)).astype(float)

    @cached_property
    def clues(self) -> Floats:
        """What the rankings say of each pair: its rank in each, and its score among all others."""
        columns = []
        for ranking in self._rankings:
            pairs, scores, order = self._order(ranking)
            rank, level = np.zeros((2, len(self.table)))
            rank[pairs] = 1 / np.log2(order.rank + 1)
            level[pairs] = pd.Series(scores).rank(pct=True)
            columns += [rank, level]
        return np.column_stack(columns)

    def _order(self, ranking: pd.DataFrame) -> tuple[Integers, Floats, Order]:
        """Its pairs and their scores, from first to last."""
        if id(ranking) not in self._orders:
            placed, pairs = "place" in ranking, rows_in(self.table, ranking)
            rows = np.asarray(ranking["place" if placed else "pair_id"].array.argsort())
            rows = rows[pairs[rows] >= 0]
            scores = ranking[score_columns(ranking)[0]].to_numpy(float)[rows]
            average = self._ties == "average" and not placed
            order = Order.by_score(self.query[pairs[rows]], scores, len(self.ids), average)
            if placed:
                by_query = rows[np.argsort(self.query[pairs[rows]], kind="stable")]
                order = order.at(ranking["place"].to_numpy(np.intp)[by_query])
            self._orders[id(ranking)] = ranking, pairs[rows][order.rows], scores[order.rows], order
        return self._orders[id(ranking)][1:]
