"""Products' fields from a catalogue."""

from collections.abc import Set
from dataclasses import replace
from itertools import filterfalse

import numpy as np
import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import NO_LOCALE, rows_in
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.columns import DESCRIBING, TEXT_NAMES, catalog_schema
from esci_mlops.data.cleaning.id_columns import with_product_ids
from esci_mlops.data.cleaning.ids import composed, lookalike
from esci_mlops.data.formats.cells import BATCH_ROWS
from esci_mlops.data.formats.files import files_of
from esci_mlops.data.formats.schema import ID_PREFIX
from esci_mlops.data.formats.tables import Table, joined_tables, read_tables
from esci_mlops.data.sources import located
from esci_mlops.data.spec import DataSpec

# Some judged products will have been delisted; more than this suggests the wrong catalogue.
MAX_UNCATALOGUED_SHARE = 0.1


def read_catalog(
    spec: DataSpec, wanted: Set[str], others: list[str] | None = None, whole: bool = False
) -> Table:
    """The `wanted` products of every catalogue file, whose ids also show which column holds them.

    Args:
        others: Gets some ids that were not wanted, for messages.
        whole: Keep all the products.
    """
    ids = set(composed(pd.Series(list(wanted), dtype="str")).tolist())
    if (held := spec.held_catalogs) is None:
        return _read(spec, ids, others, whole)
    if spec.catalog not in held:
        held[spec.catalog] = _read(spec, ids, None, whole=True)
    catalog: Table = held[spec.catalog]
    if whole:
        return catalog
    listed = catalog.rows["product_id"]
    is_wanted = listed.isin(ids)
    if others is not None:
        others += listed[~is_wanted].iloc[: 5 * BATCH_ROWS].tolist()
    return replace(catalog, rows=catalog.rows[is_wanted])


def _read(spec: DataSpec, ids: Set[str], others: list[str] | None, whole: bool) -> Table:
    some: dict[str, list[str]] = {}

    def needed(batch: pd.DataFrame) -> pd.DataFrame:
        is_needed = np.full(len(batch), whole)
        for name in () if whole else [n for n in batch.columns if n.startswith(ID_PREFIX)]:
            listed = composed(batch[name]).tolist()
            if len(some.setdefault(name, [])) < 5 * BATCH_ROWS:
                some[name].extend(filterfalse(ids.__contains__, filter(None, listed)))
            is_needed |= np.fromiter(map(ids.__contains__, listed), bool, len(listed))
        return batch.loc[is_needed]

    files = [file for source in spec.catalog for file in files_of(located(source))]
    schema = catalog_schema(spec)
    # One file may hold the titles, and another only further fields.
    each = replace(schema, required=schema.required[:1]) if files[1:] else schema
    tables = [with_product_ids(table, each, ids) for table in read_tables(files, each, needed)]
    catalog = joined_tables(tables)
    if not spec.fields and catalog.headers.keys().isdisjoint(DESCRIBING):
        raise schema.lacking(["title"], catalog.headers.values(), catalog.where)
    rows = catalog.rows.assign(product_id=composed(catalog.rows["product_id"]))
    if others is not None:
        others += some.get(ID_PREFIX + catalog.headers["product_id"], [])
    listed = rows["product_id"].tolist()
    kept = np.fromiter(map(bool if whole else ids.__contains__, listed), bool, len(listed))
    return replace(catalog, rows=_with_gaps_filled(rows if kept.all() else rows[kept]))


def _with_gaps_filled(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of one product, as of several files, complete each other."""
    key = rows.columns.intersection(["product_id", "locale"]).tolist()
    if not rows.duplicated(key).any():
        return rows
    firsts = rows.replace("", None).groupby([rows[name].array for name in key]).transform("first")
    return rows.mask(rows == "", firsts.fillna(""))


def catalog_rows(catalog: Table, pairs: pd.DataFrame) -> pd.DataFrame:
    """The fields of each pair's product, under the pair's index. NaN if it is not listed."""
    products, key = catalog.rows, ["product_id"]
    fields = products.columns.difference(["product_id", "locale"])
    if "locale" in products and (pairs["locale"] != NO_LOCALE).any():
        key, products = ["locale", *key], products.assign(locale=products["locale"].str.lower())
    repeated = replace(catalog, rows=products[products.duplicated(key, keep=False)])
    for field in fields:
        remedy = "Keep one row for each product, or give both files a locale column."
        repeated.require_one(key, field, remedy)
    rows = rows_in(products, pairs.assign(product_id=composed(pairs["product_id"])), key)
    return products[fields].reset_index(drop=True).reindex(rows).set_axis(pairs.index)


def with_catalog(table: Table, spec: DataSpec, notes: list[str]) -> Table:
    """The catalogue's fields, in place of any that the judged file has."""
    rows, others = table.rows, list[str]()
    catalog = read_catalog(spec, set(rows["product_id"].unique().tolist()), others)
    fields = catalog_rows(catalog, rows)
    listed = fields.notna().any(axis=1)
    absent = ~listed
    # A product that the judged file itself describes needs no entry.
    if "title" in rows and not absent.all():
        absent &= rows["title"] == ""
    if absent.any():
        theirs = others + catalog.rows["product_id"].tolist()
        notes.append(_uncatalogued(table, absent, spec, catalog, theirs))
    for name in spec.columns.keys() & TEXT_NAMES.keys() - {*rows.columns, *fields.columns}:
        if name not in catalog_schema(spec).ignored and not spec.labels:
            raise UserError(
                f"Neither {table.where} nor {catalog.where} has the header "
                f"{spec.columns[name]!r}. Correct `columns=`."
            )
    joined = {name: fields[name].where(listed, rows.get(name, "")) for name in fields.columns}
    taken = counted(len(catalog.rows.drop_duplicates()), "product")
    names = ", ".join(located(file).name for file in spec.catalog)
    table = table.told(*catalog.account, f"Took {taken} from {names}.")
    headers = table.headers | {name: catalog.headers[name] for name in fields.columns}
    return replace(table, rows=rows.assign(**joined)[~absent], headers=headers)


def _uncatalogued(
    table: Table, absent: pd.Series, spec: DataSpec, catalog: Table, theirs: list[str]
) -> str:
    """The note on pairs that are skipped, unless they must be refused."""
    ids = table.rows["product_id"]
    ours, similar = ids[absent], lookalike(set(ids.tolist()), set(theirs))
    few = absent.mean() <= MAX_UNCATALOGUED_SHARE and not similar
    if absent.all() or spec.uncatalogued == "refuse" or not (few or spec.uncatalogued):
        place, product = table.first(ids == similar[0] if similar else absent, "product_id")
        if (listed := catalog.rows["product_id"] == product).any():
            there = f"has it only in the locale {catalog.first(listed, 'locale')[1]!r}"
        else:
            example = similar[1] if similar else next(iter(theirs), None)
            column = catalog.headers["product_id"]
            there = f"has {example!r} under {column!r}" if example else "is empty"
        skip = "" if absent.all() else ", or leave those pairs out with `uncatalogued=skip`"
        raise UserError(
            f"{place}: the product {product!r} is not in {catalog.where}, which {there}. That "
            f"holds for {len(ours):,} of {counted(len(absent), 'pair')}. Make the files agree, or "
            f"name another column with `catalog_columns=product_id=HEADER`{skip}."
        )
    return (
        f"Skipped {counted(len(ours), 'pair')} whose product is not in the catalogue: "
        f"{', '.join(map(repr, ours.unique()[:5]))}{', ...' if ours.nunique() > 5 else ''}."
    )
