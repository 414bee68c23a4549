"""What a first stage that searches needs from the data: products to search, and ids that match."""

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.data.cleaning.catalogs import read_catalog
from esci_mlops.data.cleaning.ids import composed, lookalike
from esci_mlops.data.cleaning.products import described, template_of
from esci_mlops.data.spec import DataSpec


def searchable_products(collection: Collection, spec: DataSpec) -> pd.DataFrame:
    """Each product of the catalogue or, without one, each judged product.

    The columns are `product_id`, `product_text` and, if it matters, `locale`.
    """
    rows = collection.pool.table
    if spec.catalog:
        judged = set(collection.judgements.table["product_id"].unique().tolist())
        catalog = read_catalog(spec, judged, whole=True)
        about = described(catalog, template_of(catalog, spec), spec)
        rows = catalog.rows.assign(product_text=about["product_text"])
    if (rows["product_text"] == "").all():
        raise UserError(f"{collection.name} has no product text to search. Give a `catalog=`.")
    key = ["product_id"]
    if "locale" in rows and (collection.queries["locale"] != NO_LOCALE).any():
        key, rows = ["locale", *key], rows.assign(locale=rows["locale"].str.lower())
    rows = rows[[*key, "product_text"]]
    repeated = rows.duplicated(key)
    return rows[~repeated] if repeated.any() else rows


def under_judged_ids(results: pd.DataFrame, collection: Collection, remedy: str) -> pd.DataFrame:
    """Results with each product's id spelt as the judgements spell it.

    Ids of another sort would make every result look unjudged, so they are refused.
    """
    judged = collection.judgements.table["product_id"].drop_duplicates()
    spelling = dict(zip(composed(judged).tolist(), judged.tolist(), strict=True))
    ids = composed(results["product_id"])
    found = set(ids.unique().tolist())
    example = lookalike(set(spelling), found)
    if found and spelling and found.isdisjoint(spelling):
        example = example or (judged.iloc[0], ids.iloc[0])
    if example:
        raise UserError(
            f"first_stage: Its ids, such as {example[1]!r}, do not match those of "
            f"{collection.name}, such as {example[0]!r}. {remedy}"
        )
    return results.assign(product_id=ids.map(spelling).fillna(ids).astype("str"))
