"""How good a model's answers on the validation queries are."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from esci_mlops.metrics import JudgedQueries
from esci_mlops.training.learner import Examples, Learner
from esci_mlops.training.losses import Floats
from esci_mlops.training.recipe import Recipe
from esci_mlops.training.teaching import agreement

# A model has collapsed if it moves less probability than this from one pair to another.
_LEAST_SPREAD = 0.005


class Objective(NamedTuple):
    """What is maximised, as the name of a metric and in words."""

    column: str
    title: str


AGREEMENT = Objective("teacher_agreement", "agreement with the teacher (model-labelled)")


def objective_on(validation: pd.DataFrame, recipe: Recipe) -> Objective:
    """People's labels decide, if there are any."""
    measure = recipe.measure[0]
    return Objective(measure.column, measure.title) if validation["measured"].any() else AGREEMENT


def validation_value(learner: Learner, validation: Examples, logits: Floats) -> float:
    """The mean over the queries where it is defined, in all locales."""
    gains, measure = list(learner.gains.values()), learner.recipe.measure[0]
    scores = (softmax(logits, axis=1) * gains).sum(axis=1) if gains else logits[:, 0]
    pairs = validation.pairs.assign(score=scores)
    if objective_on(pairs, learner.recipe) == AGREEMENT:
        return float(agreement(pairs).mean())
    tables = (
        JudgedQueries(part, pairs["gain"].max()).measure(part, [measure])
        for _, part in pairs.groupby("locale")
    )
    return float(pd.concat(tables)[measure.column].mean())


def has_collapsed(logits: Floats) -> bool:
    if logits.shape[1] == 1:
        logits = np.hstack([logits - logits.mean(), np.zeros_like(logits)])
    probabilities = softmax(logits, axis=1)
    spread = np.abs(probabilities - probabilities.mean(axis=0)).sum(axis=1).mean() / 2
    return bool(spread < _LEAST_SPREAD)
