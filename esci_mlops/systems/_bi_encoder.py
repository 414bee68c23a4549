"""An embedding model, which reads the query and the product apart."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from pydantic import Field
from torch import Tensor

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.text import Pair
from esci_mlops.runtime.embedder import Embedder
from esci_mlops.runtime.local import LocalModel, LocalSettings
from esci_mlops.runtime.modules import model_config
from esci_mlops.systems._base import Answers, Pace, Scorer, Settings

_SIMILARITIES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cosine": partial(torch.cosine_similarity, dim=1),
    "dot": lambda queries, products: (queries * products).sum(1),
    "euclidean": lambda queries, products: -(queries - products).norm(dim=1),
    "manhattan": lambda queries, products: -(queries - products).abs().sum(1),
}


class BiEncoderSettings(Settings, LocalSettings):
    """What is not given here is as the model's files say.

    Attributes:
        query_prompt: What is put before a query, as `product_prompt` is before a product.
    """

    max_length: int | None = Field(None, ge=8)
    query_prompt: str | None = None
    product_prompt: str | None = None


class BiEncoder(Scorer):
    """A shop embeds its products beforehand, so only the query's share of the work is timed."""

    settings_type = BiEncoderSettings
    settings: BiEncoderSettings
    pace = Pace(batch_size=1024, one_query_per_batch=True)

    def __init__(self, settings: BiEncoderSettings) -> None:
        super().__init__(settings)
        self._local = LocalModel(settings)
        checkpoint = self._local.checkpoint
        checkpoint.require_room(settings.max_length or 0)
        self._embedder = Embedder(self._local, settings.max_length)
        config = model_config(checkpoint)
        self._similarity = config.get("similarity_fn_name") or "cosine"
        if self._similarity not in _SIMILARITIES:
            raise UserError(unknown("similarity", self._similarity, _SIMILARITIES))

        def prompt(given: str | None, *names: str) -> str:
            own = map(config.get("prompts", {}).get, [*names, config.get("default_prompt_name")])
            return next(filter(None, own), "") if given is None else given

        self._query_prompt = prompt(settings.query_prompt, "query")
        self._product_prompt = prompt(settings.product_prompt, "document", "passage", "corpus")
        self.hosting = self._local.hosting
        self.identity = self._local.identity | {
            "max_length": settings.max_length,
            "prompts": [self._query_prompt, self._product_prompt],
        }
        self._products: dict[str, tuple[Tensor, bool]] = {}

    def problems(self) -> list[str]:
        return self._local.problems()

    def load(self) -> None:
        self._embedder.load()
        self.warm_up()

    def close(self) -> None:
        self._products = {}
        self._embedder.close()

    def score(self, pairs: Sequence[Pair], design: Design) -> Answers:
        self._index(pairs)  # Before the clock starts.
        return super().score(pairs, design)

    def _index(self, pairs: Sequence[Pair]) -> None:
        """Embed these pairs' products, in place of the ones before."""
        texts = list(dict.fromkeys(pair.product_text for pair in pairs))
        if not all(text in self._products for text in texts):
            vectors, truncated = self._embedder.embed(texts, self._product_prompt)
            self._products = dict(zip(texts, zip(vectors, truncated, strict=True), strict=True))

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        self._index(pairs)
        rows = {query: row for row, query in enumerate({pair.query for pair in pairs})}
        vectors, _ = self._embedder.embed(list(rows), self._query_prompt)
        queries = vectors[[rows[pair.query] for pair in pairs]]
        products, truncated = zip(*(self._products[p.product_text] for p in pairs), strict=True)
        scores = _SIMILARITIES[self._similarity](queries.double(), torch.stack(products).double())
        return Answers(scores[:, None].numpy(), truncated=truncated)
