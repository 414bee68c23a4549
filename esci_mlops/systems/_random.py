"""Random order: the floor that every system should clear."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from esci_mlops.core.designs import Design
from esci_mlops.core.study import SEED
from esci_mlops.core.text import Pair
from esci_mlops.systems._base import Answers, Scorer, Settings


class RandomSettings(Settings):
    seeds: int = Field(20, ge=1, le=1000)


class RandomOrder(Scorer):
    settings_type = RandomSettings
    settings: RandomSettings
    scope = "locale"

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        seeds = range(SEED, SEED + self.settings.seeds)
        draws = [np.random.default_rng(seed).random(len(pairs)) for seed in seeds]
        return Answers(np.array(draws).T)
