"""A recipe's ranking of every judged query, each by a model that did not see it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.events import tell
from esci_mlops.core.runs import Run
from esci_mlops.store import OpenRun
from esci_mlops.training.splits import Splits
from esci_mlops.workflows._seen import TRAINED
from esci_mlops.workflows._students import as_system, ranked
from esci_mlops.workflows._trainer import Fitted, Trainer

# Of a run's metrics, these describe one search or pair. The others are totals.
_OF_ONE = r"^(latency_p|search_)|_per_"


def cross_validated(
    trainer: Trainer, folds: Sequence[Splits], launch: OpenRun
) -> tuple[list[Fitted], list[Run]] | None:
    """Each fold's model, and their rankings as one run a locale. Every fold has a search of its
    own. None if another process of a search will do the rest."""
    models, by_locale = [], dict[str, list[Run]]()
    for number, fold in enumerate(folds, 1):
        tell(f"Fold {number} of {len(folds)}. {fold.describe()}")
        tags = {"command": "train", "fold": str(number)}
        with trainer.store.nested(launch, f"fold {number}", tags) as run:
            if not (model := trainer.fit(fold, run)):
                return None
        models.append(model)
        recipe = model.learner.recipe
        entries = {TRAINED: as_system(model.checkpoint, recipe)}
        for part in ranked(entries, measured_in([fold]), recipe, trainer.store):
            by_locale.setdefault(part.key.locale, []).append(part)
    return models, list(map(_joined, by_locale.values()))


def measured_in(folds: Sequence[Splits]) -> Collection:
    """Their judged test queries. The others are only reserved, and in every fold."""
    collection = folds[0].collection
    judged = pd.concat(fold["test"].query("measured") for fold in folds)
    return replace(collection.of_queries(judged), name=f"{collection.name} (cross-validated)")


def _joined(parts: Sequence[Run]) -> Run:
    each = pd.DataFrame([part.record.metrics for part in parts])
    metrics: dict[Any, float] = each.sum(skipna=False).to_dict()
    metrics |= each.filter(regex=_OF_ONE).mean().to_dict()
    first = parts[0].record
    params = {name: value for name, value in first.params.items() if not name.startswith("model")}
    record = replace(
        first, params=params, tags={**first.tags, "folds": len(parts)}, metrics=metrics
    )
    predictions = pd.concat(part.predictions for part in parts)
    queries = parts[0].queries.append([part.queries for part in parts[1:]])
    return Run(record, predictions.sort_values(["query_id", "pair_id"], ignore_index=True), queries)
