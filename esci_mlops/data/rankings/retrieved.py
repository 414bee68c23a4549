"""A first stage's results as candidates, with their products' text."""

from dataclasses import replace

import numpy as np
import pandas as pd

from esci_mlops.core.candidates import Candidates
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import (
    FIELD_PREFIX,
    PAIR_COLUMNS,
    PAIR_KEY,
    QUERY_COLUMNS,
    QUERY_KEY,
    default_pair_ids,
    in_order,
    looked_up,
    rows_in,
)
from esci_mlops.core.text import KNOWN_FIELDS, TextTemplate
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.catalogs import MAX_UNCATALOGUED_SHARE, catalog_rows, read_catalog
from esci_mlops.data.cleaning.products import described, template_of
from esci_mlops.data.formats.tables import Table
from esci_mlops.data.spec import DataSpec


def with_results(
    collection: Collection,
    results: pd.DataFrame,
    name: str,
    spec: DataSpec,
    depth: int = 0,
    deepest: int = 0,
) -> Collection:
    """The collection with these results as its candidates. All its queries count as asked.

    Args:
        results: `locale`, `query_id`, `product_id` and `place`. They may bring a `pair_id`, the
            `query` of one that the collection lacks, and products' fields as `field.<name>`.
        depth: How many of each query's results a system re-orders.
        deepest: The same for the system that goes furthest. So many need text.
    """
    known = collection.queries[QUERY_COLUMNS]
    queries = pd.concat([known, results.filter(QUERY_COLUMNS)]).drop_duplicates(QUERY_KEY)
    pairs = _with_ids(results.reset_index(drop=True), queries, collection)
    catalog = read_catalog(spec, set(pairs["product_id"].tolist())) if spec.catalog else None
    about, template = _about_products(pairs, collection, spec, catalog)
    table = in_order(pairs[[*PAIR_COLUMNS, "place"]].join(about))
    retrieved = Candidates(queries.reset_index(drop=True), table, template, name, depth)
    notes = _notes_on_text(table[table["place"] <= max(depth, deepest)], name, spec)
    return replace(collection, retrieved=retrieved).noting(*notes)


def _with_ids(results: pd.DataFrame, queries: pd.DataFrame, collection: Collection) -> pd.DataFrame:
    judged = collection.judgements.table
    rows = rows_in(judged, results, PAIR_KEY)
    new_ids = default_pair_ids(results["query_id"], results["product_id"])
    return results.assign(
        query=looked_up(queries["query"], rows_in(queries, results, QUERY_KEY)),
        pair_id=looked_up(judged["pair_id"], rows).where(rows >= 0, new_ids),
    )


def _about_products(
    pairs: pd.DataFrame, collection: Collection, spec: DataSpec, catalog: Table | None
) -> tuple[pd.DataFrame, TextTemplate]:
    """Judged and unjudged products must read alike, or a system could tell them apart. So one
    source describes them all, and the judged file only fills its gaps."""
    brought = pairs.filter(regex=f"^{FIELD_PREFIX}").rename(
        columns={FIELD_PREFIX + name: name for name in KNOWN_FIELDS}
    )
    pool = collection.pool
    rows = rows_in(pool.table, pairs, PAIR_KEY)
    rows = np.where(rows >= 0, rows, rows_in(pool.table, pairs, ["locale", "product_id"]))
    judged = pd.DataFrame(
        {n: looked_up(pool.table[n], rows) for n in pool.table.columns.drop(PAIR_COLUMNS)}
    )
    if catalog is not None:
        products = replace(catalog, rows=catalog_rows(catalog, pairs).fillna(""))
    elif len(brought.columns) and (judged["product_text"] == "").any():
        products = Table(brought.fillna(""), "The first stage's results", {})
    else:
        return judged, pool.template
    template = template_of(products, spec)
    about = described(products, template, spec)
    return about.mask(about["product_text"] == "", judged).fillna(""), template


def _notes_on_text(read: pd.DataFrame, name: str, spec: DataSpec) -> list[str]:
    blank = read[read["product_text"] == ""]
    if blank.empty:
        return []
    problem = (
        f"{len(blank):,} of the {counted(len(read), 'result')} of {name} that are to be re-ordered "
        f"have no product text, such as {blank['product_id'].iloc[0]!r}."
    )
    few = len(blank) <= MAX_UNCATALOGUED_SHARE * len(read)
    if spec.uncatalogued == "refuse" or not (few or (spec.uncatalogued and len(blank) < len(read))):
        raise UserError(f"{problem} Give `catalog=` a file that holds every product it returns.")
    return [f"{problem} Systems read an empty text for them."]
