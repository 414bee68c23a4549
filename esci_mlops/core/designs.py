"""The ways of asking whether a product is relevant. Every scorer renders these same records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from esci_mlops.core.study import ESCI_GAINS


@dataclass(frozen=True)
class Option:
    """A permitted answer, and the `value` that it adds to the ranking score when certain."""

    key: str
    description: str
    value: float


@dataclass(frozen=True)
class Design:
    """A question with its options, in the order that the model sees them.

    Attributes:
        type: That of the decision protocol, or `classes` for those that a model was trained on.
    """

    name: str
    type: Literal["choice", "score", "noul", "classes", "none"]
    instructions: str = ""
    options: tuple[Option, ...] = ()

    @property
    def keys(self) -> list[str]:
        return [option.key for option in self.options]

    def expected_value(self, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        """The ranking score of each row of probabilities, given in the order of the options."""
        # Not a matrix product, whose rounding can differ between equal rows and split a tie.
        values = np.array([option.value for option in self.options])
        return np.asarray((probabilities * values).sum(axis=1))

    def reordered(self, keys: Sequence[str]) -> "Design":
        by_key = {option.key: option for option in self.options}
        return replace(self, options=tuple(by_key[key] for key in keys))

    def with_gains(self, gains: Mapping[str, float], chosen: bool = False) -> "Design":
        """A choice among the data's own labels is scored by the data's gains. Trained classes
        keep their own, as they do when served, unless the user has `chosen` the gains."""
        follows = self.type == "choice" or (chosen and self.type == "classes")
        if not follows or not set(self.keys) <= set(gains):
            return self
        return replace(self, options=tuple(replace(o, value=gains[o.key]) for o in self.options))


def state(query: str, product_text: str) -> str:
    """What a question is asked about."""
    return f"Shopping query: {query}\nProduct: {product_text}"


_RELATIONS = {
    "exact": "Exact: the product is relevant for the query and satisfies all of the query's "
    "specifications (e.g. product type, brand, size, color, quantity).",
    "substitute": "Substitute: the product is somewhat relevant; it fails some aspects of the "
    "query but could be used as a functional substitute.",
    "complement": "Complement: the product does not fulfil the query but could be used together "
    "with an exact item (e.g. a case for a requested phone).",
    "irrelevant": "Irrelevant: the product is irrelevant to the query or fails a central aspect "
    "of it.",
}

FOUR_WAY = Design(
    "four-way",
    "choice",
    "How does this product relate to the customer's shopping query?",
    tuple(Option(key, text, ESCI_GAINS[key]) for key, text in _RELATIONS.items()),
)
ORDINAL = Design(
    "ordinal",
    "score",
    "Rate how well this product satisfies the customer's shopping query.",
    tuple(Option(key, _RELATIONS[key], level) for level, key in enumerate(reversed(_RELATIONS))),
)
YES_NO = Design(
    "yes-no",
    "noul",
    "Is this product an exact match for the customer's shopping query, satisfying all of the "
    "query's specifications?",
    (
        Option("yes", "Yes: the product is an exact match.", 1),
        Option("no", "No: the product is not an exact match.", 0),
    ),
)
# For a system that gives one score to no question of ours.
NONE = Design("none", "none")

QUESTIONS = (FOUR_WAY, ORDINAL, YES_NO)
DESIGNS = {design.name: design for design in (*QUESTIONS, NONE)}
