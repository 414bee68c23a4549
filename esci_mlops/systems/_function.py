"""A plain Python function as a system."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, field_serializer

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import UNKNOWN, Hosting, Tariff, Usage
from esci_mlops.systems._base import Answers, Pace, Scorer, Settings


class FunctionSettings(Settings):
    """
    Attributes:
        function: Takes a query and its products' texts, and returns a score for each.
        version: Answers are kept only if there is one. Change it whenever the scores would.
        usd_per_1k_searches: What a service that it calls charges. Each call is one search.
        gpus: How many it keeps busy. Without a price or GPUs, it is costed by CPU time.
    """

    name: str
    function: Callable[[str, list[str]], Any]
    version: str | None = None
    usd_per_1k_searches: NonNegativeFloat | None = None
    usd_per_million_tokens: NonNegativeFloat | None = None
    gpus: PositiveFloat | None = None

    @field_serializer("function")
    def _dotted_name(self, function: Any) -> str:
        named = function if hasattr(function, "__qualname__") else type(function)
        return f"{named.__module__}.{named.__qualname__}"


class Function(Scorer):
    settings_type = FunctionSettings
    settings: FunctionSettings
    scope = "list"
    pace = Pace(batch_size=sys.maxsize)

    def __init__(self, settings: FunctionSettings) -> None:
        super().__init__(settings)
        if prices := settings.model_dump(include=set(vars(Tariff())), exclude_none=True):
            self.hosting = replace(self.hosting, tariff=Tariff(**prices))
        elif settings.gpus:
            self.hosting = Hosting("GPU: the function's own", settings.gpus)
        if settings.version is not None:
            self.identity = settings.model_dump(include={"name", "function", "version"})

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        query = pairs[0].query
        try:
            returned = self.settings.function(query, [pair.product_text for pair in pairs])
        except Exception as error:
            raise UserError(
                f"The function raised {type(error).__name__} for the query {query!r}: {error}"
            ) from error
        try:
            scores = np.array([float(score) for score in _in_order(returned)])
        except (TypeError, ValueError) as error:
            fault = f"something other than a list of numbers ({error})"
        else:
            if len(scores) != len(pairs):
                fault = f"{len(scores)} scores for {len(pairs)} texts"
            elif not np.isfinite(scores).all():
                fault = f"the score {scores[~np.isfinite(scores)][0]}"
            else:
                return Answers(scores[:, None], Usage(billed_tokens=UNKNOWN))
        raise UserError(
            f"The function returned {fault} for the query {query!r}. It must return one finite "
            "number for each text, in the texts' order."
        )


def _in_order(returned: Any) -> Any:
    """Going through one of these would give keys or characters, which may well be numbers."""
    if isinstance(returned, dict | set | str | bytes):
        raise TypeError(f"it is a {type(returned).__name__}")
    return returned
