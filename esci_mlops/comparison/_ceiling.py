"""How much any reranker could gain on a first stage's results."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from esci_mlops.comparison._locale import LocaleComparison
from esci_mlops.comparison._measured import MeasuredRun
from esci_mlops.core.measures import Measure
from esci_mlops.core.pairs import rows_in
from esci_mlops.core.predictions import ID_COLUMNS
from esci_mlops.metrics import weighted_mean


class Ceiling(NamedTuple):
    """All of these count an unjudged result as irrelevant.

    Attributes:
        recall: The share of the Exact products that stand within the depth.
        score: The first stage's own.
        best_reordering: That of a perfect order of its results to that depth.
        best_retrieval: That of a perfect order of every judged product.
    """

    first_stage: MeasuredRun
    depth: int
    recall: float
    score: float
    best_reordering: float
    best_retrieval: float

    @property
    def retrieval_is_the_problem(self) -> bool:
        """More is lost to products that are not retrieved than any re-ordering could win."""
        return self.best_retrieval - self.best_reordering > self.best_reordering - self.score


def ceiling_of(comparison: LocaleComparison) -> Ceiling | None:
    """Of the incumbent, at the greatest depth to which a system re-orders it."""
    stage, gauge = comparison.incumbent, comparison.gauge
    if stage is None:
        return None
    rerankers = (r.record for r in comparison.runs if r.record.first_stage == stage.run.key.system)
    depth = max((int(record.params["depth"]) for record in rerankers), default=0)
    if not depth or "place" not in stage.predictions:
        return None

    def mean(predictions: pd.DataFrame, measure: Measure = gauge.measure) -> float:
        table = gauge.per_query(
            replace(stage.run, predictions=predictions), "irrelevant", [measure]
        )
        return weighted_mean(table[measure.column].to_numpy(float), gauge.weights)

    results, judged = stage.predictions, gauge.judged.pairs
    worth = (judged["gain"] + judged["is_exact"]).to_numpy(float)
    gains = np.append(worth, 0)[rows_in(judged, results)]
    return Ceiling(
        stage,
        depth,
        mean(results, Measure("recall", depth)),
        mean(results),
        mean(results.assign(score=np.where(results["place"] <= depth, gains, -1))),
        mean(judged[ID_COLUMNS].assign(score=worth)),
    )
