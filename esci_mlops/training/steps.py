"""Which pairs each step of training takes, and its loss."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import cross_entropy

from esci_mlops.runtime.local import batches_by_length
from esci_mlops.training.learner import Examples, Learner
from esci_mlops.training.losses import (
    Classes,
    margin_loss,
    pair_weights,
    pairwise_losses,
    ranking_scores,
)
from esci_mlops.training.recipe import Hyperparameters


def training_steps(queries: Classes, settings: Hyperparameters, seed: int) -> list[Classes]:
    """The rows of each step. An epoch shuffles small groups of one query's pairs."""
    generator = np.random.default_rng(seed)
    steps: list[Classes] = []
    for _ in range(settings.epochs):
        rows = pd.Series(generator.permutation(len(queries)))
        place = rows.groupby(queries[rows]).cumcount() // settings.group_size
        groups = rows.groupby([queries[rows], place]).ngroup().to_numpy()
        order = rows.to_numpy()[generator.permutation(len(rows))[groups].argsort(kind="stable")]
        steps += np.array_split(order, range(settings.batch_size, len(order), settings.batch_size))
    return steps


def step_losses(
    learner: Learner, batch: Examples, settings: Hyperparameters
) -> Iterator[torch.Tensor]:
    """A step's loss in parts whose gradients add up, so that less is held in memory. A pair
    without a label plays no part in the labels' losses."""
    device, size = learner.local.device, len(batch.tokens)
    gains = torch.tensor(list(learner.gains.values()), device=device)
    classes = torch.tensor(batch.classes, device=device)
    targets = torch.tensor(batch.targets, dtype=torch.float32, device=device)
    taught, ranked = not np.isnan(batch.targets).all(), bool(learner.gains and settings.rank_weight)
    if ranked:
        worth = gains[classes].where(classes >= 0, torch.nan)
        gaps = settings.rank_weight * pair_weights(worth, batch.queries, gains)
    for rows in _passes(batch, learner.local.batch_tokens, whole_queries=taught or ranked):
        logits = learner.logits([batch.tokens[row] for row in rows])
        loss = cross_entropy(logits, classes[rows], ignore_index=-1, reduction="sum") / size
        if ranked:
            loss = loss + (gaps[rows][:, rows] * pairwise_losses(logits, gains)).sum()
        if taught:
            margins = margin_loss(ranking_scores(logits, gains), targets[rows], batch.queries[rows])
            loss = loss + learner.recipe.teacher_weight * margins / size
        yield loss


def _passes(batch: Examples, batch_tokens: int, whole_queries: bool) -> list[list[int]]:
    lengths = [len(pair["input_ids"]) for pair in batch.tokens]
    parts = list(batches_by_length(lengths, batch_tokens))
    if len(parts) == 1 or not whole_queries:
        return parts
    return [np.flatnonzero(batch.queries == one).tolist() for one in np.unique(batch.queries)]
