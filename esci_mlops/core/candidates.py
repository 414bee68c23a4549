"""What systems rank: queries, and each one's products."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import FIELD_PREFIX, QUERY_KEY, by_locale, rows_in
from esci_mlops.core.text import FINISHED_TEXT, TextTemplate


@dataclass(frozen=True, eq=False)
class Candidates:
    """
    Attributes:
        queries: `locale`, `query_id`, `query` and any slices, as `query.<header>`. A query may
            have no products.
        table: One row a pair, sorted by `locale`, `query_id` and `pair_id`. These, `query`,
            `product_id`, `title` and `product_text` are text. A first stage's results also have
            their `place`, from 1. The fields that other templates need are `field.<name>`.
        template: The one that made `product_text`.
        first_stage: The name of the system that retrieved them. None for the judged pool.
        depth: How many of each query's results a system re-orders, unless it says otherwise.
        origin: The settings of a first stage that searched. A live engine's `queries` also have
            the `seconds` that each took, and when it was `searched_at`.
    """

    queries: pd.DataFrame
    table: pd.DataFrame
    template: TextTemplate = field(default_factory=lambda: TextTemplate.of([FINISHED_TEXT], False))
    first_stage: str | None = None
    depth: int = 0
    origin: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def by_locale(self) -> dict[str, pd.DataFrame]:
        return by_locale(self.table)

    @property
    def fields(self) -> list[str]:
        kept = (name for name in self.table.columns if name.startswith(FIELD_PREFIX))
        return [name.removeprefix(FIELD_PREFIX) for name in kept]

    def of_queries(self, queries: pd.DataFrame) -> "Candidates":
        def only(table: pd.DataFrame) -> pd.DataFrame:
            return table[rows_in(queries, table, QUERY_KEY) >= 0].reset_index(drop=True)

        return replace(self, queries=only(self.queries), table=only(self.table))

    def read_with(self, template: TextTemplate | None) -> "Candidates":
        """The same products, with the text that a system's own template makes of them."""
        if template is None or list(template.fields.items()) == list(self.template.fields.items()):
            return self
        lacking = template.lacking(self.fields)
        finished = FINISHED_TEXT in {*template.fields, *self.template.fields}
        if lacking and finished and not template.required:
            return self
        if lacking and (template.required or len(lacking) == len(template.fields)):
            raise UserError(
                f"It reads {', '.join(template.fields)}, and the data has no "
                f"{', '.join(lacking)}. Give `data=` or `catalog=` a file with those columns."
            )
        columns = {name: self.table[FIELD_PREFIX + name].tolist() for name in self.fields}
        texts = pd.array(template.texts(columns, len(self.table)), dtype="str")
        return replace(self, table=self.table.assign(product_text=texts), template=template)
