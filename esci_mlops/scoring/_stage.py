"""One scorer's part in a job, cut into searches and requests, with the key of every answer."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from esci_mlops.scoring._jobs import Job
from esci_mlops.systems import Pair, batches

# Where some pairs stand in their job.
Positions = list[int]


class Stage:
    """
    Attributes:
        system: Stands for the model, whatever a plan calls it.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.scorer, self.design = job, job.scorer, job.design
        self.system = digest(job.scorer.identity).hex()

    @cached_property
    def searches(self) -> list[Positions]:
        """Each query's pairs."""
        by_query = self.job.pairs.groupby("query_id", sort=False, observed=True)
        return [np.asarray(positions).tolist() for positions in by_query.indices.values()]

    @cached_property
    def lists(self) -> list[Positions]:
        """The requests that each search takes on its own."""
        return [request for search in self.searches for request in self._batched(search)]

    @cached_property
    def keys(self) -> list[str]:
        """A hash of all that can change each answer."""
        if self.scorer.scope == "pair":
            return self.pair_keys
        keys = [""] * len(self.job.pairs)
        for request in self.lists:
            whole = digest([self._question.hex(), self.pairs(request)]).hex()
            for place, position in enumerate(request):
                keys[position] = f"{whole}:{place}"
        return keys

    @cached_property
    def pair_keys(self) -> list[str]:
        return [
            hashlib.sha256(self._question + f"{len(query)}:{query}{text}".encode()).hexdigest()
            for query, text in self.job.texts
        ]

    def key_of(self, positions: Iterable[int]) -> str:
        """One key for several answers, such as those of a search."""
        return hashlib.sha256("".join(self.keys[p] for p in positions).encode()).hexdigest()

    def pairs(self, positions: Iterable[int]) -> list[Pair]:
        texts = self.job.texts
        return [texts[position] for position in positions]

    def requests(self, positions: Iterable[int]) -> list[Positions]:
        """What must be sent to get these answers, asking for none twice."""
        distinct = list({self.keys[position]: position for position in positions}.values())
        if self.scorer.scope == "pair":
            return self._batched(distinct)
        return [self.lists[n] for n in dict.fromkeys(map(self._list_of.__getitem__, distinct))]

    def _batched(self, positions: Sequence[int]) -> list[Positions]:
        found = batches(self.scorer, self.pairs(positions))
        return [list(positions[batch.start : batch.stop]) for batch in found]

    @cached_property
    def _list_of(self) -> dict[int, int]:
        return {position: n for n, request in enumerate(self.lists) for position in request}

    @cached_property
    def _question(self) -> bytes:
        """An option's value is left out, since it only weighs an answer."""
        scorer, design = self.scorer, self.design
        options = [[option.key, option.description] for option in design.options]
        question = [design.type, design.instructions, options, scorer.wording(design)]
        return digest([scorer.settings.kind, scorer.identity, question, self.job.resend])


def digest(content: Any) -> bytes:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()
