"""A `/v1/rerank` endpoint, as Cohere, Jina, vLLM and llama.cpp serve it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import PositiveInt

from esci_mlops.core.designs import Design
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import Usage
from esci_mlops.systems._base import Answers, Scorer, Settings
from esci_mlops.systems._endpoint import Endpoint, EndpointSettings, reported

_DOCUMENTS_PER_SEARCH = 100


class RerankSettings(Settings, EndpointSettings):
    model: str
    documents_per_request: PositiveInt = _DOCUMENTS_PER_SEARCH


class Rerank(Scorer):
    settings_type = RerankSettings
    settings: RerankSettings

    def __init__(self, settings: RerankSettings) -> None:
        super().__init__(settings)
        self._endpoint = self._runs_on(Endpoint(settings))
        size = settings.documents_per_request
        if settings.usd_per_1k_searches:
            size = min(size, _DOCUMENTS_PER_SEARCH)
        self.pace = replace(self.pace, batch_size=size, one_query_per_batch=True)
        self.identity = {"url": self._endpoint.url, "model": settings.model}

    def estimate(self, pairs: Sequence[Pair], design: Design) -> Usage:
        return super().estimate(pairs, design) + Usage(billed_searches=1)

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        request = {
            "model": self.settings.model,
            "query": pairs[0].query,
            # Services refuse an empty document.
            "documents": [pair.product_text or "-" for pair in pairs],
            "top_n": len(pairs),
        }
        with self._endpoint.post(request) as reply:
            results = sorted(reply["results"], key=lambda result: result["index"])
            if [result["index"] for result in results] != list(range(len(pairs))):
                raise ValueError(f"not one result for each of the {len(pairs)} documents")
            scores = np.array([[result["relevance_score"]] for result in results], float)
            if not np.isfinite(scores).all():
                raise ValueError("a score is not a finite number")
            units = (reply.get("meta") or {}).get("billed_units")
            usage = Usage(
                billed_tokens=reported(reply.get("usage"), "total_tokens"),
                billed_searches=reported(units, "search_units"),
            )
        return Answers(scores, usage)
