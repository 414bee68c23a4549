"""The ratings of Rated Ranking Evaluator, as it reads them and as Quepid writes them."""

from collections.abc import Iterable, Iterator
from typing import Any

from esci_mlops.data.formats.layouts.per_query import query_among
from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import Schema


def is_rated(record: Json) -> bool:
    return "relevant_documents" in record and ("placeholders" in record or "queries" in record)


def rows(nodes: Iterable[Json], schema: Schema, rated: Any = ()) -> Iterator[Json]:
    """Each query of a group takes the group's ratings."""
    for node in nodes:
        own = node.get("relevant_documents") or rated
        if "queries" in node:
            yield from rows(node["queries"], schema, own)
            continue
        placeholders = node["placeholders"]
        about = {"placeholders": placeholders} | query_among(placeholders)
        for product, label in list(_ratings(own)) or [("", None)]:
            yield about | {"product_id": product, "label": label}


def _ratings(documents: Any) -> Iterator[tuple[str, Any]]:
    """`{id: {gain}}`, `{gain: [id, ...]}` or `[{document_id, gain}, ...]`."""
    if not isinstance(documents, dict):
        documents = {one["document_id"]: one for one in documents}
    for key, value in documents.items():
        if isinstance(value, list):
            yield from ((product, key) for product in value)
        else:
            yield key, value.get("gain", value.get("rating"))
