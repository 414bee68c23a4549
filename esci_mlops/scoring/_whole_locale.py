"""Scorers such as BM25, whose every answer depends on all of a locale's pairs."""

import time

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.scoring._billing import billable_usage
from esci_mlops.scoring._dispatch import Dispatcher
from esci_mlops.scoring._latency import Latency, latency_of, searches_to_time
from esci_mlops.scoring._receipts import Receipt
from esci_mlops.scoring._stage import Stage


def answer_whole_locale(
    stage: Stage, dispatcher: Dispatcher
) -> tuple[NDArray[np.float64], Receipt]:
    scorer, pairs = dispatcher.scorer, stage.job.texts
    (answers,) = dispatcher.answers([pairs], stage.design)
    usage, estimated = billable_usage(scorer, pairs, stage.design, answers.usage)
    return answers.values, Receipt(
        scorer=stage.scorer,
        pairs=len(pairs),
        usage=usage,
        devices=(answers.device or scorer.hosting.device,),
        truncated=sum(answers.truncated),
        invalid=sum(answers.invalid),
        estimated=estimated,
        latency=None if scorer.remote or scorer.hosting.tariff else _latency(stage, dispatcher),
    )


def _latency(stage: Stage, dispatcher: Dispatcher) -> Latency | None:
    """A search alone takes the same work, but gives other scores, so only its time is used."""
    untimed, none = [False] * len(stage.searches), np.zeros(len(stage.job.pairs), bool)
    searches = searches_to_time(stage, untimed, answered=none, settled=none)[1]
    usages = [dispatcher.ask([stage.pairs(search)], stage.design) for search in searches]
    timings = pd.DataFrame(map(vars, usages))
    machine = dispatcher.scorer.machine
    return latency_of(timings.assign(machine=machine, timed_at=time.time()), machine)
