"""How a cross-encoder reads pairs, in scoring and in training alike."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.runtime.local import LocalModel, in_streams, padded
from esci_mlops.runtime.prompts import PromptEncoder
from esci_mlops.runtime.templates import filled
from esci_mlops.runtime.unpadded import is_unpadded, unpadded_logits

Tokens = dict[str, list[int]]
_PAIRS_TOKENISED_AT_ONCE = 512


class PairReader:
    """Reads pairs in the tokenizer's own format for two texts."""

    def __init__(self, local: LocalModel, max_length: int) -> None:
        self.tokenizer = local.tokenizer()
        self._local = local
        self._max_length = max_length
        self._pad_id: int = self.tokenizer.pad_token_id or 0

    def prepare(self, model: Any) -> None:
        """Fit a freshly loaded model to the batches that it will be given."""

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

    def save_tokenizer(self, path: Path) -> None:
        """As the one file that the `tokenizers` library reads, set to cut as `encode` does."""
        from tokenizers import Tokenizer

        copy = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
        copy.enable_truncation(self._max_length, strategy="only_second")
        copy.enable_padding(pad_id=self._pad_id, pad_token=copy.id_to_token(self._pad_id))
        copy.save(str(path))

    def read(self, model: Any, pairs: Sequence[Pair]) -> tuple[torch.Tensor, list[bool]]:
        """Each pair's logits, and whether its product text was cut."""
        if self._local.on_gpu:
            return self.read_ahead(model, pairs)
        tokens, truncated = self.encode(pairs)
        return self.logits(model, tokens), truncated

    def read_ahead(
        self, model: Any, pairs: Sequence[Pair], at_once: int = _PAIRS_TOKENISED_AT_ONCE
    ) -> tuple[torch.Tensor, list[bool]]:
        """`read`, with a thread that tokenises later pairs while the device scores earlier ones."""
        order = np.argsort([-len(pair.query) - len(pair.product_text) for pair in pairs])
        parts = np.split(order, range(at_once, len(order), at_once))
        logits, truncated = [], []
        with ThreadPoolExecutor(1) as ahead:
            for tokens, cut in ahead.map(lambda part: self.encode([pairs[n] for n in part]), parts):
                logits.append(self.logits(model, tokens))
                truncated += cut
        places = order.argsort().tolist()
        return torch.cat(logits)[places], [truncated[place] for place in places]

    def logits(self, model: Any, tokens: Sequence[Tokens]) -> torch.Tensor:
        """A row for each pair in the order given, computed in batches of similar length."""
        lengths = [len(pair["input_ids"]) for pair in tokens]
        scoring_on_cpu = not (self._local.on_gpu or torch.is_grad_enabled())
        spread = in_streams if scoring_on_cpu else map
        return self._local.in_batches(partial(self._forward, model), tokens, lengths, spread)

    def _forward(self, model: Any, batch: list[Tokens]) -> torch.Tensor:
        if is_unpadded(model):
            return unpadded_logits(model, [pair["input_ids"] for pair in batch])
        logits: torch.Tensor = model(**self._padded(batch)).logits
        return logits

    def _padded(self, tokens: list[Tokens]) -> dict[str, torch.Tensor]:
        fill = {"input_ids": self._pad_id}
        return {
            name: padded([pair[name] for pair in tokens], fill.get(name, 0)).to(self._local.device)
            for name in tokens[0]
        }


class TemplateReader(PairReader):
    """Reads each pair as one text, to which no special tokens are added."""

    def __init__(self, local: LocalModel, max_length: int, template: str) -> None:
        super().__init__(local, max_length)
        self._encoder = PromptEncoder(self.tokenizer, max_length)
        self._render = partial(filled, template)

    def prepare(self, model: Any) -> None:
        """A decoder scores its last token that is not padding, so both must agree on that id."""
        config = model.config.get_text_config()
        config.use_cache = False
        if config.pad_token_id is None:
            (ids,) = self._encoder([Pair("a", "b")], self._render).ids
            spare = [*self.tokenizer.all_special_ids, 0, 1]
            config.pad_token_id = next(token for token in spare if token != ids[-1])
        self._pad_id = config.pad_token_id

    def encode(self, pairs: Sequence[Pair]) -> tuple[list[Tokens], list[bool]]:
        prompts = self._encoder(pairs, self._render)
        tokens = [{"input_ids": ids, "attention_mask": [1] * len(ids)} for ids in prompts.ids]
        return tokens, prompts.truncated
