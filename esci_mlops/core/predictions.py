"""The table of predictions: what every system produces, whoever made it.

Its columns are `pair_id`, `query_id`, `product_id`, `score` and one `p_<option>` for each option
of the design. A system that is averaged over seeds adds `score_2`, `score_3`, ... Where an order
exists beforehand, `place` holds it and settles ties. Results below a reranker's depth are marked
`behind`: they have no probabilities, and scores that keep them in their places.
"""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.designs import Design, Option
from esci_mlops.core.pairs import Positions

ID_COLUMNS = ["pair_id", "query_id", "product_id"]


def predictions_table(
    pairs: pd.DataFrame, values: NDArray[np.float64], design: Design, rounded: bool = False
) -> pd.DataFrame:
    """Predictions from one row of values a pair: option probabilities, or else scores.

    Args:
        rounded: The service rounds its probabilities, so equal scores are common, and
            floating-point noise must not split them.
    """
    if design.options:
        score = design.expected_value(values)
        columns = {"score": score.round(9) if rounded else score}
        columns |= {f"p_{key}": values[:, index] for index, key in enumerate(design.keys)}
    else:
        columns = {f"score_{n}" if n > 1 else "score": draw for n, draw in enumerate(values.T, 1)}
    return pairs.filter([*ID_COLUMNS, "place"]).reset_index(drop=True).assign(**columns)


def as_placed(results: pd.DataFrame) -> pd.DataFrame:
    """A first stage's results as its own predictions."""
    return results[[*ID_COLUMNS, "place"]].assign(score=-results["place"].astype(float))


def followed_by(predictions: pd.DataFrame, rest: pd.DataFrame) -> pd.DataFrame:
    """The re-ordered results, and behind them the rest in their places."""
    if rest.empty:
        return predictions
    columns = score_columns(predictions)
    lowest = min(predictions[columns].min().min(), 0)
    # Doubled, so that no size of score can round the difference away.
    below = 2 * lowest - rest["place"].to_numpy(float)
    tail = rest[[*ID_COLUMNS, "place"]].assign(**dict.fromkeys(columns, below), behind=True)
    whole = pd.concat([predictions.assign(behind=False), tail])
    return whole.sort_values(["query_id", "pair_id"], ignore_index=True)


def reranked(predictions: pd.DataFrame) -> pd.DataFrame:
    """The rows that the system itself scored."""
    return predictions[~predictions["behind"]] if "behind" in predictions else predictions


def with_gains(
    predictions: pd.DataFrame, gains: Mapping[str, float], rounded: bool = False
) -> pd.DataFrame:
    """Predictions whose options are labels, ranked by their expected gain under these gains."""
    options = tuple(Option(key, key, gains[key]) for key in option_keys(predictions))
    design, top = Design("by gain", "choice", options=options), reranked(predictions)
    probabilities = np.ascontiguousarray(top[[f"p_{key}" for key in design.keys]], float)
    return followed_by(
        predictions_table(top, probabilities, design, rounded), predictions.drop(top.index)
    )


def best_first(query: Positions, score: NDArray[np.float64]) -> Positions:
    """The rows by query and then by falling score. Ties keep their order, and NaN comes last.

    >>> best_first(np.array([1, 0, 0, 0, 0]), np.array([9, np.nan, 2, np.inf, 2])).tolist()
    [3, 2, 4, 1, 0]
    """
    # Complex numbers sort by one part and then the other, in a quarter of `lexsort`'s time.
    key = query.astype(complex)
    key.imag = np.fmin(-score, np.inf)
    return np.argsort(key, kind="stable")


def in_served_order(predictions: pd.DataFrame, first: float = math.inf) -> pd.DataFrame:
    """Each query's `first` results in order, with their `rank`. Ties stand by place or id."""
    rows = np.asarray(predictions["place" if "place" in predictions else "pair_id"].array.argsort())
    query = pd.factorize(predictions["query_id"], sort=True)[0]
    rows = rows[best_first(query[rows], predictions["score"].to_numpy(float)[rows])]
    rank = np.arange(len(rows)) - np.searchsorted(query[rows], query[rows]) + 1
    return predictions.take(rows[rank <= first]).assign(rank=rank[rank <= first])


def score_columns(predictions: pd.DataFrame) -> list[str]:
    return [name for name in predictions.columns if name.startswith("score")]


def option_keys(predictions: pd.DataFrame) -> list[str]:
    return [name.removeprefix("p_") for name in predictions.columns if name.startswith("p_")]
