"""Guesses at gains. They only steady an estimate: however wrong they are, it stays unbiased."""

import numpy as np

from esci_mlops.metrics._orders import Floats, Integers

_FOLDS = 10
_RIDGE = 10.0  # In labels: with fewer than so many, a guess stays near the mean.
_MID_SCALE = 0.5


def cross_fitted(clues: Floats, gains: Floats, query: Integers) -> Floats:
    """Each pair's gain by a ridge regression on the labels of other queries. A guess that had
    seen its own label would hide its error.

    Args:
        clues: Pairs × whatever is known of all of them.
        gains: From 0 to 1. NaN where there is none to learn from.
    """
    scaled = (clues - clues.mean(axis=0)) / clues.std(axis=0).clip(1e-9)
    inputs = np.column_stack([np.ones(len(gains)), scaled])
    penalty = np.diag([1, *[_RIDGE] * clues.shape[1]])
    known, fold = np.flatnonzero(~np.isnan(gains)), query % _FOLDS
    slopes = np.empty((_FOLDS, inputs.shape[1]))
    for number in range(_FOLDS):
        rows = known[fold[known] != number]
        seen = inputs[rows]
        slopes[number] = np.linalg.solve(
            seen.T @ seen + penalty, seen.T @ (gains[rows] - _MID_SCALE)
        )
    return np.asarray(_MID_SCALE + np.einsum("ij,ij->i", inputs, slopes[fold])).clip(0, 1)
