"""The JSON reply of a generative model: what is allowed, and what it means."""

import json
from contextlib import suppress
from typing import Any

from esci_mlops.core.designs import Design


def reply_schema(design: Design) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {
            "answer": {"type": "string", "enum": design.keys},
            "confidence": {"type": "integer", "minimum": 0, "maximum": 100},
        },
        "required": ["answer", "confidence"],
        "additionalProperties": False,
    }


def allowed_replies(design: Design) -> list[str]:
    """Every reply that the schema accepts, without optional white space."""
    return [
        json.dumps({"answer": key, "confidence": confidence})
        for key in design.keys
        for confidence in range(101)
    ]


def stated_probabilities(text: str, design: Design) -> list[float] | None:
    """The answer gets its confidence and the others share the rest. None if it is invalid."""
    with suppress(ValueError, LookupError, TypeError):
        reply = json.loads(text)
        answer, confidence = reply["answer"], reply["confidence"]
        if answer in design.keys and type(confidence) is int and 0 <= confidence <= 100:
            rest = (100 - confidence) / 100 / (len(design.keys) - 1)
            return [confidence / 100 if key == answer else rest for key in design.keys]
    return None
