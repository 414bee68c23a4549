"""More judgements for a collection. They add no candidates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.draws import UNRATABLE
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import (
    FIELD_PREFIX,
    NO_LOCALE,
    PAIR_COLUMNS,
    PAIR_KEY,
    QUERY_KEY,
    among,
    default_pair_ids,
    in_order,
    looked_up,
    rows_in,
    same_queries,
)
from esci_mlops.core.text import KNOWN_FIELDS
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.columns import judged_schema
from esci_mlops.data.cleaning.ids import SHORTENED_BY_EXCEL, composed, lookalike
from esci_mlops.data.cleaning.labels import standard_labels
from esci_mlops.data.cleaning.pairs import distinct_pairs, label_places
from esci_mlops.data.cleaning.rows import judgement_rows
from esci_mlops.data.formats.tables import Table, read_table
from esci_mlops.data.rankings.retrieved import with_results
from esci_mlops.data.sources import Source, located
from esci_mlops.data.spec import DataSpec


def with_labels(collection: Collection, spec: DataSpec) -> Collection:
    """Of a pair's labels, the later file's wins."""
    for source in spec.labels:
        notes: list[str] = []
        table = _each_raters_labels(source, collection, spec, notes)
        votes = table.rows[[*PAIR_COLUMNS, "label"]].assign(judge=table.rows.get("judge", ""))
        table = _one_label_a_pair(table, spec, notes)
        before = collection.judgements
        old, new = before.table[[*PAIR_COLUMNS, "label"]], table.rows[[*PAIR_COLUMNS, "label"]]
        rows = rows_in(old, new, PAIR_KEY)
        changed = (rows >= 0) & (looked_up(old["label"], rows) != new["label"].array).to_numpy()
        notes.append(
            f"Labels from {located(source).name}: {(rows < 0).sum():,} new, {changed.sum():,} "
            f"changed, {((rows >= 0) & ~changed).sum():,} as before."
        )
        both = in_order(pd.concat([old, new]).drop_duplicates(PAIR_KEY, keep="last"))
        both["label"] = standard_labels(both["label"])
        earlier = before.votes[rows_in(votes, before.votes, PAIR_KEY) < 0]
        votes = pd.concat([earlier, votes], ignore_index=True)
        places = label_places(table) | before.places
        judgements = replace(before, table=both, places=places, votes=votes)
        collection = replace(collection, judgements=judgements).noting(*notes)
    return collection


def with_labelled_products(collection: Collection, spec: DataSpec) -> Collection:
    """For training: the pool takes in every labelled pair whose product something describes."""
    judged = collection.judged
    bare = judged.loc[judged["product_text"] == "", PAIR_KEY].reset_index(drop=True)
    if bare.empty or not (spec.labels or collection.retrieved):
        return collection
    sheets = [read_labels(source, collection, spec, []).rows for source in spec.labels]
    known = [rows.rename(columns={n: FIELD_PREFIX + n for n in KNOWN_FIELDS}) for rows in sheets]
    fields = pd.concat([*known, collection.candidates.table]).filter(
        [*PAIR_KEY, *(FIELD_PREFIX + n for n in spec.kept_fields)]
    )
    fields = fields[(fields.drop(columns=PAIR_KEY).fillna("") != "").any(axis=1)]
    results = bare.merge(fields.drop_duplicates(PAIR_KEY, keep="last"), how="left").assign(place=1)
    found = with_results(collection, results, "", spec).candidates
    table = found.table[found.table["product_text"] != ""].drop(columns="place")
    pool = pd.concat([collection.pool.table, table]).drop_duplicates(PAIR_KEY, keep="last")
    template = collection.pool.template if collection.pool.template.fields else found.template
    pool = in_order(pool[pool["product_text"] != ""].fillna(""))
    collection = replace(collection, pool=replace(collection.pool, table=pool, template=template))
    if left_out := len(judged) - len(pool):
        return collection.noting(
            f"Not learnt from: {counted(left_out, 'labelled pair')} without product text."
        )
    return collection


def read_labels(source: Source, collection: Collection, spec: DataSpec, notes: list[str]) -> Table:
    """A row for each labelled pair, under the collection's ids."""
    return _one_label_a_pair(_each_raters_labels(source, collection, spec, notes), spec, notes)


def _one_label_a_pair(table: Table, spec: DataSpec, notes: list[str]) -> Table:
    return distinct_pairs(
        replace(table, rows=table.rows[table.rows["label"] != UNRATABLE]), spec, notes
    )


def _each_raters_labels(
    source: Source, collection: Collection, spec: DataSpec, notes: list[str]
) -> Table:
    # The judged file's settings need not fit this one, so its headers are only hints here.
    own = spec.model_copy(update={"split": None, "query_file": None, "judges": ()})
    schema = replace(judged_schema(own), chosen={})
    table = judgement_rows(read_table(located(source), schema), own, notes, keep_unratable=True)
    table = replace(table, rows=_as_written(table.rows, collection))
    table = replace(table, rows=_in_known_locales(table, collection))
    return replace(table, rows=_under_known_ids(table, collection, notes))


def _as_written(rows: pd.DataFrame, collection: Collection) -> pd.DataFrame:
    """A CSV sheet has an apostrophe before any text that would run as a formula."""
    for name in ("query", "query_id", "product_id"):
        if (marked := rows[name].str.startswith("'")).any():
            tables = collection.queries, collection.pool.table, collection.candidates.table
            known = pd.concat(table[name] for table in tables if name in table)
            bare = rows[name].str[1:]
            ours = marked & bare.isin(known) & ~rows[name].isin(known)
            rows = rows.assign(**{name: rows[name].mask(ours, bare)})
    return rows


def _in_known_locales(table: Table, collection: Collection) -> pd.DataFrame:
    rows, known = table.rows, collection.queries
    locales = known["locale"].unique().tolist()
    if locales == [NO_LOCALE] or (len(locales) == 1 and "locale" not in table.headers):
        return rows.assign(locale=locales[0])
    if "locale" in table.headers:
        return rows
    name = "query" if "query" in table.headers else "query_id"
    homes = known.drop_duplicates(["locale", name]).drop_duplicates(name, keep=False)
    if ((at := rows_in(homes, rows, [name])) < 0).any():
        place, query = table.first(pd.Series(at < 0), name)
        raise UserError(
            f"{place}: the query {query!r} could be in any of {', '.join(locales)}. "
            "Add a locale column."
        )
    return rows.assign(locale=looked_up(homes["locale"], at).array)


def _under_known_ids(table: Table, collection: Collection, notes: list[str]) -> pd.DataFrame:
    rows, known = table.rows, collection.queries
    at = same_queries(_composed(known), _composed(rows))
    strays = rows[at < 0]
    if alike := lookalike(set(known["query"].tolist()), set(rows["query"].tolist())):
        raise UserError(
            f"{table.where} has the query {alike[1]!r}, and {collection.name} has {alike[0]!r}. "
            "Write it the same way in both."
        )
    if len(strays):
        count = counted(len(strays.drop_duplicates(QUERY_KEY)), "query", "queries")
        notes.append(f"{table.where} adds {count}, such as {strays['query'].iloc[0]!r}.")
    # A new query's id may be one that the collection gives to another.
    own_ids = np.where(rows_in(known, rows, QUERY_KEY) >= 0, rows["query"], rows["query_id"])
    rows = rows.assign(
        query_id=np.where(at >= 0, looked_up(known["query_id"], at), own_ids),
        query=np.where(at >= 0, looked_up(known["query"], at), rows["query"]),
    )
    pairs = pd.concat(
        t[PAIR_COLUMNS] for t in (collection.judgements.table, collection.candidates.table)
    )
    if alike := lookalike(set(pairs["product_id"].tolist()), set(rows["product_id"].tolist())):
        raise UserError(
            f"{table.where} has the product {alike[1]!r}, and {collection.name} has {alike[0]!r}. "
            "Write the ids the same way in both; in a spreadsheet, keep that column as text."
        )
    shortened = rows["product_id"].str.fullmatch(SHORTENED_BY_EXCEL)
    shortened &= ~among(rows["product_id"], pairs["product_id"])
    if shortened.any():
        place, product = table.first(shortened, "product_id")
        raise UserError(
            f"{place}: the product id {product!r} is a long number that a spreadsheet has cut "
            "short. Copy the labels into the sheet as it was written, opened with its ids as text, "
            "and give `judge` an .xlsx file next time."
        )
    at = rows_in(_composed(pairs), _composed(rows), PAIR_KEY)
    new_ids = default_pair_ids(rows["query_id"], rows["product_id"])
    return rows.assign(
        pair_id=np.where(at >= 0, looked_up(pairs["pair_id"], at), new_ids),
        product_id=np.where(at >= 0, looked_up(pairs["product_id"], at), rows["product_id"]),
    )


def _composed(rows: pd.DataFrame) -> pd.DataFrame:
    ids = rows.columns.intersection(["query", "query_id", "product_id"])
    return rows.assign(**{name: composed(rows[name]) for name in ids})
