"""A file of queries, with how often each is searched."""

from dataclasses import replace

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import SLICE_PREFIX
from esci_mlops.core.traffic import Traffic, as_searched
from esci_mlops.core.wording import counted
from esci_mlops.data._drawn_queries import with_chances, with_drawn_queries
from esci_mlops.data.cleaning.columns import ID_NAMES
from esci_mlops.data.formats.numbers import numbers
from esci_mlops.data.formats.schema import Schema, Spellings
from esci_mlops.data.formats.tables import Table, read_table
from esci_mlops.data.sources import located
from esci_mlops.data.spec import DataSpec

_NAMES = {name: ID_NAMES[name] for name in ("query", "locale")} | {
    "searches": Spellings("searches search_count total_searches", "count frequency volume traffic")
}
_TOTAL = r"(grand )?totals?:?|sum"
_GROUPED = r"[1-9]\d{0,2}([,. '’\u00a0\u202f]\d{3})+"


def with_traffic(collection: Collection, spec: DataSpec) -> Collection:
    """And with any queries that are drawn from it. A new log keeps an earlier draw's chances."""
    if spec.traffic is None:
        if spec.traffic_queries and not collection.traffic:
            raise UserError("`traffic_queries=` draws from a log. Give one with `traffic=`.")
        return collection
    schema = Schema(
        _NAMES,
        (("query",), ("searches",)),
        "columns",
        hints=spec.columns,
        slices=True,
        encoding=spec.encoding,
    )
    table = read_table(file := located(spec.traffic), schema)
    # A log counts empty searches too, which no ranking serves.
    table = replace(table, rows=table.rows[table.rows["query"] != ""])
    typed = table.rows["query"]
    rows = table.rows.assign(query=as_searched(typed), typed=typed, searches=_counts(table))
    is_total = rows["query"].str.fullmatch(_TOTAL) & (
        rows["searches"] >= rows["searches"].sum() / 2
    )
    if is_total.any():
        collection = collection.noting(f"Left out the row of totals in {file.name}.")
    rows, key = rows[~is_total], ["query"]
    if "locale" in rows:
        key, rows = ["locale", "query"], rows.assign(locale=rows["locale"].str.lower())
    # A query that is listed for several devices or days goes by its busiest row.
    queries = rows.sort_values("searches", ascending=False, kind="stable").groupby(key)
    slices = [name for name in rows.columns if name.startswith(SLICE_PREFIX)]
    totals = queries.agg({"searches": "sum", **dict.fromkeys(["typed", *slices], "first")})
    traffic, earlier = Traffic(totals.reset_index(), file.name), collection.traffic
    collection = collection.noting(
        *(
            f"Some queries have several values of {name.removeprefix(SLICE_PREFIX)}; each goes by "
            "the one with most searches."
            for name in slices
            if (queries[name].nunique() > 1).any()
        )
    )
    if earlier and earlier.is_drawn_from:
        return with_chances(collection, traffic, earlier.table)
    if spec.traffic_queries:
        return with_drawn_queries(collection, traffic, spec.traffic_queries, spec.seed)
    return replace(collection, traffic=traffic)


def noting_the_unsearched(collection: Collection, spec: DataSpec) -> Collection:
    if spec.traffic is None or collection.traffic is None:
        return collection
    unsearched = collection.queries[collection.queries["searches"] == 0]
    if len(unsearched) == len(collection.queries):
        raise UserError(
            f"{located(spec.traffic)} has no search for any query of {collection.name}, such as "
            f"{unsearched['query'].iloc[0]!r}. Check its query and locale columns."
        )
    if unsearched.empty:
        return collection
    undrawn = " or outside its draw" if collection.traffic.is_drawn_from else ""
    return collection.noting(
        f"{counted(len(unsearched), 'query', 'queries')} without searches in "
        f"{collection.traffic.name}{undrawn}, such as {unsearched['query'].iloc[0]!r}, carry no "
        "weight."
    )


def _counts(table: Table) -> pd.Series:
    """Searches are whole, so a sign before three digits groups thousands, unless the column
    shows that it holds shares."""
    cells = table.rows["searches"]
    if cells.str.fullmatch(rf"\d+|{_GROUPED}").all():
        table = replace(
            table, rows=table.rows.assign(searches=cells.str.replace(r"\D", "", regex=True))
        )
    counts = pd.Series(numbers(table, "searches"), cells.index)
    if (counts < 0).any():
        place, value = table.first(counts < 0, "searches")
        raise UserError(f"{place}: {value!r} searches is below zero. Correct it.")
    return counts
