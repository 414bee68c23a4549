"""Cascades: a cheap system ranks everything, and a costly one re-orders the top of each query."""

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from esci_mlops.core.records import Record


class CascadeSettings(Record):
    kind: str
    first: str
    second: str
    top_k: PositiveInt = 10


def top_of_each_query(pairs: pd.DataFrame, scores: pd.Series, top_k: int) -> pd.DataFrame:
    """The best-scored pairs. Ties fall to their places, or else by lot: a sheet's ids may run in
    order of relevance. On ESCI they fall to the id, as in the study."""
    order = np.arange(len(pairs))
    if "place" not in pairs and not pairs["pair_id"].str.startswith("esci-").all():
        order = pd.util.hash_array(pairs["pair_id"].to_numpy(object)).argsort()
    by_query = scores.set_axis(pairs.index).iloc[order].groupby(pairs["query_id"].iloc[order])
    return pairs[(by_query.rank(method="first", ascending=False) <= top_k).reindex(pairs.index)]


def merged_ranking(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The second stage's pairs in its order, above the rest in the first stage's order.

    Scores of different systems have no common scale, so these are ranks: positive for the
    re-ordered pairs and negative for the rest.
    """
    top = second.groupby("query_id")["score"].rank(method="dense").set_axis(second["pair_id"])
    rest = -first.groupby("query_id")["score"].rank(method="dense", ascending=False)
    return first.loc[:, :"score"].assign(score=first["pair_id"].map(top).fillna(rest))
