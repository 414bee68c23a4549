"""Drawing queries from the traffic, so that a few stand for all of it."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import NO_LOCALE, QUERY_KEY, Positions, rows_in
from esci_mlops.core.traffic import Traffic, as_searched
from esci_mlops.core.wording import counted

Floats = NDArray[np.float64]


def with_drawn_queries(
    collection: Collection, traffic: Traffic, count: int, seed: int
) -> Collection:
    """The judged file's queries all stay, and `count` more are drawn to stand for the rest.

    This is priority sampling (Duffield, Lund and Thorup, 2007). A query's luck comes from its
    text, so a later launch draws the same ones, and a fresh log nearly the same.
    """
    pool = collection.pool
    searches = _in_locales(traffic, pool.queries["locale"].unique().tolist())
    judged = rows_in(_as_searched(pool.queries), searches, ["locale", "query"]) >= 0
    rest = searches[~judged & (searches["searches"] > 0)]
    rows, chance = by_priority(rest["searches"].to_numpy(float), _luck(rest, seed), count)
    drawn = rest.iloc[rows]
    queries = drawn[["locale"]].assign(query_id=drawn["typed"], query=drawn["typed"])
    taken = rows_in(pool.queries, queries, QUERY_KEY) >= 0
    queries["query_id"] = queries["query_id"].mask(taken, "traffic " + queries["query_id"])
    everyone = (
        pd.concat([pool.queries, queries]).fillna("").sort_values(QUERY_KEY, ignore_index=True)
    )
    collection = replace(collection, pool=replace(pool, queries=everyone)).noting(
        f"Drew {len(drawn):,} of the {counted(len(rest), 'unjudged query', 'unjudged queries')} "
        f"of {traffic.name}, in proportion to their searches."
    )
    return with_chances(collection, traffic, drawn.assign(chance=chance))


def by_priority(searches: Floats, luck: Floats, count: int) -> tuple[Positions, Floats]:
    """Which are drawn, and the chance of each. `luck` is uniform between 0 and 1."""
    order = np.argsort(-searches / luck, kind="stable")
    threshold = (searches / luck)[order[count]] if count < len(order) else 0
    drawn = searches[order[:count]]
    return order[:count], drawn / drawn.clip(min=threshold)


def with_chances(collection: Collection, traffic: Traffic, drawn: pd.DataFrame) -> Collection:
    """A query of the judged file that was not `drawn` has the chance 1."""
    table, pool = traffic.table, collection.pool.table.drop_duplicates(QUERY_KEY)
    key = [name for name in traffic.key_for(collection.queries) if name in drawn]
    chance = np.append(drawn["chance"].to_numpy(float), 0)[rows_in(drawn, table, key)]
    judged = rows_in(_as_searched(pool), table, key) >= 0
    table = table.assign(chance=np.where(judged & (chance == 0), 1, chance))
    return replace(collection, traffic=replace(traffic, table=table))


def _in_locales(traffic: Traffic, locales: list[str]) -> pd.DataFrame:
    """The log under the collection's locales, if it has any."""
    table = traffic.table
    if "locale" in table and locales != [NO_LOCALE]:
        return table[table["locale"].isin(locales)] if locales else table
    if len(locales) > 1:
        raise UserError(
            f"The queries of {traffic.name} could be in any of {', '.join(locales)}. "
            "Add a locale column."
        )
    totals = table.groupby("query", as_index=False).agg({"searches": "sum", "typed": "first"})
    return totals.assign(locale=next(iter(locales), NO_LOCALE))


def _as_searched(queries: pd.DataFrame) -> pd.DataFrame:
    return queries.assign(query=as_searched(queries["query"]))


def _luck(queries: pd.DataFrame, seed: int) -> Floats:
    texts = (
        f"{seed} {locale} {query}" for locale, query in queries[["locale", "query"]].to_numpy()
    )
    digests = b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in texts)
    return np.asarray((np.frombuffer(digests, "<u8") + 1.0) / 2.0**64)
