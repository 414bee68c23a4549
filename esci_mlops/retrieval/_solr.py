"""Solr, asked by the parameters of a search handler."""

import re
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import quote

from esci_mlops.retrieval._settings import EngineSettings, JsonPath, Params, Request
from esci_mlops.retrieval._templates import Escape, Path, filled, lucene_text, strings

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_LOCAL_PARAMS = re.compile(rf"""\{{!((?:{_QUOTED}|\$\{{.*?\}}|[^}}'"])*)(\}}?)""")
_READ_AS_IT_IS = {"field", "term", "raw", "prefix", "knn_text_to_vector", "text_to_vector"}


class SolrSettings(EngineSettings):
    kind: Literal["solr"]
    collection: str
    handler: str = "select"
    params: Params
    hits: JsonPath = "response.docs"

    def request(self, values: Mapping[str, Any]) -> Request:
        collection = quote(filled(self.collection, values), safe=",")
        ours = {"rows": values["size"], "wt": "json", "omitHeader": "false"}
        params = filled(self.params, values, self._escape_at) | ours
        return Request("GET", f"/{collection}/{quote(self.handler.strip('/'))}", {"params": params})

    def incomplete(self, reply: Any) -> str | None:
        cut_short = reply["responseHeader"].get("partialResults")
        return "a time limit or a missing shard cut the search short" if cut_short else None

    def _escape_at(self, path: Path, before: str) -> Escape:
        """For the parser that will read this parameter, and for any quotes around the query."""
        name = path[0]
        default = self.params.get("defType", "lucene") if name == "q" else "lucene"
        if "{!" not in before:
            return _for_parser(self._parser_referring_to(name) or default)
        local = _LOCAL_PARAMS.match(before)
        rest = before[local.end() :] if local else before
        if local and local[2] and "{!" not in rest:
            return _for_parser(_parser_named(local[1]) or default)
        if local and not local[2] and local[1].endswith(" v=") and rest:
            inner = _for_parser(_parser_named(local[1]) or default)
            return lambda query: re.sub(r"""[\\'"]""", r"\\\g<0>", inner(query))
        raise ValueError(
            f"The query cannot be kept as text at that place in {name}. Write v=$qq there, and "
            'add the parameter qq: "{{query}}"'
        )

    def _parser_referring_to(self, name: str) -> str | None:
        """That of `{!dismax v=$name}`, in any parameter."""
        for _, text in strings(self.params):
            for local in _LOCAL_PARAMS.finditer(text):
                if f"v=${name}" in local[1].split():
                    return _parser_named(local[1])
        return None


def _parser_named(local_params: str) -> str | None:
    words = re.sub(_QUOTED, "", local_params).split()
    named = (w.removeprefix("type=") for w in words if w.startswith("type=") or "=" not in w)
    return next(named, None)


def _for_parser(parser: str) -> Escape:
    if parser in _READ_AS_IT_IS:
        return _without_macros
    return _dismax_text if parser == "dismax" else lucene_text


def _without_macros(query: str) -> str:
    """Solr expands ${name} in every parameter, and a backslash before it would stay."""
    return query.replace("${", "$ {")


def _dismax_text(query: str) -> str:
    """DisMax escapes all but quotes, signs and operators itself, and a backslash with the rest."""
    plain = re.sub(r"(?<!\S)[+-]+|&&|\|\|", " ", query.replace('"', " "))
    plain = re.sub(r"(?<!\S)(?:AND|OR|NOT)(?!\S)", lambda operator: operator[0].lower(), plain)
    return _without_macros(plain).replace("{!", "{ !")
