"""Each pair's product text, from the judged file or from a catalogue."""

from dataclasses import replace

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.judgements import NO_LOCALE
from esci_mlops.core.text import MAX_CHARACTERS, STUDY_FIELDS, product_text
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.columns import TEXT_NAMES, catalog_schema, text_fields
from esci_mlops.data.cleaning.ids import composed, lookalike
from esci_mlops.data.formats.cells import BATCH_ROWS
from esci_mlops.data.formats.schema import FIELD_PREFIX, plain
from esci_mlops.data.formats.tables import Table, read_table
from esci_mlops.data.spec import DataSpec, absolute

# Some judged products will have been delisted; more than this suggests the wrong catalogue.
MAX_UNCATALOGUED_SHARE = 0.1
_ESCI_HEADERS = {"escilabel", "productbulletpoint"}
_TITLE_CHARACTERS = 200


def with_catalog(table: Table, spec: DataSpec, notes: list[str]) -> Table:
    """The catalogue's fields, in place of any that the judged file has."""
    path, rows = absolute(str(spec.catalog)), table.rows
    ids = composed(rows["product_id"])
    wanted = set(ids.unique().tolist())
    unmatched: list[str] = []

    def needed(batch: pd.DataFrame) -> pd.DataFrame:
        batch = batch.assign(product_id=composed(batch["product_id"]))
        listed = batch["product_id"].tolist()
        if len(unmatched) < 5 * BATCH_ROWS:
            unmatched.extend(one for one in listed if one and one not in wanted)
        return batch.loc[[one in wanted for one in listed]]

    catalog = read_table(path, catalog_schema(spec), needed)
    products = catalog.rows
    fields = products.columns.difference(["product_id", "locale"])
    key = ["product_id"]
    if "locale" in products and (rows["locale"] != NO_LOCALE).any():
        key, products = ["locale", *key], products.assign(locale=products["locale"].str.lower())
    repeated = replace(catalog, rows=products[products.duplicated(key, keep=False)])
    for field in fields:
        remedy = "Keep one row for each product, or give both files a locale column."
        repeated.require_one(key, field, remedy)
    products = products.drop_duplicates(key)

    at = pd.MultiIndex.from_frame(products[key]).get_indexer(
        pd.MultiIndex.from_frame(rows.assign(product_id=ids)[key])
    )
    absent = pd.Series(at < 0, rows.index)
    # A product that the judged file itself describes needs no entry.
    if "title" in rows and not absent.all():
        absent &= rows["title"] == ""
    if absent.any():
        theirs = unmatched + products["product_id"].tolist()
        notes.append(_uncatalogued(table, absent, spec, catalog, theirs))
    joined = {
        field: products[field].iloc[at].set_axis(rows.index).where(at >= 0, rows.get(field, ""))
        for field in fields
    }
    table = table.told(
        *catalog.account, f"Took {counted(len(products), 'product')} from {path.name}."
    )
    headers = table.headers | {field: catalog.headers[field] for field in fields}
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
            f"holds for {len(ours):,} of {counted(len(absent), 'pair')}. Make the files agree, "
            f"name another column with `catalog_columns=product_id=HEADER`{skip}."
        )
    return (
        f"Skipped {counted(len(ours), 'pair')} whose product is not in the catalogue: "
        f"{', '.join(map(repr, ours.unique()[:5]))}{', ...' if ours.nunique() > 5 else ''}."
    )


def with_product_text(table: Table, spec: DataSpec, notes: list[str]) -> Table:
    columns = _text_columns(table, spec)
    texts = [
        pd.Series(_texts(table, columns, slice(start, start + BATCH_ROWS)), dtype="str")
        for start in range(0, len(table.rows), BATCH_ROWS)
    ]
    text = pd.concat(texts).set_axis(table.rows.index)
    lengths = text.str.len()
    if lengths.any():
        table = table.told(
            f"Product text from {', '.join(table.headers[name] for name in columns)}."
        )
    if cut := int((lengths == MAX_CHARACTERS).sum()):
        notes.append(f"{counted(cut, 'product text')} cut at {MAX_CHARACTERS:,} characters.")
    if empty := int((lengths == 0).sum()):
        notes.append(f"{counted(empty, 'pair')} without any product text.")
    title = _cells(table, "title") if "title" in table.rows else text.str[:_TITLE_CHARACTERS]
    return replace(table, rows=table.rows.assign(title=title, product_text=text))


def _text_columns(table: Table, spec: DataSpec) -> list[str]:
    if not spec.fields:
        described = [*STUDY_FIELDS, "description"]
        usual = ["product_text"] if "product_text" in table.rows else described
        return [name for name in usual if name in table.rows]
    columns = {f: f if f in TEXT_NAMES else FIELD_PREFIX + f for f in text_fields(spec)}
    if absent := [field for field, column in columns.items() if column not in table.rows]:
        raise UserError(
            f"{spec.catalog or table.where} has no column {absent[0]!r}. Correct it in `fields=`."
        )
    if table.headers.get("label") in {table.headers[column] for column in columns.values()}:
        raise UserError("`fields=` names the label, which no system may see. Leave it out.")
    return list(columns.values())


def _texts(table: Table, columns: list[str], part: slice) -> list[str]:
    table = replace(table, rows=table.rows.iloc[part])
    blank = [""] * len(table.rows)
    study = [_cells(table, name).tolist() if name in columns else blank for name in STUDY_FIELDS]
    further = []
    for name in columns:
        if name not in STUDY_FIELDS:
            cells = _cells(table, name)
            clause = "" if name in TEXT_NAMES else f"{table.headers[name]}: "
            further.append(cells.mask(cells != "", clause + cells).tolist())
    return list(map(product_text, *study, *further))


def _cells(table: Table, name: str) -> pd.Series:
    """ESCI spells a missing field `nan` or `none`; in a shop's own file those are text."""
    cells = table.rows[name]
    if _ESCI_HEADERS.isdisjoint(map(plain, table.headers.values())):
        return cells
    return cells.mask(cells.str.fullmatch("nan|none", case=False), "")
