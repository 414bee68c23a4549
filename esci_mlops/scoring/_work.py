"""What remains to be sent for a stage. A dry run counts it, and a launch does it."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
import pandas as pd

from esci_mlops.scoring._latency import searches_to_time
from esci_mlops.scoring._probe import probe_requests
from esci_mlops.scoring._shelf import Shelf
from esci_mlops.scoring._stage import Positions, Stage


@dataclass(frozen=True)
class Work:
    """
    Attributes:
        missing: Which pairs have no answer.
        warm_up: The pairs to send before any search is timed.
        timed: The searches that give the latency. Their answers serve the run too.
        rest: The requests for the other missing answers.
    """

    missing: list[bool]
    warm_up: Positions
    timed: list[Positions]
    rest: list[Positions]


def to_probe(stage: Stage, rows: pd.DataFrame, started: float, seen: Set[str]) -> list[Positions]:
    """The requests that check the kept answers of a version that cannot be verified.

    Args:
        seen: The keys of the answers that the launch has been through already.
    """
    if stage.scorer.answer_lifetime is None:
        return []
    unseen = np.array([key not in seen for key in stage.keys])
    return probe_requests(stage, rows[(rows["answered_at"] < started) & unseen])


def remaining_work(
    shelf: Shelf, rows: pd.DataFrame, started: float, foreseen: Set[str] = frozenset()
) -> Work:
    """
    Args:
        foreseen: The keys of the answers and timings that earlier jobs of the launch will bring.
    """
    stage, scorer = shelf.stage, shelf.stage.scorer
    answered = rows["answer"].notna().to_numpy()
    if foreseen:
        answered = answered | np.array([key in foreseen for key in stage.keys])
    timings = shelf.timings()
    timed_here = set(timings.loc[timings["machine"] == scorer.machine, "key"])
    timed = [key in timed_here or key in foreseen for key in shelf.search_keys]
    # A service is never asked only to time a search that an earlier launch had answered.
    is_service = bool(scorer.remote or scorer.hosting.tariff)
    settled = (rows["answered_at"] < started).to_numpy() & is_service
    warm_up, searches = searches_to_time(stage, timed, answered, settled)
    coming = {stage.keys[position] for search in [warm_up, *searches] for position in search}
    rest = (p for p in np.flatnonzero(~answered).tolist() if stage.keys[p] not in coming)
    return Work((~answered).tolist(), warm_up, searches, stage.requests(rest))
