"""What Elasticsearch and OpenSearch take and give: bulk requests, hits and `_rank_eval`."""

from collections.abc import Iterable, Iterator
from typing import Any

from esci_mlops.data.formats.layouts.per_query import listed, query_among
from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import Schema

_ACTIONS = {"index", "create", "update", "delete"}
_MATCHES = {"match", "match_phrase", "match_phrase_prefix", "match_bool_prefix"}


def is_action(record: Json) -> bool:
    return (
        len(record) == 1 and isinstance(record.get(min(record)), dict) and min(record) in _ACTIONS
    )


def bulk(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    """Each action but `delete` is followed by its document."""
    lines = iter(records)
    for line in lines:
        ((action, about),) = line.items()
        if action != "delete":
            document = next(lines, {})
            fields = document.get("doc", {}) if action == "update" else document
            yield ({"_id": about["_id"]} if "_id" in about else {}) | fields


def is_hit(record: Json) -> bool:
    return isinstance(record.get("_source"), dict)


def hits(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    """A field may be named with or without the `_source.` before it."""
    for hit in records:
        yield {key: hit[key] for key in ("_id",) if key in hit} | hit["_source"] | hit


def is_request(record: Json) -> bool:
    return "ratings" in record and ("request" in record or "template_id" in record)


def requests(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    """No field holds the query's text: it is in a template's parameters or in the search itself."""
    for request in records:
        params = request.get("params") or {}
        searched = {str(n): text for n, text in enumerate(_texts(request.get("request")))}
        about = {"query_id": request["id"], "params": params} | query_among(params or searched)
        for rated in request["ratings"] or [{}]:
            yield about | {"product_id": rated.get("_id"), "label": rated.get("rating")}


def is_response(record: Json) -> bool:
    return "metric_score" in record and isinstance(record.get("details"), dict)


def responses(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    for name, details in (item for record in records for item in record["details"].items()):
        ids = [one["hit"]["_id"] for one in details["hits"]]
        yield from ({"query_id": name, "query": name} | row for row in listed(ids, schema))


def _texts(clause: Any) -> Iterator[str]:
    """What a search matches. Its filters are not what the shopper typed."""
    if isinstance(clause, list):
        for inner in clause:
            yield from _texts(inner)
    elif isinstance(clause, dict):
        for key, value in clause.items():
            if key in ("query", "query_text") and isinstance(value, str):
                yield value
            elif key in _MATCHES:
                yield from _texts(
                    [v if isinstance(v, dict) else {"query": v} for v in value.values()]
                )
            elif key not in ("filter", "must_not"):
                yield from _texts(value)
