"""A system as it was evaluated: its scorer, its question and its product text."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError, raise_together
from esci_mlops.core.text import TextTemplate
from esci_mlops.systems import Answers, Scorer

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Reranker:
    """
    Attributes:
        version: What answers: a registered version's URI, or the system's name.
        depth: How many of the first stage's results it re-ordered when it was evaluated.
        sources: What the shop calls a field of the template, if not by our name.
        first: In a cascade, the stage that ranks everything; this one re-orders its `top_k`.
    """

    name: str
    version: str
    scorer: Scorer
    design: Design
    template: TextTemplate
    depth: int
    sources: Mapping[str, str] = field(default_factory=dict)
    first: "Reranker | None" = None
    top_k: int = 0

    def load(self) -> None:
        if self.first:
            self.first.load()
        if self.scorer.scope == "locale":
            raise UserError(
                f"The scores of {self.name} depend on all the pairs that are evaluated, so one "
                "search would not get the same ones. Choose a model that reranks."
            )
        problems = [f"{self.name}: {problem}" for problem in self.scorer.problems()]
        raise_together(problems, f"{self.name} cannot start:")
        self.scorer.load()

    def close(self) -> None:
        if self.first:
            self.first.close()
        self.scorer.close()

    def scores(self, answers: Answers) -> Scores:
        """What a run ranks by."""
        values = answers.values
        if not self.design.options:
            return values[:, 0]
        scores = self.design.expected_value(values)
        return scores.round(9) if self.scorer.rounded else scores  # Noise must not split its ties.

    def between_0_and_1(self, scores: Scores) -> Scores:
        """The same order, on the scale that clients expect."""
        if self.first:
            return scores
        if gains := [option.value for option in self.design.options]:
            return np.asarray(((scores - min(gains)) / (np.ptp(gains) or 1)).clip(0, 1))
        return np.asarray(np.exp(-np.logaddexp(0, -scores)))
