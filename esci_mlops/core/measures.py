"""Measures of a ranking, and the choices that go with them."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from esci_mlops.core.records import Record, split_names

_TITLES = {"ndcg": "nDCG", "sdcg": "SDCG", "p": "P", "recall": "Recall", "mrr": "MRR", "map": "MAP"}
_WHOLE_RANKING = ("mrr", "map")
_SPELLING = re.compile(rf"({'|'.join(_TITLES)})(?:@([1-9]\d{{0,5}}))?")

Ties = Literal["average", "id"]
Unjudged = Literal["irrelevant", "skip"]


@dataclass(frozen=True)
class Measure:
    """Its printed form is its identity.

    >>> measure = Measure.parse("nDCG@5")
    >>> str(measure), measure.column, measure.title
    ('ndcg@5', 'ndcg_at_5', 'nDCG@5')
    """

    kind: str
    cutoff: int | None = None

    @classmethod
    def parse(cls, text: Any) -> Self:
        parts = _SPELLING.fullmatch(str(text).strip().lower())
        if not parts or not (parts[2] or parts[1] in _WHOLE_RANKING):
            raise ValueError(
                f"{str(text)!r} is no measure. Write ndcg@K, sdcg@K, p@K, recall@K, mrr or map, "
                "with a whole number for K"
            )
        return cls(parts[1], int(parts[2]) if parts[2] else None)

    def __str__(self) -> str:
        return f"{self.kind}@{self.cutoff}" if self.cutoff else self.kind

    @property
    def column(self) -> str:
        """Its name as a metric. MLflow refuses `@`."""
        return str(self).replace("@", "_at_")

    @property
    def title(self) -> str:
        return str(self).replace(self.kind, _TITLES[self.kind], 1)


NDCG_AT_10 = Measure("ndcg", 10)
MRR = Measure("mrr")


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, Measure) else split_names(given)


Measures = Annotated[
    tuple[Annotated[Measure, PlainValidator(Measure.parse), PlainSerializer(str)], ...],
    BeforeValidator(_listed),
    Field(min_length=1),
]


class Yardstick(Record):
    """How runs are measured. None of it changes a run.

    Attributes:
        measure: Of several, the first decides.
        ties: Where no order exists. Unset, it is `id` on the study's data and else `average`.
        unjudged: Unset, both ways are worked out.
    """

    measure: Measures = (NDCG_AT_10,)
    ties: Ties | None = None
    unjudged: Unjudged | None = None

    @property
    def deciding(self) -> Measure:
        return self.measure[0]

    def ties_on(self, the_papers_data: bool) -> Ties:
        return self.ties or ("id" if the_papers_data else "average")
