"""Which judged query and pair each imported result belongs to."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import (
    NO_LOCALE,
    PAIR_KEY,
    QUERY_COLUMNS,
    QUERY_KEY,
    looked_up,
    rows_in,
)
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.ids import composed, lookalike
from esci_mlops.data.formats.tables import Table

Positions = NDArray[np.intp]

_REMEDY = "Write the ids as the judgements do, or check `data=` and `prediction_columns=`."


def matched(results: Table, collection: Collection, notes: list[str]) -> pd.DataFrame:
    """Each result's `locale`, `query_id`, `query` and `product_id` as the collection has them,
    whether its query `is_known`, and whether the pair `is_judged`."""
    judged = collection.judgements.table
    by_locale = "locale" in results.rows and (collection.queries["locale"] != NO_LOCALE).any()
    locale = ["locale"] if by_locale else []
    if by_locale:
        results = replace(
            results, rows=results.rows.assign(locale=results.rows["locale"].str.lower())
        )
    queries = results.rows.columns.intersection(["query_id", "query"]).tolist()
    if queries and "product_id" in results.rows:
        # Of a file with both, the column that finds more pairs: its ids may be another tool's.
        name = max(queries, key=lambda name: _count(judged, results, [*locale, name, "product_id"]))
        name = "query" if "query" in queries and collection.pool.table.empty else name
        key = [*locale, name, "product_id"]
    else:
        key = [*locale, "pair_id"]
    for name in key:
        results.require(name, "a result")
    _refuse_repeats(results, key)
    _refuse_ambiguity(results, judged, key)

    pair = _positions(judged, results.rows, key)
    query_key = [name for name in key if name != "product_id"]
    known = collection.queries if "product_id" in key else judged
    query = _positions(known, results.rows, query_key)
    if len(collection.pool.table):
        _refuse_mismatch(results, collection, key, query, pair)
    rows = results.rows
    table = known[QUERY_COLUMNS].iloc[query].set_axis(rows.index)
    products = looked_up(judged["product_id"], pair).set_axis(rows.index)
    table = table.assign(
        product_id=products.where(pair >= 0, rows.get("product_id", "")),
        is_known=query >= 0,
        is_judged=pair >= 0,
    )
    if (query >= 0).all():
        return table
    notes.append(_left_out(rows.loc[query < 0, query_key], judged))
    if "product_id" not in key or (not by_locale and known["locale"].nunique() > 1):
        return table[query >= 0]
    # They may be judged later. Their own ids could be those of other queries here.
    text = rows["query" if "query" in rows else "query_id"]
    for name, own in {"query": text, "query_id": text, **{n: rows[n] for n in locale}}.items():
        table[name] = table[name].where(query >= 0, own)
    clashes = (query < 0) & (rows_in(known, table, QUERY_KEY) >= 0)
    return table[~clashes].drop_duplicates(PAIR_KEY)


def _left_out(strays: pd.DataFrame, judged: pd.DataFrame) -> str:
    name, count = strays.columns[-1], len(strays.drop_duplicates())
    what = counted(count, "pair") if name == "pair_id" else counted(count, "query", "queries")
    alike = lookalike(set(judged[name].tolist()), set(strays[name].tolist()))
    example = (
        f"{alike[1]!r} (the judged one is {alike[0]!r})" if alike else repr(strays[name].iloc[0])
    )
    return f"Not measured: the results of {what} that nobody has judged, such as {example}."


def _keys(rows: pd.DataFrame, key: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([composed(rows[name]) for name in key])


def _positions(judged: pd.DataFrame, rows: pd.DataFrame, key: list[str]) -> Positions:
    """The first judged row that agrees with each result in `key`, or -1."""
    keys = _keys(judged, key)
    firsts = np.flatnonzero(~keys.duplicated())
    found = keys[firsts].get_indexer(_keys(rows, key))
    return np.append(firsts, -1)[found]


def _count(judged: pd.DataFrame, results: Table, key: list[str]) -> tuple[int, bool]:
    """Pairs found by a key. If both find as many, ids are the safer."""
    both = {"query", "query_id"} <= set(results.rows.columns)
    return int((_positions(judged, results.rows, key) >= 0).sum()) if both else 0, "query_id" in key


def _refuse_repeats(results: Table, key: list[str]) -> None:
    keys = _keys(results.rows, key)
    if not (repeated := keys.duplicated()).any():
        return
    pair = keys[int(repeated.argmax())]
    first, second = results.rows.index[keys.isin([pair])][:2]
    named = " and ".join(f"{name} {value!r}" for name, value in zip(key, pair, strict=True))
    raise UserError(
        f"{results.where}, {results.rows.index.name}s {first} and {second} both list {named}. "
        "Keep one result for each pair, and one system in each file."
    )


def _refuse_ambiguity(results: Table, judged: pd.DataFrame, key: list[str]) -> None:
    """A query's text, or an id without its locale, may stand for several judged queries."""
    shared = [name for name in key if name != "product_id"]
    queries = judged[list(dict.fromkeys([*shared, "locale", "query_id"]))].drop_duplicates()
    twice = queries[queries.duplicated(shared, keep=False)]
    if twice.empty or not (meant := _positions(twice, results.rows, shared) >= 0).any():
        return
    place, value = results.first(pd.Series(meant), shared[-1])
    locales = twice.loc[twice[shared[-1]] == value, "locale"]
    remedy = "locale" if "locale" not in key and locales.nunique() > 1 else "query_id"
    raise UserError(
        f"{place}: the {shared[-1]} {value!r} stands for more than one judged query. "
        f"Add a {remedy} column."
    )


def _refuse_mismatch(
    results: Table, collection: Collection, key: list[str], query: Positions, pair: Positions
) -> None:
    """Ids that have nothing in common, or that differ only as exports change them."""
    judged, rows = collection.judgements.table, results.rows
    for name in key:
        candidates = rows[name][query >= 0] if name == "product_id" else rows[name]
        ours, theirs = (composed(ids).unique().tolist() for ids in (judged[name], candidates))
        example = lookalike(set(ours), set(theirs))
        if theirs and set(ours).isdisjoint(theirs):
            example = example or (ours[0], theirs[0])
        if example:
            place = results.first(composed(rows[name]) == example[1], name)[0]
            raise UserError(
                f"{place}: the {name} {example[1]!r} matches none in {collection.name}, which has "
                f"{example[0]!r}. {_REMEDY}"
            )
    if (pair < 0).all():
        raise UserError(
            f"{results.where} has no judged pair: it starts with {rows[key].iloc[0].to_dict()}, "
            f"and {collection.name} with {judged[key].iloc[0].to_dict()}. {_REMEDY}"
        )
