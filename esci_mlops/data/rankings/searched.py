"""What a first stage that searches needs from the data: products to search, and ids that match."""

from dataclasses import replace

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.data.cleaning.catalogs import read_catalog
from esci_mlops.data.cleaning.ids import composed, lookalike
from esci_mlops.data.cleaning.products import described, template_of
from esci_mlops.data.formats.tables import Table
from esci_mlops.data.spec import DataSpec


class Products:
    """The whole catalogue or, without one, every judged product.

    Attributes:
        texts: Each product once: `product_id`, `product_text` and, if it matters, `locale`.
    """

    def __init__(self, collection: Collection, spec: DataSpec) -> None:
        judged = set(collection.judgements.table["product_id"].unique().tolist())
        self._catalog = read_catalog(spec, judged, whole=True) if spec.catalog else None
        rows = collection.pool.table
        if self._catalog:
            rows = self._catalog.rows
            text = described(self._catalog, template_of(self._catalog, spec), spec)["product_text"]
            rows = rows.assign(product_text=text)
        key = ["product_id"]
        if "locale" in rows and (collection.queries["locale"] != NO_LOCALE).any():
            key, rows = ["locale", *key], rows.assign(locale=rows["locale"].str.lower())
        useless = rows.duplicated(key) | (rows["product_id"] == "")
        self.texts = rows[[*key, "product_text"]]
        if useless.any():
            self.texts = self.texts[~useless]
        if (self.texts["product_text"] == "").all():
            raise UserError(f"{collection.name} has no product text to search. Give a `catalog=`.")

    def listed(self, ids: pd.Series) -> Table | None:
        """The catalogue's rows for these products."""
        if self._catalog is None:
            return None
        rows = self._catalog.rows
        return replace(self._catalog, rows=rows[rows["product_id"].isin(composed(ids).unique())])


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
