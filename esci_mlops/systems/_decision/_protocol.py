"""The decision protocol's record of a pair and a design, and its answer."""

import json
from typing import Any

from esci_mlops.core.designs import Design, state
from esci_mlops.core.text import Pair
from esci_mlops.systems._base import ANY_PAIR

# Clef reads the id, so it is part of the prompt.
QUESTION_ID = "relevance"
# Four probabilities rounded to two decimals can miss 1 by this much.
_SUM_TOLERANCE = 0.0201


def record(pair: Pair, design: Design) -> dict[str, Any]:
    """The order of the criteria is the order of the options, so keys are never sorted."""
    question: dict[str, Any] = {"type": design.type, "instructions": design.instructions}
    if design.type == "choice":
        question["criteria"] = {option.key: option.description for option in design.options}
    elif design.type == "score":
        question["criteria"] = [option.description for option in design.options]
    return {"state": state(*pair), "questions": {QUESTION_ID: question}}


def wording(design: Design) -> str:
    return json.dumps(record(ANY_PAIR, design))


def option_ids(design: Design) -> list[str]:
    """What the protocol calls each of the design's options."""
    if design.type == "noul":
        return ["true", "false"]
    return design.keys if design.type == "choice" else [str(n) for n in range(len(design.keys))]


def probabilities(answer: Any, design: Design) -> list[float]:
    """Those of the design's options, summing to 1. Anything amiss is a `ValueError`."""
    if design.type == "noul":
        yes = _probability(answer["noul"])
        return [yes, 1 - yes]
    given, asked = answer["probabilities"], option_ids(design)
    if set(given) != set(asked):
        raise ValueError(f"it has the options {list(given)}, not {asked}")
    values = [_probability(given[option]) for option in asked]
    if abs((total := sum(values)) - 1) > _SUM_TOLERANCE:
        raise ValueError(f"its probabilities add up to {total:g}")
    return [value / total for value in values]


def _probability(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise ValueError(f"{value!r} is not a probability")
    return float(value)
