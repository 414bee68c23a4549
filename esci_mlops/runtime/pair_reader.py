"""How a cross-encoder reads pairs, in scoring and in training alike."""

from collections.abc import Sequence
from typing import Any

import torch

from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.runtime.local import LocalModel, in_batches, in_streams, padded

Tokens = dict[str, list[int]]


class PairReader:
    def __init__(self, local: LocalModel, max_length: int) -> None:
        self.tokenizer = local.tokenizer()
        self._local = local
        self._max_length = max_length

    def encode(self, pairs: Sequence[Pair]) -> tuple[list[Tokens], list[bool]]:
        """Each pair's inputs to the model, and whether its product text was cut."""
        queries = [pair.query for pair in pairs]
        room = self._max_length - self.tokenizer.num_special_tokens_to_add(pair=True)
        for query in set(queries):
            if len(self.tokenizer.tokenize(query)) >= room:
                raise UserError(
                    f"The query {query[:60]!r}... leaves no room for a product in "
                    f"{self._max_length} tokens. Shorten it, or raise `max_length`."
                )
        encoded = self.tokenizer(
            queries,
            [pair.product_text for pair in pairs],
            truncation="only_second",
            max_length=self._max_length,
        )
        tokens = [
            dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)
        ]
        return tokens, [bool(encoding.overflowing) for encoding in encoded.encodings]

    def logits(self, model: Any, tokens: Sequence[Tokens]) -> torch.Tensor:
        """A row for each pair in the order given, computed in batches of similar length."""
        lengths = [len(pair["input_ids"]) for pair in tokens]
        scoring_on_cpu = not (self._local.on_gpu or torch.is_grad_enabled())
        return in_batches(
            lambda batch: model(**self._padded(batch)).logits,
            tokens,
            lengths,
            self._local.batch_tokens,
            in_streams if scoring_on_cpu else map,
        )

    def _padded(self, tokens: list[Tokens]) -> dict[str, torch.Tensor]:
        fill = {"input_ids": self.tokenizer.pad_token_id or 0}
        return {
            name: padded([pair[name] for pair in tokens], fill.get(name, 0)).to(self._local.device)
            for name in tokens[0]
        }
