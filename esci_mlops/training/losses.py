"""What training minimises beside the cross-entropy, and the two small fits around it."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax
from torch import Tensor

Floats = NDArray[np.float64]
Classes = NDArray[np.int64]


def pair_weights(worth: Tensor, queries: Classes, gains: Tensor) -> Tensor:
    """How much it matters that product i is above product j: their gap in gain, within a query.
    A product without a label has the `worth` NaN, and is neither above nor below any."""
    same_query = worth.new_tensor(queries[:, None] == queries)
    gaps = (worth[:, None] - worth).nan_to_num().clamp(min=0) * same_query
    gaps /= gains.max() - gains.min()
    # A step that holds only near-equal gains does not count in full.
    return gaps / gaps.sum().clamp(min=1)


def ranking_scores(logits: Tensor, gains: Tensor) -> Tensor:
    """The log-odds of the expected gain, which orders products as scoring will. A model without
    classes gives its score itself."""
    if not len(gains):
        return logits[:, 0]
    worth = (gains - gains.min()) / (gains.max() - gains.min())
    return (logits + worth.log()).logsumexp(1) - (logits + (1 - worth).log()).logsumexp(1)


def pairwise_losses(logits: Tensor, gains: Tensor) -> Tensor:
    """The logistic loss of wanting product i above product j."""
    score = ranking_scores(logits, gains)
    return torch.nn.functional.softplus(score - score[:, None])


def margin_loss(scores: Tensor, targets: Tensor, queries: Classes) -> Tensor:
    """The summed squared error once each query's mean error is taken off, so that only the
    margins between its products count (Margin-MSE). A target of NaN is none."""
    known = ~targets.isnan()
    errors = (scores - targets.nan_to_num()) * known
    together = scores.new_tensor(queries[:, None] == queries) * known * known[:, None]
    return (errors - together @ errors / together.sum(1).clamp(min=1)).square().sum()


def fit_slopes(scores: Floats, classes: Classes, gains: Floats) -> tuple[Floats, Floats]:
    """The slope and offset of each class's logit in a reranker's score.

    Slopes rise with the gain, so the expected gain keeps the reranker's order.
    """
    levels = np.unique(gains, return_inverse=True)[1].astype(float)
    levels = (levels - levels.mean()) / np.ptp(levels)
    centre, spread = scores.mean(), max(scores.std(), 1e-6)
    standard = (scores[:, None] - centre) / spread

    def loss(values: Floats) -> float:
        # The penalty keeps the offset of a class without examples finite.
        penalty = 1e-3 * float(values @ values)
        return _log_loss(standard * values[0] * levels + values[1:], classes) + penalty

    bounds = [(0.5, None)] + [(None, None)] * len(gains)
    slope, *offsets = minimize(loss, np.ones(len(bounds)), bounds=bounds).x
    slopes = slope * levels / spread
    return slopes, offsets - slopes * centre


def to_unit_scale(scores: Floats) -> tuple[Floats, Floats]:
    """The slope and offset that put a reranker's score on the scale of a teacher's."""
    slope = np.array([1 / max(scores.std(), 1e-6)])
    return slope, -slope * scores.mean()


def fit_temperature(logits: Floats, classes: Classes) -> float:
    """What to divide the logits by, for the most likely probabilities."""
    return float(minimize_scalar(lambda t: _log_loss(logits / t, classes), bounds=(0.25, 8)).x)


def _log_loss(logits: Floats, classes: Classes) -> float:
    return -float(log_softmax(logits, axis=1)[np.arange(len(classes)), classes].mean())
