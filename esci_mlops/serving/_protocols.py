"""The rerank requests of Cohere and of Text Embeddings Inference (TEI), and their replies."""

import uuid
from typing import Any

import numpy as np
from pydantic import BaseModel, PositiveInt, ValidationError

from esci_mlops.core.errors import UserError
from esci_mlops.core.text import FINISHED_TEXT, MAX_CHARACTERS, Pair
from esci_mlops.serving._reranker import Reranker, Scores
from esci_mlops.serving._settings import MAX_DOCUMENTS, MAX_QUERY_CHARACTERS


class RefusalError(UserError):
    """A request that is answered with this HTTP status, and not with scores."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class RerankRequest(BaseModel):
    """Either protocol's body. Other keys, such as `model`, would change what was evaluated, and
    are ignored. Clients send null for what they leave open."""

    query: str
    documents: list[Any] | None = None
    texts: list[Any] | None = None
    top_n: PositiveInt | None = None
    rank_fields: list[str] | None = None
    return_documents: bool | None = None
    return_text: bool | None = None
    raw_scores: bool | None = None

    @classmethod
    def parse(cls, body: bytes) -> "RerankRequest":
        try:
            request = cls.model_validate_json(body)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "The body"
            raise RefusalError(
                400, f"{where}: {fault['msg']}. Send a JSON object with a query and its documents."
            ) from None
        if (request.documents is None) == (request.texts is None):
            raise RefusalError(400, 'Send the products as either "documents" or "texts".')
        if not request.query.strip():
            raise RefusalError(400, "The query is empty. Rerank only searches that have words.")
        if len(request.query) > MAX_QUERY_CHARACTERS:
            raise RefusalError(413, f"Cut the query to {MAX_QUERY_CHARACTERS:,} characters.")
        if (count := len(request.products)) > MAX_DOCUMENTS:
            raise RefusalError(413, f"Send at most {MAX_DOCUMENTS:,} documents, not {count:,}.")
        return request

    @property
    def products(self) -> list[Any]:
        return self.documents or self.texts or []

    def pairs(self, reranker: Reranker) -> list[Pair]:
        template = reranker.template
        if self.rank_fields and set(self.rank_fields) not in ({"text"}, set(template.fields)):
            raise RefusalError(
                400, f'This system reads {", ".join(template.fields)}. Leave "rank_fields" out.'
            )
        pairs = []
        for index, product in enumerate(self.products):
            try:
                pairs.append(Pair(self.query.strip(), _text(product, reranker)))
            except UserError as error:
                raise RefusalError(400, f"Document {index}: {error}") from None
        if len(pairs) > 1 and not any(pair.product_text for pair in pairs):
            raise RefusalError(
                400, "Every document is empty. Check the names of the fields that make its text."
            )
        return pairs

    def reply(self, reranker: Reranker, scores: Scores) -> Any:
        """Best first, and ties in the order that they came, which is the first stage's."""
        order = np.argsort(-scores, kind="stable")[: self.top_n].tolist()
        shown = (scores if self.raw_scores else reranker.between_0_and_1(scores)).tolist()
        if self.texts is not None:
            return [
                {"index": index, "score": shown[index]}
                | ({"text": self.texts[index]} if self.return_text else {})
                for index in order
            ]
        results = [
            {"index": index, "relevance_score": shown[index]}
            | ({"document": _as_object(self.products[index])} if self.return_documents else {})
            for index in order
        ]
        return {"id": str(uuid.uuid4()), "model": reranker.version, "results": results, "meta": {}}


def _text(product: Any, reranker: Reranker) -> str:
    """Text is taken as finished, and fields are joined by the template."""
    template = reranker.template
    if isinstance(product, dict):
        sources = reranker.sources.items()
        product = product | {name: product[own] for name, own in sources if own in product}
        finished = FINISHED_TEXT in template.fields and "title" in product
        if finished or product.keys() & template.fields:
            return template.text_of(product)
        product = product.get("text")
    if not isinstance(product, str):
        raise UserError(f"Send text, or an object with the fields {', '.join(template.fields)}.")
    return product[:MAX_CHARACTERS]


def _as_object(product: Any) -> Any:
    return product if isinstance(product, dict) else {"text": product}
