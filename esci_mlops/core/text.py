"""How a product becomes the text that a system reads, in scoring, training and serving."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

from esci_mlops.core.errors import UserError

STUDY_FIELDS = ("title", "brand", "color", "bullets")
FINISHED_TEXT = "product_text"
KNOWN_FIELDS = (*STUDY_FIELDS, "description", FINISHED_TEXT)
MAX_CHARACTERS = 1200
_BULLETS = 3


class Pair(NamedTuple):
    query: str
    product_text: str


def product_text(
    title: str, brand: str = "", color: str = "", bullets: str = "", *further: str
) -> str:
    """Title, brand, colour and the first three lines of bullets, as the study joins them.

    >>> product_text("Oak  desk", color="Brown", bullets="Solid\\n\\n120 cm")
    'Oak desk Color: Brown Features: Solid | 120 cm'
    """
    features = " | ".join(islice(filter(None, map(str.strip, bullets.split("\n"))), _BULLETS))
    clauses = [title]
    for name, value in ("Brand: ", brand), ("Color: ", color), ("Features: ", features):
        if value.strip():
            clauses.append(name + value)
    text = " ".join([*clauses, *further]).strip()
    # Splitting into words takes most of the time, and the only printable white space is " ".
    if "  " in text or not text.isprintable():
        text = " ".join(text.split())
    return text[:MAX_CHARACTERS]


@dataclass(frozen=True)
class TextTemplate:
    """The fields that make a product's text. The study's four come first, in its words.

    Attributes:
        fields: Each field's name, and the words that stand before it if it is a shop's own.
        required: Whether data must have every field. The default fields may be absent.

    >>> TextTemplate.of(["title", "material"]).text_of({"title": "Desk", "material": ["oak"]})
    'Desk material: oak'
    """

    fields: Mapping[str, str]
    required: bool = True

    @classmethod
    def of(cls, names: Iterable[str], required: bool = True) -> Self:
        return cls({name: "" if name in KNOWN_FIELDS else f"{name}: " for name in names}, required)

    def lacking(self, present: Collection[str]) -> list[str]:
        return [name for name in self.fields if name not in present]

    def texts(self, columns: Mapping[str, Sequence[str]], count: int) -> list[str]:
        """The text of each of so many products, from a column of cells for each field."""
        cells = {name: columns.get(name, [""] * count) for name in self.fields}
        study = [cells.pop(name, [""] * count) for name in STUDY_FIELDS]
        further = [
            [cell and self.fields[name] + cell for cell in column] for name, column in cells.items()
        ]
        return list(map(product_text, *study, *further))

    def text_of(self, product: Mapping[str, Any]) -> str:
        """The text of one product that arrives as JSON. A finished text may be its `title`."""
        given = {FINISHED_TEXT: product.get("title"), **product}
        return self.texts({name: [as_cell(name, given.get(name))] for name in self.fields}, 1)[0]


def as_cell(name: str, value: Any) -> str:
    """A value as the file readers read it: a number is its digits, and a list is lines."""
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float):
        return str(value).strip()
    if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes):
        return "\n".join(filter(None, (as_cell(name, item) for item in value)))
    raise UserError(f"The field {name!r} holds an object. Send text, a number or a list of those.")
