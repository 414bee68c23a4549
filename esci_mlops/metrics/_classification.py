"""How well option probabilities recognise each label."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.pairs import rows_in
from esci_mlops.core.predictions import option_keys, reranked
from esci_mlops.core.study import ESCI_GAINS

_BINS = 15
_TIE_ORDER = [*ESCI_GAINS, "yes", "no"]
_RECALL_NAMES = {"yes": "exact", "no": "not_exact"}


def option_probabilities(predictions: pd.DataFrame) -> tuple[list[str], NDArray[np.float64]]:
    """The options and their columns, in the order that settles a tie between the most probable."""
    keys = option_keys(predictions)
    keys = [key for key in _TIE_ORDER if key in keys] + [k for k in keys if k not in _TIE_ORDER]
    return keys, predictions[[f"p_{key}" for key in keys]].to_numpy(float)


def classified(judged: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame | None:
    """Each judged pair's `truth`, `predicted` option and `confidence`, in the order of pair ids.

    None if there are no probabilities, or if the options are not the data's labels.
    """
    predictions = reranked(predictions)
    keys, probabilities = option_probabilities(predictions)
    if not keys:
        return None
    row = rows_in(judged, predictions)
    by_id = np.asarray(predictions["pair_id"].array.argsort())
    kept = by_id[row[by_id] >= 0]
    if keys == ["yes", "no"]:
        truth = np.where(judged["is_exact"], 0, 1)[row[kept]]
    else:
        codes, labels = pd.factorize(judged["label"])
        truth = pd.Index(keys).get_indexer(labels)[codes[row[kept]]]
    if not len(kept) or (truth < 0).any():
        return None
    options = pd.Index(keys)
    columns = {name: predictions[name].array[kept] for name in ("query_id", "score")}
    return pd.DataFrame(
        {
            **columns,
            "truth": pd.Categorical.from_codes(truth, options),
            "predicted": pd.Categorical.from_codes(probabilities.argmax(axis=1)[kept], options),
            "confidence": probabilities.max(axis=1)[kept],
        }
    )


def confusion_matrix(pairs: pd.DataFrame) -> pd.DataFrame:
    """Counts of `classified` pairs: a row for each true label, a column for each predicted one."""
    options = pairs["truth"].cat.categories
    truth, predicted = (pairs[name].cat.codes.to_numpy(int) for name in ("truth", "predicted"))
    counts = np.bincount(truth * len(options) + predicted, minlength=len(options) ** 2)
    return pd.DataFrame(counts.reshape(len(options), -1), options, options)


def label_metrics(pairs: pd.DataFrame) -> dict[str, float]:
    """Shares from 0 to 1. Macro-F1 is over the classes that were judged or predicted."""
    matrix = confusion_matrix(pairs)
    counts = matrix.to_numpy()
    right, judged = counts.diagonal(), counts.sum(axis=1)
    judged_or_predicted = judged + counts.sum(axis=0)
    seen = judged_or_predicted > 0
    recalls = {
        _recall_name(key): hits / size
        for key, hits, size in zip(matrix.index, right, judged, strict=True)
        if size
    }
    correct = (pairs["truth"] == pairs["predicted"]).to_numpy()
    return recalls | {
        "accuracy": correct.mean(),
        "macro_f1": (2 * right[seen] / judged_or_predicted[seen]).mean(),
        "ece": expected_calibration_error(pairs["confidence"].to_numpy(), correct),
    }


def expected_calibration_error(
    confidence: NDArray[np.float64], correct: NDArray[np.bool_]
) -> float:
    """Over 15 bins of equal mass. Pairs of equal confidence keep the order they come in."""
    gaps = (confidence - correct)[np.argsort(confidence, kind="stable")]
    return float(sum(abs(part.sum()) for part in np.array_split(gaps, _BINS)) / len(gaps))


def _recall_name(key: str) -> str:
    return "recall_" + _RECALL_NAMES.get(key, re.sub(r"[^\w.-]+", "_", key))
