"""How often each query is searched."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from esci_mlops.core.pairs import NO_LOCALE, SLICE_PREFIX, looked_up, rows_in


def as_searched(queries: pd.Series) -> pd.Series:
    """Logs keep the case, widths and spacing that people typed, which change no search."""
    typed = (unicodedata.normalize("NFKC", query) for query in queries.tolist())
    return pd.Series([" ".join(q.casefold().split()) for q in typed], queries.index, dtype="str")


@dataclass(frozen=True, eq=False)
class Traffic:
    """
    Attributes:
        table: A row for each distinct `query`, `as_searched`, with its `searches` and any slices,
            as `query.<header>`. It has a `locale` only if its file had. If queries were drawn
            from it, each has its `chance`, which is 0 for those that were not.
    """

    table: pd.DataFrame
    name: str

    @property
    def slices(self) -> list[str]:
        return [name for name in self.table.columns if name.startswith(SLICE_PREFIX)]

    def total(self, locale: str) -> float:
        return float(self._of(locale)["searches"].sum())

    def left_to_draw(self, locale: str) -> int:
        rows = self._of(locale)
        return int(((rows.get("chance", 0) == 0) & (rows["searches"] > 0)).sum())

    def _of(self, locale: str) -> pd.DataFrame:
        by_locale = "locale" in self.table and locale != NO_LOCALE
        return self.table[self.table["locale"] == locale] if by_locale else self.table

    @property
    def is_drawn_from(self) -> bool:
        return "chance" in self.table

    def key_for(self, queries: pd.DataFrame) -> list[str]:
        by_locale = "locale" in self.table and (queries["locale"] != NO_LOCALE).any()
        return ["locale", "query"] if by_locale else ["query"]

    def joined(self, queries: pd.DataFrame) -> pd.DataFrame:
        """Queries with their slices, and the `searches` that each stands for: its own over its
        chance. Those that are one search share its count."""
        table, key = self.table, self.key_for(queries)
        if "locale" in table and "locale" not in key:
            table = table.assign(searches=table.groupby("query")["searches"].transform("sum"))
        rows = rows_in(table, queries.assign(query=as_searched(queries["query"])), key)
        sharing = queries.groupby([queries["locale"], rows])["query"].transform("size")
        weights = table["searches"].to_numpy(float)
        if self.is_drawn_from:
            weights = weights / table["chance"].replace(0, np.inf).to_numpy()
        searches = np.append(weights, 0)[rows] / sharing.to_numpy()
        slices = {name: looked_up(table[name], rows).array for name in self.slices}
        return queries.assign(searches=searches, **slices)
