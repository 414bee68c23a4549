"""Objects whose keys are the ids, as ranx, BEIR and pytrec_eval write them."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from esci_mlops.core.wording import plain
from esci_mlops.data.formats.layouts.per_query import listed
from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import HEADER_ROWS, Schema

_OF_A_PRODUCT = {"id", "docid", "productid", "sku", "title", "score", "rating", "label", "rank"}
_NUMBER = re.compile(r"-?(\d[\d.eE+-]*|Infinity)")


def is_nested(record: Json) -> bool:
    """`{query: {product: number}}`, or `{query: [product, ...]}`."""
    values = _first_values(record)
    return any(values) and all(_is_of_products(one) or _is_of_numbers(one) for one in values)


def pairs(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    for record in records:
        # OpenSearch's lists go by the text. Elsewhere, only a space shows that a key is no id.
        is_text = any(" " in key or isinstance(record[key], list) for key in record)
        names = ["query" if is_text else "query_id"]
        if schema.holds == "results":  # The judged queries will show which it is.
            names = ["query", "query_id"]
        for key, products in record.items():
            yield from (dict.fromkeys(names, key) | row for row in listed(products, schema))


def is_of_objects(record: Json) -> bool:
    values = _first_values(record)
    are_objects = bool(values) and all(isinstance(one, dict) for one in values)
    return are_objects and all(any(isinstance(v, str) for v in one.values()) for one in values)


def products(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    return ({"_id": key} | fields for record in records for key, fields in record.items())


def is_of_texts(record: Json) -> bool:
    is_a_row = not record.keys().isdisjoint(("query", "queryText", "text"))
    return bool(record) and not is_a_row and all(isinstance(v, str) for v in _first_values(record))


def queries(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    return ({"query_id": key, "query": text} for record in records for key, text in record.items())


def _first_values(record: Json) -> list[Any]:
    return list(islice(record.values(), HEADER_ROWS))


def _is_of_products(value: Any) -> bool:
    """An object with any other key may be a whole row, whose query has an unknown header."""
    return isinstance(value, list) and all(
        isinstance(one, str) or (isinstance(one, dict) and set(map(plain, one)) <= _OF_A_PRODUCT)
        for one in value[:HEADER_ROWS]
    )


def _is_of_numbers(value: Any) -> bool:
    return isinstance(value, dict) and all(
        one is None or (isinstance(one, str) and _NUMBER.fullmatch(one))
        for one in _first_values(value)
    )
