"""Any server that speaks the decision protocol: a vendor's, or `/v1/systemone` self-hosted."""

import re
from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeInt

from esci_mlops.core.designs import QUESTIONS, Design
from esci_mlops.core.failures import UnavailableError
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import Usage
from esci_mlops.systems._base import Answers, Scorer, Settings
from esci_mlops.systems._decision._protocol import QUESTION_ID, probabilities, record, wording
from esci_mlops.systems._endpoint import Endpoint, EndpointSettings, reported

_OUTPUT_TOKENS = 60  # Jev reports about 54 for a choice among four.


class DecisionApiSettings(Settings, EndpointSettings):
    """
    Attributes:
        reports_version: The reply names the version that answered, not just the name sent.
        rounded: Probabilities arrive rounded.
        tokens_per_request: What the vendor bills on top of the text, for estimates.
    """

    model: str
    reports_version: bool = False
    rounded: bool = False
    tokens_per_request: NonNegativeInt = 0


class DecisionApi(Scorer):
    settings_type = DecisionApiSettings
    settings: DecisionApiSettings
    designs = QUESTIONS

    def __init__(self, settings: DecisionApiSettings) -> None:
        super().__init__(settings)
        self._endpoint = self._runs_on(Endpoint(settings))
        self.identity = {"url": self._endpoint.url, "model": settings.model}
        self.rounded = settings.rounded
        if settings.reports_version and re.search(r"\d+\.\d+\.\d+", settings.model):
            self.answer_lifetime = None

    def wording(self, design: Design) -> str:
        return wording(design)

    def estimate(self, pairs: Sequence[Pair], design: Design) -> Usage:
        fixed = Usage(billed_tokens=self.settings.tokens_per_request, output_tokens=_OUTPUT_TOKENS)
        return super().estimate(pairs, design) + fixed * len(pairs)

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        # Questions in one request can sway each other, so each pair has its own.
        (pair,) = pairs
        model = self.settings.model
        with self._endpoint.post({"model": model, **record(pair, design)}) as reply:
            result = reply.get("result", reply)  # Workers AI wraps it.
            # `transformers serve` adds the revision that goes without saying.
            if result["model"] not in (model, f"{model}@main"):
                raise UnavailableError(
                    f"The model {result['model']!r} answered, not {model!r}. "
                    "To score that version, set `model` to it."
                )
            values = probabilities(result["answers"][QUESTION_ID], design)
            usage = Usage(
                billed_tokens=reported(result.get("usage"), "input_tokens"),
                output_tokens=reported(result.get("usage"), "output_tokens"),
            )
        return Answers(np.array([values]), usage)
