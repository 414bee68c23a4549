"""A rerank endpoint: a query and its documents in, a score for each out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import PositiveInt

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import Usage
from esci_mlops.systems._base import Answers, Scorer, Settings
from esci_mlops.systems._endpoint import Endpoint, EndpointSettings, named_model, reported

_DOCUMENTS_PER_SEARCH = 100  # What a price per search buys.


class _Dialect(NamedTuple):
    """What a protocol calls each thing. `results` is None if the reply is a bare list."""

    documents: str
    top: str | None
    results: str | None
    score: str
    most_documents: int


_DIALECTS = {
    "cohere": _Dialect("documents", "top_n", "results", "relevance_score", 1000),
    "voyage": _Dialect("documents", "top_k", "data", "relevance_score", 1000),
    "tei": _Dialect("texts", None, None, "score", 32),
}


class RerankSettings(Settings, EndpointSettings):
    """
    Attributes:
        model: Text Embeddings Inference serves one model, so there it is only a label.
        dialect: `cohere` unless given. Jina, vLLM and llama.cpp speak that too.
        documents_per_request: By default, the most that the dialect's own server takes.
        options: Added to each request.
    """

    model: str | None = None
    dialect: Literal["cohere", "tei", "voyage"] | None = None
    documents_per_request: PositiveInt | None = None
    options: dict[str, Any] | None = None


class _RerankEndpoint(Endpoint):
    unbillable = "usd_per_million_output_tokens"
    too_large = (
        "The request holds too many documents or too much text for this server. Lower "
        "`documents_per_request`, or send less text with `fields=`."
    )


class Rerank(Scorer):
    """Some services score a request's documents jointly, and no reply says whether one did."""

    settings_type = RerankSettings
    settings: RerankSettings
    scope = "list"

    def __init__(self, settings: RerankSettings) -> None:
        super().__init__(settings)
        if settings.model is None and settings.dialect != "tei":
            raise UserError("The setting 'model' is required.")
        self._endpoint = self._runs_on(_RerankEndpoint(settings, settings.options))
        self._dialect = _DIALECTS[settings.dialect or "cohere"]
        size = settings.documents_per_request or self._dialect.most_documents
        self.pace = replace(self.pace, batch_size=size)
        self.identity = {"url": self._endpoint.url, "model": settings.model}
        if settings.options:
            self.identity["options"] = settings.options

    def estimate(self, pairs: Sequence[Pair], design: Design) -> Usage:
        searches = math.ceil(len(pairs) / _DOCUMENTS_PER_SEARCH)
        return super().estimate(pairs, design) + Usage(billed_searches=searches)

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        dialect = self._dialect
        with self._endpoint.post(self._request(pairs)) as reply:
            self._check_dialect(reply)
            results = reply[dialect.results] if dialect.results else reply
            results = sorted(results, key=lambda result: result["index"])
            if [result["index"] for result in results] != list(range(len(pairs))):
                raise ValueError(f"not one result for each of the {len(pairs)} documents")
            scores = np.array([[result[dialect.score]] for result in results], float)
            if not np.isfinite(scores).all():
                raise ValueError("a score is not a finite number")
            usage = _usage(reply if dialect.results else {})
        return Answers(scores, usage, model=named_model(reply))

    def _request(self, pairs: Sequence[Pair]) -> dict[str, Any]:
        # Services refuse an empty document.
        texts = [pair.product_text or "-" for pair in pairs]
        request = {"query": pairs[0].query, self._dialect.documents: texts}
        if self._dialect.top:
            return {"model": self.settings.model, **request, self._dialect.top: len(pairs)}
        return request | {"truncate": True}  # Or one long text would fail the whole request.

    def _check_dialect(self, reply: Any) -> None:
        """Another try would be paid for, and answered in the same way."""
        spoken = [
            name
            for name, dialect in _DIALECTS.items()
            if isinstance(reply.get(dialect.results) if isinstance(reply, dict) else reply, list)
            and isinstance(reply, dict) == bool(dialect.results)
        ]
        if spoken and (self.settings.dialect or "cohere") not in spoken:
            raise UserError(f"The server answers in another dialect. Set `dialect: {spoken[0]}`.")


def _usage(reply: dict[str, Any]) -> Usage:
    units = (reply.get("meta") or {}).get("billed_units")
    tokens = reported(units, "input_tokens")
    return Usage(
        billed_tokens=tokens if tokens > 0 else reported(reply.get("usage"), "total_tokens"),
        billed_searches=reported(units, "search_units"),
    )
