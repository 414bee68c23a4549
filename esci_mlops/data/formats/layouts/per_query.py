"""An object for each query, with a list of its ratings or its results. Quepid's cases and
OpenSearch's judgement lists and evaluations are written so."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from esci_mlops.core.wording import plain
from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import Schema

_QUERY = ("query", "query_text", "queryText", "searchText")
_BESIDE = ("query_id", "qid", "locale", "searchConfigurationId")
_RATINGS = ("ratings", "judgements", "judgments")
_RESULTS = (
    "documentIds",
    "docIds",
    "doc_ids",
    "product_ids",
    "results",
    "hits",
    "docs",
    "products",
)
_OF_A_PAIR = {"product_id", "doc_id", "docid", "sku", "label", "rating", "relevance", "rank"}
_NAMES_A_QUERY = re.compile(r"q|(user|search)?(query|keyword|term|text)(s|string|text)?")


def has_ratings(record: Json) -> bool:
    return _list_in(record, _RATINGS) is not None


def has_results(record: Json) -> bool:
    return _list_in(record, _RESULTS) is not None


def rows(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    for record in records:
        about = {key: record[key] for key in _BESIDE if key in record}
        if texts := [record[key] for key in _QUERY if key in record]:
            about["query"] = texts[0]
        products = _list_in(record, _RESULTS if schema.holds == "results" else _RATINGS)
        yield from (about | row for row in list(listed(products or [], schema)) or [{}])


def listed(products: Json | list[Any], schema: Schema) -> Iterator[Json]:
    """One query's products: a number by id, or a list of ids or of objects."""
    is_ranking = schema.holds == "results"
    if isinstance(products, dict):
        number = "score" if is_ranking else "label"
        yield from ({"product_id": key, number: value} for key, value in products.items())
        return
    for place, product in enumerate(products, 1):
        if not isinstance(product, dict):
            yield {"product_id": product} | ({"rank": place} if is_ranking else {"label": 1})
            continue
        row = product.get("_source", {}) | product
        row = {key: row[key] for key in row if key not in ("_source", "_index")}
        yield row | {"rank": place} if is_ranking and not row.keys() & {"rank", "position"} else row


def query_among(values: Json) -> Json:
    """The text of the query, as a cell, if a template's parameters leave no doubt which it is."""
    texts = {name: value for name, value in values.items() if isinstance(value, str)}
    named = {text for name, text in texts.items() if _NAMES_A_QUERY.fullmatch(plain(name))}
    meant = named or set(texts.values())
    return {"query": meant.pop()} if len(meant) == 1 else {}


def _list_in(record: Json, keys: Iterable[str]) -> Json | list[Any] | None:
    """A flat row may have such a list too, but it has a product or a label of its own."""
    has_query = any(isinstance(record.get(key), str) for key in (*_QUERY, "query_id", "qid"))
    if not has_query or not _OF_A_PAIR.isdisjoint(record):
        return None
    return next((record[key] for key in keys if isinstance(record.get(key), list | dict)), None)
