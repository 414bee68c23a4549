"""How well raters agree with each other, and an assistant with them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.draws import UNRATABLE
from esci_mlops.core.pairs import PAIR_KEY
from esci_mlops.core.predictions import option_keys


def agreement(collection: Collection) -> Iterator[dict[str, Any]]:
    judgements, assistant = collection.judgements, collection.sample.assistant
    if assistant and len(both := assistant.guesses.merge(judgements.table, on=PAIR_KEY)):
        keys, labels = option_keys(assistant.guesses), None
        if set(keys) <= set(judgements.gains):
            labels = np.array(keys)[both[[f"p_{key}" for key in keys]].to_numpy().argmax(axis=1)]
        yield _row(
            f"{assistant.name} and people", both["guess"], both["gain"], labels, both["label"]
        )
    votes = judgements.votes[judgements.votes["label"] != UNRATABLE]
    votes = votes[[*PAIR_KEY, "label"]].reset_index(drop=True).reset_index()
    both = votes.merge(votes, on=PAIR_KEY).query("index_x != index_y")
    if len(both):
        ours, theirs = both["label_x"], both["label_y"]
        gains = (_worth(labels, judgements.gains) for labels in (ours, theirs))
        row = _row("one rater and another", *gains, ours.to_numpy(), theirs)
        yield row | {"pairs": len(both.drop_duplicates(PAIR_KEY))}


def _worth(labels: pd.Series, gains: dict[str, float]) -> pd.Series:
    """A rating that was only ever averaged with others has no gain of its own."""
    ratings = pd.to_numeric(labels, errors="coerce")
    return ratings if ratings.notna().all() else labels.map(gains).astype(float)


def _row(between: str, *parts: Any) -> dict[str, Any]:
    """From two sides' gains, and then their labels. `kappa` is Cohen's."""
    gains, other_gains, labels, other_labels = parts
    same = kappa = np.nan
    if labels is not None:
        same = float((labels == other_labels.to_numpy()).mean())
        ours, theirs = (
            pd.Series(one).value_counts(normalize=True) for one in (labels, other_labels)
        )
        by_luck = float((ours * theirs).sum())
        kappa = (same - by_luck) / (1 - by_luck) if by_luck < 1 else np.nan
    correlation = pd.DataFrame({"one": gains, "other": other_gains}).corr().to_numpy()[0, 1]
    return {
        "between": between,
        "pairs": len(gains),
        "same_label": same,
        "correlation": correlation,
        "kappa": kappa,
    }
