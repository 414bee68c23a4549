"""A query with its positive and negative texts, as sentence-transformers and MTEB keep them."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import pandas as pd

from esci_mlops.data.formats.records import Json, batched_records
from esci_mlops.data.formats.schema import Schema

_QUERY = ("query", "anchor", "question")
_POSITIVE = re.compile(r"pos(itives?)?(_passages)?")
_NEGATIVE = re.compile(r"(hard_)?neg(atives?)?(_passages|_\d+)?")


def has_lists(keys: Collection[Any]) -> bool:
    """A flat row may have a `pos` too, but then it names its product."""
    names = set(map(str, keys))
    has_positives = any(_POSITIVE.fullmatch(name) for name in names - {"pos"})
    has_both = "pos" in names and "neg" in names
    is_flat = names & {"product_id", "doc_id", "docid", "sku"}
    return (has_positives or has_both) and not names.isdisjoint(_QUERY) and not is_flat


def rows(records: Iterable[Mapping[Any, Any]], schema: Schema) -> Iterator[Json]:
    for record in records:
        about = {key: record[key] for key in ("query_id", "locale") if key in record}
        about["query"] = next((record[key] for key in _QUERY if key in record), None)
        positives, negatives = _products(record, _POSITIVE), _products(record, _NEGATIVE)
        # A reranking set may list all the candidates, the positives among them.
        negatives += [one for one in _each(record.get("documents")) if one not in positives]
        for label, products in (("1", positives), ("0", negatives)):
            yield from (about | _described(one) | {"label": label} for one in products)


def sheet(batches: Iterable[pd.DataFrame], schema: Schema) -> Iterator[pd.DataFrame]:
    rest = iter(batches)
    first = next(rest)
    if not has_lists(first.columns):
        yield from chain([first], rest)
        return
    records = (record for batch in chain([first], rest) for record in batch.to_dict("records"))
    yield from batched_records(enumerate(rows(records, schema), 1), schema, "The file")


def _products(record: Mapping[Any, Any], names: re.Pattern[str]) -> list[Any]:
    return [one for key in record if names.fullmatch(str(key)) for one in _each(record[key])]


def _each(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str | dict)
    return [one for one in (value if several else [value]) if isinstance(one, str | dict) and one]


def _described(product: str | Json) -> Json:
    """A bare text has no id, so it goes by its hash."""
    if isinstance(product, str):
        digest = hashlib.sha256(product.encode(errors="replace")).hexdigest()
        return {"product_id": digest[:16], "product_text": product}
    text = " ".join(filter(None, (product.get("title"), product.get("text"))))
    key = next((key for key in ("docid", "doc_id", "id", "_id") if key in product), None)
    return _described(text) | ({"product_id": product[key]} if key else {})
