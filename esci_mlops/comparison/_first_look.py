"""Measuring runs on a model's guesses, before people have checked them."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from esci_mlops.comparison._gauge import Floats
from esci_mlops.comparison._sampled import NEGLIGIBLE, SampledGauge
from esci_mlops.core.measures import Measure
from esci_mlops.core.runs import Run
from esci_mlops.core.wording import counted


class FirstLookGauge(SampledGauge):
    """An unjudged pair counts as the assistant's guess, which nothing corrects."""

    model_labelled = True

    def unproven(self, run: Run, other: Run, measure: Measure | None = None) -> str | None:
        unknown = self._unjudged & np.isnan(self._estimate().assisted)
        if np.abs(self._difference(run, other, measure)) @ unknown <= NEGLIGIBLE:
            return None
        return f"{run.key.system} and {other.key.system} differ on pairs that nothing has labelled."

    def qualified(
        self, test: dict[str, Any], run: Run, other: Run, measure: Measure
    ) -> dict[str, Any]:
        """A test would know nothing of the model's own errors."""
        unknown = dict.fromkeys(("ci_low", "ci_high", "p"), math.nan)
        return super().qualified(test, run, other, measure) | unknown

    @cached_property
    def basis(self) -> list[str]:
        assistant = self.collection.sample.assistant
        assert assistant is not None
        guessed = int((self._unjudged & ~np.isnan(self._estimate().assisted)).sum())
        sentences = [
            f"This first look is model-labelled{self._instead}. {assistant.name} labelled "
            f"{counted(guessed, 'pair')}, and no person has checked them, so it shows nothing."
        ]
        own = dict.fromkeys(
            run.key.system
            for run in self._runs
            if run.key.system == assistant.name
            or assistant.model in (v for k, v in run.record.params.items() if k.endswith("model"))
        )
        if own:
            sentences.append(
                f"{' and '.join(own)} is judged by its own model here, which favours it."
            )
        return sentences

    def _gains(self, measure: Measure) -> Floats:
        estimate = self._estimate(measure)
        guesses = np.where(np.isnan(estimate.assisted), estimate.guesses, estimate.assisted)
        return np.where(np.isnan(estimate.labels), guesses, estimate.labels)
