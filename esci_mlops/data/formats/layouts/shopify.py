"""Shopify's products, whose variants have their own SKUs and share the product's text."""

import html
import re
from collections.abc import Iterable, Iterator

import pandas as pd

from esci_mlops.core.wording import plain
from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import Schema

_OF_A_VARIANT = re.compile(r"variant.*|option\dvalue|.*image.*|sku|barcodes?|.*price.*|inventory.*")
_TAG = re.compile(r"<[^<>]*>")


def is_product(record: Json) -> bool:
    return "handle" in record and isinstance(record.get("variants"), list)


def variants(products: Iterable[Json], schema: Schema) -> Iterator[Json]:
    for product in products:
        about = {"description": _without_tags(product.get("body_html") or "")} | product
        for variant in product.get("variants") or [{}]:
            yield about | {f"variant_{key}": variant.get(key) for key in ("id", "sku", "barcode")}


def sheet(batches: Iterable[pd.DataFrame], schema: Schema) -> Iterator[pd.DataFrame]:
    """Only a product's first row has its cells. Its further variants and images follow."""
    above = None
    for batch in batches:
        headers = {plain(header): header for header in batch.columns}
        handle = headers.get("handle") or headers.get("urlhandle")
        if not (handle and "title" in headers and batch.columns.is_unique and len(batch)):
            yield batch
            continue
        shared = [name for name in batch.columns if not _OF_A_VARIANT.fullmatch(plain(name))]
        rows = pd.concat([above, batch[shared]], ignore_index=True)
        is_first = (rows[headers["title"]].str.strip() != "") | (rows[handle] == "")
        product = (is_first | (rows[handle] != rows[handle].shift())).cumsum()
        rows = rows.mask(rows == "", rows.groupby(product).transform("first"))
        above = rows.tail(1)
        batch = batch.assign(**{name: rows[name].array[-len(batch) :] for name in shared})
        for key in headers.keys() & {"variantsku", "variantbarcode", "sku", "barcode"}:
            # The apostrophe keeps a spreadsheet from taking digits for a number.
            batch[headers[key]] = batch[headers[key]].str.replace(r"^'(\d)", r"\1", regex=True)
        body = headers.get("description") or headers.get("bodyhtml")
        if body and "description" not in schema.ignored:
            batch[headers.get("description", "description")] = batch[body].map(_without_tags)
        yield batch


def _without_tags(text: str) -> str:
    return html.unescape(_TAG.sub(" ", text))
