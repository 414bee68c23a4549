"""From per-query values to the figures of a run."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from esci_mlops.core.measures import Measure
from esci_mlops.metrics._orders import Floats


def weighted_mean(values: Floats, weights: Floats | None = None) -> float:
    """Over the values that are known. NaN if none has any weight."""
    known = ~np.isnan(values)
    weights = known if weights is None else weights * known
    return float(np.nan_to_num(values) @ weights / weights.sum()) if weights.any() else math.nan


def effective_queries(weights: Floats) -> float:
    """How many queries of equal weight would give a mean as steady (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def ranking_metrics(queries: pd.DataFrame, measures: Sequence[Measure]) -> dict[str, float]:
    """Each measure's mean over all queries, the hard ones and any `searches`; and the counts."""
    found: dict[str, float] = {}
    hard = queries["hard"].to_numpy(float)
    searches = queries["searches"].to_numpy(float) if "searches" in queries else None
    for name in (measure.column for measure in measures):
        values = queries[name].to_numpy(float)
        found |= {name: weighted_mean(values), f"{name}_hard": weighted_mean(values, hard)}
        if searches is not None:
            found[f"{name}_weighted"] = weighted_mean(values, searches)
    if searches is not None:
        found["effective_queries"] = effective_queries(
            searches[queries[measures[0].column].notna()]
        )
    results = max(queries["results"].sum(), 1)
    return found | {
        "tied_share": queries["tied_results"].sum() / results,
        "unjudged_share": queries["unjudged_results"].sum() / results,
        "queries": len(queries),
        "queries_hard": hard.sum(),
        "pairs": queries["pairs"].sum(),
    }
