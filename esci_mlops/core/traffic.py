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
            as `query.<header>`. It has a `locale` only if its file had.
    """

    table: pd.DataFrame
    name: str

    @property
    def slices(self) -> list[str]:
        return [name for name in self.table.columns if name.startswith(SLICE_PREFIX)]

    def total(self, locale: str) -> float:
        rows = self.table
        if "locale" in rows and locale != NO_LOCALE:
            rows = rows[rows["locale"] == locale]
        return float(rows["searches"].sum())

    def joined(self, queries: pd.DataFrame) -> pd.DataFrame:
        """Queries with their `searches` and slices. Those that are one search share its count."""
        table, key = self.table, ["query"]
        if "locale" in table and (queries["locale"] != NO_LOCALE).any():
            key = ["locale", "query"]
        elif "locale" in table:
            table = table.assign(searches=table.groupby("query")["searches"].transform("sum"))
        rows = rows_in(table, queries.assign(query=as_searched(queries["query"])), key)
        sharing = queries.groupby([queries["locale"], rows])["query"].transform("size")
        searches = np.append(table["searches"].to_numpy(float), 0)[rows] / sharing.to_numpy()
        slices = {name: looked_up(table[name], rows).array for name in self.slices}
        return queries.assign(searches=searches, **slices)
