"""From teachers' answers to what a student learns, and how far a ranking agrees with them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import logit

from esci_mlops.core.designs import Design
from esci_mlops.core.pairs import QUERY_KEY

# Certainty counts as these odds, or a few answers would outweigh all the others.
_LEAST_PROBABILITY = 0.001


def on_an_open_scale(scores: pd.Series, design: Design) -> pd.Series:
    """Probabilities crowd together near 0 and 1, so they become log-odds, as a reranker's logits
    are. An expected gain counts as a share of the way from the worst answer to the best."""
    if values := [option.value for option in design.options]:
        scores = (scores - min(values)) / (np.ptp(values) or 1)
    elif not scores.between(0, 1).all():
        return scores
    # Squeezed rather than clipped, which would tie answers that differ.
    return pd.Series(logit(_LEAST_PROBABILITY + (1 - 2 * _LEAST_PROBABILITY) * scores))


def consensus(pairs: pd.DataFrame, scores: Sequence[pd.Series]) -> pd.Series:
    """The mean of several teachers' scores of these pairs, with an equal say for each. It is NaN
    where none answered, and has a mean of 0 in each query and a standard deviation of 1."""

    def standardised(values: pd.Series) -> pd.Series:
        centred = values - values.groupby([pairs[name] for name in QUERY_KEY]).transform("mean")
        spread = centred.std(ddof=0)
        return centred / spread if spread > 1e-9 else centred * 0

    return standardised(pd.concat(map(standardised, scores), axis=1).mean(axis=1))


def agreement(pairs: pd.DataFrame) -> pd.Series:
    """Spearman's correlation of `score` with `teacher` in each query where the teacher has a
    preference. A ranking that has none there gets 0."""
    pairs = pairs.dropna(subset=["score", "teacher"])
    queries = [pairs[name] for name in QUERY_KEY]
    ranks = pairs[["score", "teacher"]].groupby(queries).rank()
    ranks -= ranks.groupby(queries).transform("mean")
    sums = (ranks**2).assign(both=ranks["score"] * ranks["teacher"]).groupby(queries).sum()
    sums = sums[sums["teacher"] > 0]
    return (sums["both"] / (sums["score"] * sums["teacher"]) ** 0.5).fillna(0)
