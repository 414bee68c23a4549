"""What a system adds to a whole search, from searches that are sent one at a time."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.runs import MAIN
from esci_mlops.scoring._stage import Positions, Stage

Flags = NDArray[np.bool_]

SEARCHES = 30
# Answers that are at hand are asked for again only if fewer than this share can be timed without.
_ENOUGH = 1 / 3


@dataclass(frozen=True)
class Latency:
    """
    Attributes:
        searches: How many were timed.
        cpu_seconds: The mean of a search, over all cores.
        timed_at: When the last was timed, in seconds since 1970.
    """

    p50_seconds: float
    p95_seconds: float
    mean_seconds: float
    cpu_seconds: float
    searches: int
    machine: str
    timed_at: float


def latency_of(timings: pd.DataFrame, machine: str) -> Latency | None:
    """From this machine's timings, or else from those of the one that was timed last."""
    if timings.empty:
        return None
    if not (timings["machine"] == machine).any():
        machine = timings.sort_values("timed_at")["machine"].iloc[-1]
    timings = timings[timings["machine"] == machine]
    seconds = timings["seconds"]
    return Latency(
        p50_seconds=float(seconds.median()),
        p95_seconds=float(seconds.quantile(0.95)),
        mean_seconds=float(seconds.mean()),
        cpu_seconds=float(timings["cpu_seconds"].mean()),
        searches=len(timings),
        machine=machine,
        timed_at=float(timings["timed_at"].max()),
    )


def searches_to_time(
    stage: Stage, timed: Sequence[bool], answered: Flags, settled: Flags
) -> tuple[Positions, list[Positions]]:
    """The pairs to warm up on, and the searches to time after them.

    Args:
        timed: Which searches have a timing from this machine.
        answered: Which pairs have an answer. Searches that have none are timed for free.
        settled: A search that has only these pairs is never sent again.
    """
    have = sum(timed)
    if stage.job.condition != MAIN or have >= SEARCHES:
        return [], []
    texts = stage.job.texts
    untimed = [search for search, done in zip(stage.searches, timed, strict=True) if not done]
    # An order that is as good as random, and the same for every system.
    untimed.sort(key=lambda search: zlib.crc32(texts[search[0]].query.encode()))
    chosen = [search for search in untimed if not answered[search].any()]
    repeats = [search for search in untimed if answered[search].any() and not settled[search].all()]
    begun = next((search for search in repeats if not answered[search].all()), [])
    if have + len(chosen) < _ENOUGH * min(SEARCHES, len(timed)):
        chosen += [search for search in repeats if search is not begun]
    warm_up = [position for position in begun if not answered[position]]
    if chosen and not warm_up and (have or len(chosen) > 1):
        warm_up = chosen.pop(0)
    return warm_up, chosen[: SEARCHES - have]
