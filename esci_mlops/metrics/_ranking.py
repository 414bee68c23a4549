"""Ranking quality, query by query. Gains are linear and the discount is log2."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.predictions import rows_in, score_columns

CUTOFF = 10

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


def per_query(judged: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """One row for each judged query of a locale.

    Ties fall to the pair id, ascending as text. A judged pair that was not retrieved still
    counts in the ideal ranking, and an unjudged result gains nothing. nDCG is NaN for a query
    with nothing to gain, and the reciprocal rank for a query without an Exact.
    """
    judged_query, query_ids = pd.factorize(judged["query_id"])
    count = len(query_ids)
    judged_gain = judged["gain"].to_numpy(float)
    judged_exact = judged["is_exact"].to_numpy(bool)
    has_exact = np.bincount(judged_query, judged_exact, count) > 0
    has_irrelevant = np.bincount(judged_query, judged["is_irrelevant"].to_numpy(bool), count) > 0

    best = np.lexsort((-judged_gain, judged_query))
    best_discount = _discount(_ranks(judged_query[best]))
    ideal = np.bincount(judged_query[best], judged_gain[best] * best_discount, count)
    ideal = np.where(ideal > 0, ideal, np.nan)

    row = rows_in(judged, predictions)
    query = judged_query[row]
    if (unjudged := row < 0).any():
        query[unjudged] = query_ids.get_indexer(pd.Index(predictions["query_id"][unjudged]))
    by_id = np.asarray(predictions["pair_id"].array.argsort())
    results = by_id[query[by_id] >= 0]
    query, row = query[results], row[results]
    gain, exact = np.where(row >= 0, judged_gain[row], 0), (row >= 0) & judged_exact[row]
    draws = [
        _measure(query, predictions[column].to_numpy(float)[results], gain, exact, count)
        for column in score_columns(predictions)
    ]
    dcg, tie_averaged_dcg, reciprocal_rank, tied = np.mean(draws, axis=0)

    first_rows = np.unique(judged_query, return_index=True)[1]
    return pd.DataFrame(
        {
            "query_id": query_ids,
            "query": judged["query"].iloc[first_rows].array,
            "pairs": np.bincount(judged_query, minlength=count),
            "hard": has_exact & has_irrelevant,
            "ndcg_at_10": dcg / ideal,
            "ndcg_at_10_tie_averaged": tie_averaged_dcg / ideal,
            "reciprocal_rank": np.where(has_exact, reciprocal_rank, np.nan),
            "results": np.bincount(query, minlength=count),
            "tied_results": tied,
            "unjudged_results": np.bincount(query[row < 0], minlength=count),
        }
    )


def ranking_metrics(queries: pd.DataFrame) -> dict[str, float]:
    """Means of the per-query values, NaN where no query has one, and what was left out."""
    return {
        "ndcg_at_10": queries["ndcg_at_10"].mean(),
        "ndcg_at_10_hard": queries.loc[queries["hard"], "ndcg_at_10"].mean(),
        "ndcg_at_10_tie_averaged": queries["ndcg_at_10_tie_averaged"].mean(),
        "mrr": queries["reciprocal_rank"].mean(),
        "tied_share": queries["tied_results"].sum() / max(queries["results"].sum(), 1),
        "unjudged_share": queries["unjudged_results"].sum() / max(queries["results"].sum(), 1),
        "queries": len(queries),
        "queries_hard": queries["hard"].sum(),
        "queries_without_gain": queries["ndcg_at_10"].isna().sum(),
        "queries_without_exact": queries["reciprocal_rank"].isna().sum(),
        "pairs": queries["pairs"].sum(),
    }


def _ranks(sorted_query: Integers) -> Integers:
    """Each row's position within its query, from 1."""
    sizes = np.bincount(sorted_query)
    starts: Integers = np.repeat(sizes.cumsum() - sizes, sizes)
    return np.arange(1, len(sorted_query) + 1) - starts


def _discount(ranks: Integers) -> Floats:
    return np.where(ranks <= CUTOFF, 1 / np.log2(ranks + 1), 0)


def _measure(
    query: Integers, score: Floats, gain: Floats, exact: NDArray[np.bool_], count: int
) -> Floats:
    """DCG, tie-averaged DCG, reciprocal rank and tied results, by query."""
    order = np.lexsort((-score, query))  # Stable, so ties stay in the order of their pair ids.
    query, score, gain, exact = query[order], score[order], gain[order], exact[order]
    ranks = _ranks(query)
    discount = _discount(ranks)

    tie = np.cumsum((ranks == 1) | (score != np.roll(score, 1))) - 1
    tie_size = np.bincount(tie)[tie]
    mean_gain_of_tie = np.bincount(tie, gain)[tie] / tie_size

    reciprocal_rank = np.zeros(count)
    np.maximum.at(reciprocal_rank, query[exact], 1 / ranks[exact])
    return np.array(
        [
            np.bincount(query, gain * discount, count),
            np.bincount(query, mean_gain_of_tie * discount, count),
            reciprocal_rank,
            np.bincount(query, tie_size > 1, count),
        ]
    )
