"""Seeded samples of queries and of their candidates."""

import random
from collections.abc import Mapping

import numpy as np
import pandas as pd

from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.study import draw_queries, seeded


def sample_queries(rows: pd.DataFrame, sizes: int | Mapping[str, int], seed: int) -> pd.DataFrame:
    """All rows of so many queries a locale. A mapping leaves out the locales it does not name."""
    locales = sorted(rows["locale"].unique())
    if isinstance(sizes, int):
        sizes = dict.fromkeys(locales, sizes)
    keep = pd.Series(False, index=rows.index)
    for locale, size in sizes.items():
        if locale not in locales:
            raise UserError(f"`queries=`: {unknown('locale', locale, locales)}")
        in_locale = rows["locale"] == locale
        ids = rows.loc[in_locale, "query_id"].unique()
        keep |= in_locale & rows["query_id"].isin(draw_queries(ids, size, seeded(locale, "", seed)))
    return rows[keep]


def sample_candidates(pairs: pd.DataFrame, size: int, seed: int) -> pd.DataFrame:
    """So many products of each query, whatever the row order and whichever queries are there."""
    products = pairs["product_id"].tolist()
    keep = np.zeros(len(pairs), bool)
    for query, rows in pairs.groupby(["locale", "query_id"]).indices.items():
        ordered = sorted(map(int, rows), key=products.__getitem__)
        keep[random.Random(f"{seed}-{query}").sample(ordered, min(size, len(ordered)))] = True
    return pairs[keep]
