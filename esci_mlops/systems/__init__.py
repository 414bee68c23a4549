"""Scorers: pairs and a question in, probabilities or scores and their usage out.

Nothing here imports MLflow, and torch loads only with a kind that needs it.
"""

from esci_mlops.core.designs import FOUR_WAY, NONE, QUESTIONS, YES_NO, Design
from esci_mlops.core.failures import RateLimitError, TransientError, UnavailableError
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import UNKNOWN, Hosting, Tariff, Usage
from esci_mlops.systems._base import BYTES_PER_TOKEN, Answers, Pace, Scorer, Settings
from esci_mlops.systems._batching import batches
from esci_mlops.systems._kinds import KINDS, make_scorer

__all__ = [
    "BYTES_PER_TOKEN",
    "FOUR_WAY",
    "KINDS",
    "NONE",
    "QUESTIONS",
    "UNKNOWN",
    "YES_NO",
    "Answers",
    "Design",
    "Hosting",
    "Pace",
    "Pair",
    "RateLimitError",
    "Scorer",
    "Settings",
    "Tariff",
    "TransientError",
    "UnavailableError",
    "Usage",
    "batches",
    "make_scorer",
]
