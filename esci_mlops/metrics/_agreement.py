"""How far two sets of answers about the same pairs agree."""

import math

import numpy as np
import pandas as pd

from esci_mlops.core.pairs import rows_in
from esci_mlops.core.predictions import reranked
from esci_mlops.metrics._classification import option_probabilities


def label_changes(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, float]:
    """On the `pairs` that both hold: the share of labels `changed`, and the mean
    `total_variation` distance. Both are NaN unless the two have the same options."""
    first, second = _shared(first, second)
    (keys, ours), (other_keys, theirs) = map(option_probabilities, (first, second))
    changed = distance = math.nan
    if keys and keys == other_keys and len(ours):
        changed = (ours.argmax(axis=1) != theirs.argmax(axis=1)).mean()
        distance = np.abs(ours - theirs).sum(axis=1).mean() / 2
    return {"pairs": len(ours), "changed": changed, "total_variation": distance}


def design_agreement(four_way: pd.DataFrame, yes_no: pd.DataFrame) -> dict[str, float]:
    """Spearman's correlation of P(Exact) with P(yes), NaN if either never varies."""
    four_way, yes_no = _shared(four_way, yes_no)
    both = pd.DataFrame(np.column_stack([four_way["p_exact"], yes_no["p_yes"]]))
    return {"pairs": len(both), "spearman": both.corr("spearman").to_numpy()[0, 1]}


def _shared(first: pd.DataFrame, second: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    first, second = reranked(first), reranked(second)
    row = rows_in(first, second)
    return first.iloc[row[row >= 0]], second[row >= 0]
