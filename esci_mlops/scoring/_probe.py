"""Finding out whether a server still runs the model that gave the kept answers."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.scoring._shelf import values_of
from esci_mlops.scoring._stage import Positions, Stage
from esci_mlops.systems import Answers

Ask = Callable[[Sequence[Positions]], list[Answers]]
Floats = NDArray[np.float64]

_REQUESTS = {"pair": 4, "list": 3}
_ANSWERS_IN_SECOND_LOOK = 8
# Rounding, and how a server happens to batch, move an answer by less than this share of the
# standard deviation of all the answers.
_TOLERANCE = 0.05
_TIMES_THE_NOISE = 3
_SHARE_THAT_DIFFERS = 0.25


def probe_requests(stage: Stage, unchecked: pd.DataFrame) -> list[Positions]:
    """A few of the requests behind these answers.

    A model is replaced between launches, so they are the oldest and those after the longest
    pauses, the newest, one for each name that the server gave, and a list that was pieced together.
    """
    if unchecked.empty:
        return []
    by_age = unchecked.sort_values("answered_at", kind="stable")
    pauses = by_age["answered_at"].diff().fillna(np.inf)
    count = _REQUESTS[stage.scorer.scope]
    positions = [
        *by_age.index[by_age["pieced"]][:1],
        by_age.index[-1],
        *pauses.nlargest(count).index,
    ]
    named = by_age.dropna(subset="model").drop_duplicates("model").index
    chosen = [stage.requests([position])[0] for position in positions]
    distinct = list({request[0]: request for request in chosen}.values())[:count]
    return distinct + [
        stage.requests([p])[0] for p in named[1:] if p not in np.concatenate(distinct)
    ]


def has_changed(stage: Stage, kept: pd.DataFrame, requests: Sequence[Positions], ask: Ask) -> bool:
    """Ask again. If an answer differs, ask those of about its age twice, to see whether they
    differ from the kept ones by more than they do from each other."""
    replies = ask(requests)
    for request, reply in zip(requests, replies, strict=True):
        if reply.model and set(kept.loc[request, "model"].dropna()) - {reply.model}:
            return True
    all_values = values_of(kept)
    scaled = _scale_for(all_values)
    tolerance = _TOLERANCE * scaled(all_values).std() + 1e-9

    def gaps(some: Floats, others: Floats) -> Floats:
        return np.asarray(np.abs(scaled(some) - scaled(others)).max(axis=1))

    differences = [
        gaps(values_of(kept.loc[request]), reply.values).max()
        for request, reply in zip(requests, replies, strict=True)
    ]
    if max(differences) <= tolerance:
        return False
    worst = int(np.argmax(differences))
    others = _of_similar_age(stage, kept, requests[worst])
    again = [requests[worst], *others]
    first = np.concatenate([reply.values for reply in [replies[worst], *ask(others)]])
    second = np.concatenate([reply.values for reply in ask(again)])
    old = values_of(kept.loc[np.concatenate(again)])
    noise, drift = gaps(first, second), np.minimum(gaps(old, first), gaps(old, second))
    beyond = tolerance + _TIMES_THE_NOISE * noise.mean()
    # A list that repeats exactly has no noise to blame, however few of its answers moved.
    if stage.scorer.scope == "list" and not noise.any():
        return bool((drift > _TIMES_THE_NOISE * beyond).any() or _often(drift > beyond))
    return _often((drift > beyond).astype(int) - (noise > beyond))


def _often(happened: NDArray[np.generic]) -> bool:
    return bool(happened.mean() >= _SHARE_THAT_DIFFERS)


def _of_similar_age(stage: Stage, kept: pd.DataFrame, request: Positions) -> list[Positions]:
    moments = kept["answered_at"]
    nearest = (moments.drop(request) - moments[request[0]]).abs()
    wanted = max(_ANSWERS_IN_SECOND_LOOK - len(request), 0)
    return stage.requests(nearest.nsmallest(wanted).index)


def _scale_for(values: Floats) -> Callable[[Floats], Floats]:
    """Probabilities are stretched near 0 and 1, where a small step can reorder many products."""
    if values.min() < 0 or values.max() > 1:
        return np.asarray
    return lambda some: np.arcsin(np.sqrt(some.clip(0, 1))) + (some - some.clip(0, 1))
