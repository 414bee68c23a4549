"""What the store holds for one stage, in one generation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.scoring._answer_store import AnswerStore
from esci_mlops.scoring._stage import Positions, Stage
from esci_mlops.systems import Answers, Usage


@dataclass(frozen=True)
class Shelf:
    """
    Attributes:
        since: What is older has expired.
    """

    store: AnswerStore
    stage: Stage
    generation: int
    since: float

    def answers(self) -> pd.DataFrame:
        """A row for each pair, empty if it has no answer.

        `pieced` marks the answers of a list that was never sent as that list.
        """
        stage = self.stage
        rows = self.store.read(stage.keys, self.generation, self.since).assign(pieced=False)
        if stage.scorer.scope == "list" and self.generation == 0 and rows["answer"].isna().any():
            return self._with_lists_of_format_1(rows)
        return rows

    def keep(self, request: Positions, answers: Answers, wanted: Sequence[bool]) -> None:
        """Keep a request's answers, but for those that would replace one that is in use."""
        keys = [self.stage.keys[position] if wanted[position] else "" for position in request]
        device = answers.device or self.stage.scorer.hosting.device
        self.store.write(keys, answers, device, self.generation)

    @cached_property
    def search_keys(self) -> list[str]:
        return list(map(self.stage.key_of, self.stage.searches))

    def timings(self) -> pd.DataFrame:
        """Those of this stage's searches, on any machine."""
        return self.store.timings(self.search_keys, self.generation, self.since)

    def keep_timing(self, search: Positions, usage: Usage) -> None:
        key, machine = self.stage.key_of(search), self.stage.scorer.machine
        self.store.write_timing(key, machine, usage, self.generation)

    def _with_lists_of_format_1(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Format 1 kept each of a list's answers by its pair, with the whole round trip."""
        old = self.store.read(self.stage.pair_keys, 0, self.since)
        moments = old["answered_at"].to_numpy()
        if np.isnan(moments).all():
            return rows
        sizes = self.store.request_sizes(old["answered_at"].dropna().unique().tolist())
        old["seconds"] /= old["answered_at"].map(sizes)
        usable, pieced = np.zeros((2, len(old)), bool)
        lacking = rows["answer"].isna().to_numpy()
        for request in self.stage.lists:
            at = moments[request]
            usable[request] = lacking[request].all() and not np.isnan(at).any()
            pieced[request] = (at != at[0]).any() or sizes.get(at[0]) != len(request)
        return pd.concat([rows[~usable], old.assign(pieced=pieced)[usable]]).sort_index()


def values_of(rows: pd.DataFrame) -> NDArray[np.float64]:
    return np.frombuffer(b"".join(rows["answer"]), "<f8").reshape(len(rows), -1)
