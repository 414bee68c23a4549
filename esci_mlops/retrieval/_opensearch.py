"""OpenSearch and Elasticsearch, whose `_search` is the same."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal
from urllib.parse import quote

from esci_mlops.core.failures import UnavailableError
from esci_mlops.retrieval._settings import Body, EngineSettings, JsonPath, Request
from esci_mlops.retrieval._templates import Escape, Path, filled, lucene_text


class OpenSearchSettings(EngineSettings):
    """
    Attributes:
        search_template: The id of a template that the engine stores. `body` is then its params.
    """

    kind: Literal["opensearch"]
    index: str
    body: Body
    search_template: str | None = None
    hits: JsonPath = "hits.hits"
    id: JsonPath = "_id"

    def request(self, values: Mapping[str, Any]) -> Request:
        route = f"/{quote(filled(self.index, values), safe=',*:')}/_search"
        body = filled(self.body, values, _escape_at)
        if self.search_template:
            route, body = f"{route}/template", {"id": self.search_template, "params": body}
        else:
            body["size"] = values["size"]
        params = filled(self.params, values, lambda path, before: _query_string_text)
        return Request("POST", route, {"json": body, "params": params})

    def incomplete(self, reply: Any) -> str | None:
        shards, clusters = reply["_shards"], reply.get("_clusters", {})
        if not shards["total"] and not clusters:
            raise UnavailableError(f"No index matches {self.index!r}. Check `index`.")
        if reply["timed_out"]:
            return "the search timed out"
        if shards["failed"] or shards["successful"] < shards["total"]:
            return f"only {shards['successful']} of {shards['total']} shards answered"
        if clusters and clusters["successful"] < clusters["total"]:
            return f"only {clusters['successful']} of {clusters['total']} clusters answered"
        return None

    def document(self, hit: Any) -> Any:
        return hit | hit.get("_source", {})


class ElasticsearchSettings(OpenSearchSettings):
    key_scheme: ClassVar[str] = "ApiKey"

    kind: Literal["elasticsearch"]  # type: ignore[assignment]


def _escape_at(path: Path, before: str) -> Escape:
    """Most queries take plain text. These few read a language."""
    if path[-2:] == ("query_string", "query"):
        return _query_string_text
    if path[-2:] == ("simple_query_string", "query"):
        return lucene_text
    if {"wildcard", "regexp"}.intersection(path[-3:-1]):
        return _pattern_text
    if path[-1] == "script" or path[-2:] == ("script", "source"):
        raise ValueError("A query would become code in a script's source; pass it in its params")
    return str


def _query_string_text(query: str) -> str:
    """No backslash keeps < and > from starting a range."""
    return lucene_text(re.sub("[<>]", " ", query))


def _pattern_text(query: str) -> str:
    return re.sub(r"[^\w\s]", r"\\\g<0>", query)
