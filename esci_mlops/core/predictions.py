"""The table of predictions: what every system produces, whoever made it.

Its columns are `pair_id`, `query_id`, `product_id`, `label`, `score` and one `p_<option>` for
each option of the design. A system that is averaged over seeds adds `score_2`, `score_3`, ...
A judged pair without a row was not retrieved; a row without a label was not judged.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.designs import Design, Option

ID_COLUMNS = ["pair_id", "query_id", "product_id", "label"]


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
    return pairs[ID_COLUMNS].reset_index(drop=True).assign(**columns)


def with_gains(
    predictions: pd.DataFrame, gains: Mapping[str, float], rounded: bool = False
) -> pd.DataFrame:
    """Predictions whose options are labels, ranked by their expected gain under these gains."""
    options = tuple(Option(key, key, gains[key]) for key in option_keys(predictions))
    design = Design("by gain", "choice", options=options)
    probabilities = predictions[[f"p_{key}" for key in design.keys]].to_numpy(float)
    return predictions_table(predictions, np.ascontiguousarray(probabilities), design, rounded)


def rows_in(table: pd.DataFrame, predictions: pd.DataFrame) -> NDArray[np.intp]:
    """Where each prediction's pair stands in another table of pairs, or -1."""
    pair_ids, wanted = pd.Index(table["pair_id"]), pd.Index(predictions["pair_id"])
    return np.arange(len(table)) if pair_ids.equals(wanted) else pair_ids.get_indexer(wanted)


def score_columns(predictions: pd.DataFrame) -> list[str]:
    return [name for name in predictions.columns if name.startswith("score")]


def option_keys(predictions: pd.DataFrame) -> list[str]:
    return [name.removeprefix("p_") for name in predictions.columns if name.startswith("p_")]
