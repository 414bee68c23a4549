"""Tables whose rows are queries, or pairs of a query and a product."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NO_LOCALE = "default"
SLICE_PREFIX = "query."
FIELD_PREFIX = "field."
QUERY_KEY = ["locale", "query_id"]
PAIR_KEY = [*QUERY_KEY, "product_id"]
QUERY_COLUMNS = [*QUERY_KEY, "query"]
PAIR_COLUMNS = [*QUERY_COLUMNS, "pair_id", "product_id"]

Positions = NDArray[np.intp]


def rows_in(table: pd.DataFrame, others: pd.DataFrame, key: list[str] | None = None) -> Positions:
    """Where each of the other rows first stands in a table, or -1. By default both hold the
    pairs of one locale."""
    key = key or ["query_id", "product_id"]
    same = len(table) == len(others) and all(table[k].array.equals(others[k].array) for k in key)
    if same and "product_id" in key:
        return np.arange(len(table))
    codes = np.zeros(len(table) + len(others), np.int64)
    for name in key:
        part, distinct = pd.factorize(pd.concat([table[name], others[name]]))
        codes = pd.factorize(codes * len(distinct) + part)[0]
    first = np.full(len(codes), -1)
    first[codes[: len(table)][::-1]] = np.arange(len(table))[::-1]
    return first[codes[len(table) :]]


def among(texts: pd.Series | pd.Index, wanted: pd.Series | pd.Index) -> NDArray[np.bool_]:
    """As `isin`, which hands each wanted text to Arrow by itself and so is slow for many."""
    cells, known = (pa.array(one.astype("str"), pa.large_string()) for one in (texts, wanted))
    return np.array(pc.is_in(cells, known), bool)


def looked_up(column: pd.Series, rows: Positions, absent: object = "") -> pd.Series:
    """A column's cells at these positions, of which -1 is none."""
    if len(rows) == len(column) and (rows == np.arange(len(rows))).all():
        return column.reset_index(drop=True)
    return pd.Series(column.array.take(rows, allow_fill=True, fill_value=absent))


def same_queries(known: pd.DataFrame, others: pd.DataFrame) -> Positions:
    """Which known query each of the others is, or -1. Files number their queries as they like,
    so the text decides. An id does only where one side has no text."""
    found = rows_in(known, others, QUERY_COLUMNS)
    found = np.where(found >= 0, found, rows_in(known, others, ["locale", "query"]))
    by_id = rows_in(known, others, QUERY_KEY)
    bare = [(side["query"] == side["query_id"]).to_numpy() for side in (known, others)]
    textless = np.append(bare[0], False)[by_id] | bare[1]
    return np.where((found < 0) & textless, by_id, found)


def by_locale(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    # Slices share their text with the whole table, where groups would copy it.
    groups = sorted(table.groupby("locale").indices.items())
    return {
        str(locale): table.iloc[_as_slice(np.asarray(rows))].reset_index(drop=True)
        for locale, rows in groups
    }


def in_order(pairs: pd.DataFrame) -> pd.DataFrame:
    key = pa.table({name: pairs[name].astype("str") for name in [*QUERY_KEY, "pair_id"]})
    order = pc.sort_indices(key, [(name, "ascending") for name in key.column_names])
    return pairs.take(order.to_numpy()).reset_index(drop=True)


def default_pair_ids(query_ids: pd.Series, product_ids: pd.Series) -> pd.Series:
    """The prefix is the same throughout a query, so the ids sort as the products' do."""
    return query_ids.str.replace(r"([\\:])", r"\\\1", regex=True) + ":" + product_ids


def _as_slice(rows: Positions) -> slice | Positions:
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows
