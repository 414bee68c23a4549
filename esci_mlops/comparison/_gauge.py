"""What one locale's runs are measured against: its judgements, its traffic and a yardstick."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.collection import Collection
from esci_mlops.core.measures import MRR, NDCG_AT_10, Measure, Ties, Unjudged, Yardstick
from esci_mlops.core.pairs import rows_in
from esci_mlops.core.runs import Run
from esci_mlops.metrics import JudgedQueries

Floats = NDArray[np.float64]


class Gauge:
    """Every array of per-query values has a row for each of `queries`.

    Attributes:
        measures: The user's, and then those that every run shows.
        ways: How unjudged results are treated. The first gives the figures; a second checks them.
        is_estimate: The values come from a sample of labels, or from a model's.
    """

    is_estimate = False
    model_labelled = False

    def __init__(self, collection: Collection, locale: str, yardstick: Yardstick) -> None:
        judgements = collection.judgements
        self.collection = collection
        self.locale = locale
        self.yardstick = yardstick
        self.measure = yardstick.deciding
        self.measures = list(dict.fromkeys([*yardstick.measure, NDCG_AT_10, MRR]))
        self.ties = yardstick.ties_on(collection.is_the_papers)
        self.judged = JudgedQueries(judgements.of(locale), judgements.top_gain)
        self.ways: tuple[Unjudged, ...] = (yardstick.unjudged or "irrelevant",)
        if not (yardstick.unjudged or judgements.only_positives):
            self.ways += ("skip",)

    @classmethod
    def of_each_locale(cls, collection: Collection, yardstick: Yardstick) -> dict[str, "Gauge"]:
        return {one: cls(collection, one, yardstick) for one in collection.data_sha256}

    @cached_property
    def queries(self) -> pd.DataFrame:
        """The judged ones: `query_id`, `query`, `pairs`, `hard`, slices and any `searches`."""
        known = self.collection.queries
        known = known[known["locale"] == self.locale]
        about = known.iloc[rows_in(known, self.judged.table, ["query_id"])].reset_index(drop=True)
        return self.judged.table.join(about.drop(columns=["locale", "query_id", "query"]))

    @cached_property
    def weights(self) -> Floats | None:
        """None unless some of the locale's queries have traffic."""
        searched = "searches" in self.queries and self.queries["searches"].any()
        return self.queries["searches"].to_numpy(float) if searched else None

    def traffic_share(self, rows: NDArray[np.bool_]) -> float:
        """How much of the locale's traffic these queries are. NaN without traffic."""
        if self.weights is None or self.collection.traffic is None:
            return math.nan
        # The searches that drawn queries stand for are an estimate, which may pass the whole.
        whole = max(self.collection.traffic.total(self.locale), self.weights.sum())
        return float(self.weights[rows].sum() / whole)

    def per_query(
        self,
        run: Run,
        way: Unjudged | None = None,
        measures: Sequence[Measure] = (),
        ties: Ties | None = None,
    ) -> pd.DataFrame:
        """The run's measures, which are NaN on the queries that it was not `asked`."""
        measures = measures or self.measures
        predictions = run.predictions if len(self.judged.ids) else run.predictions.iloc[:0]
        table = self.judged.measure(predictions, measures, ties or self.ties, way or self.ways[0])
        asked = run.queries.get_indexer(self.judged.ids) >= 0
        if not asked.all():
            table.loc[~asked, [measure.column for measure in measures]] = np.nan
        searches = {"searches": self.queries["searches"]} if "searches" in self.queries else {}
        return table.assign(asked=asked, **searches)

    @cached_property
    def basis(self) -> list[str]:
        """What a reader must know of the labels behind its values."""
        return []

    def for_testing(self, values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
        """Queries × columns, and their weights, as the tests and bounds are to take them."""
        return values, weights

    def unproven(self, run: Run, other: Run, measure: Measure | None = None) -> str | None:
        """Why the labels give no verdict on two runs, if they do not."""
        return None

    def doubt(self, run: Run, other: Run, measure: Measure | None = None) -> tuple[float, float]:
        """How far down and up the pairs that raters skipped could move one run's lead."""
        return 0, 0

    def qualified(
        self, test: dict[str, Any], run: Run, other: Run, measure: Measure
    ) -> dict[str, Any]:
        """A test of two runs, cut back to what the labels bear out."""
        return test
