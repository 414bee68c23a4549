"""The engine for machines without vLLM."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import torch

from esci_mlops.core.designs import Design
from esci_mlops.core.text import Pair
from esci_mlops.runtime.local import batches_by_length, padded
from esci_mlops.runtime.prompts import Tokens
from esci_mlops.systems._base import Answers, Pace
from esci_mlops.systems._llm._engine import MAX_NEW_TOKENS, LocalEngine, Render, Replies
from esci_mlops.systems._llm._replies import allowed_replies

_FP8_EXPANDED = 1.6  # Qwen3.8 needs 40 GB as FP8, and 64 GB in bfloat16.


class TransformersEngine(LocalEngine):
    name = "transformers"
    # A query's prompts start alike.
    pace = Pace(batch_size=256, one_query_per_batch=True)

    def problems(self) -> list[str]:
        unused = ["`options` has no effect on the Transformers engine. Remove it."]
        lacking = self._local.problems()
        if not lacking and self._expands_fp8():
            remedy = "install vLLM: on this GPU, Transformers expands FP8 weights to 16 bits"
            lacking = self._local.problems(growth=_FP8_EXPANDED, remedy=remedy)
        return (unused if self._settings.options else []) + lacking

    def _expands_fp8(self) -> bool:
        method = self.checkpoint.config.get("quantization_config", {}).get("quant_method")
        return method == "fp8" and self._local.capability < (8, 9)

    def load(self) -> None:
        from transformers import AutoModelForCausalLM, DynamicCache
        from transformers.cache_utils import DynamicLayer

        self._model = self._local.load(AutoModelForCausalLM)
        config = self._model.config
        # Recurrent and windowed layers keep other state, which is not known to be shareable.
        self._shares_prefixes = (
            getattr(config, "is_causal", True)
            and not getattr(self._model, "_is_stateful", False)
            and all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)
        )

    @torch.inference_mode()
    def label_logits(self, prompts: Sequence[Tokens], labels: Tokens) -> Answers:
        whole_head = self._model.get_output_embeddings()
        head = _LabelHead(whole_head, labels)
        self._model.set_output_embeddings(head)
        try:
            prefix = _shared_start(prompts) if self._shares_prefixes and len(prompts) > 1 else []
            cache = None
            if prefix:
                cache = self._forward([prefix], head, use_cache=True).cache
            rests = [ids[len(prefix) :] for ids in prompts]
            forward = partial(self._logits_after, cache, head)
            logits = self._local.in_batches(forward, rests, list(map(len, rests)))
        finally:
            self._model.set_output_embeddings(whole_head)
        return Answers(logits.cpu().double().numpy())

    def _logits_after(self, cache: Any, head: "_LabelHead", rows: list[Tokens]) -> torch.Tensor:
        if cache is not None:
            cache = copy.deepcopy(cache)
            cache.batch_repeat_interleave(len(rows))
        output = self._forward(rows, head, cache=cache, use_cache=cache is not None)
        logits: torch.Tensor = output.logits[:, 0]
        return logits

    def _forward(self, rows: list[Tokens], head: "_LabelHead", **options: Any) -> Any:
        # In a causal model no token sees the padding on its right, so none is masked.
        head.last_positions = [len(row) - 1 for row in rows]
        return self._model(input_ids=padded(rows, 0).to(self._local.device), **options)

    @torch.inference_mode()
    def generate(self, pairs: Sequence[Pair], message: Render, design: Design) -> Replies:
        prompts = self.encoder(pairs, self.as_chat(message))
        allowed = self.encoder.encode(allowed_replies(design))
        opening = _shared_start(allowed)  # It is forced, so it is read with the prompt.
        endings = [ids[len(opening) :] for ids in allowed]
        lengths = list(map(len, prompts.ids))
        texts = [""] * len(pairs)

        def write_replies() -> None:
            for batch in batches_by_length(lengths, self._local.batch_tokens):
                chosen = self._choose([prompts.ids[row] + opening for row in batch], endings)
                for row, ending in zip(batch, chosen, strict=True):
                    reply = opening + ending
                    texts[row] = self.encoder.tokenizer.decode(reply, skip_special_tokens=True)

        self._local.within_memory(write_replies, lengths)
        return Replies(texts, truncated=prompts.truncated)

    def _choose(self, rows: list[Tokens], endings: list[Tokens]) -> list[Tokens]:
        """Continue each row greedily, among the tokens that lead to one of the endings."""
        following = defaultdict(set)
        for ids in endings:
            for length, token in enumerate(ids):
                following[tuple(ids[:length])].add(token)
        end, start = self.encoder.tokenizer.eos_token_id, max(map(len, rows))

        def allowed_next(_: int, ids: torch.Tensor) -> list[int]:
            return list(following.get(tuple(ids[start:].tolist()), [end]))

        device = self._local.device
        generated = self._model.generate(
            input_ids=padded(rows, end, "left").to(device),
            attention_mask=padded([[1] * len(row) for row in rows], 0, "left").to(device),
            prefix_allowed_tokens_fn=allowed_next,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            max_new_tokens=MAX_NEW_TOKENS,
            eos_token_id=end,
            pad_token_id=end,
        )
        return list(generated[:, start:].tolist())


class _LabelHead(torch.nn.Module):
    """An output layer for the labels alone, at each row's last token, in float32."""

    def __init__(self, whole: torch.nn.Linear, labels: Tokens) -> None:
        super().__init__()
        self.weight = whole.weight[labels].float()
        self.bias = None if whole.bias is None else whole.bias[labels].float()
        self.last_positions: list[int] = []

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        last = hidden[range(len(hidden)), self.last_positions, None].float()
        return torch.nn.functional.linear(last, self.weight, self.bias)


def _shared_start(rows: Sequence[Tokens]) -> Tokens:
    """The tokens that all rows start with, leaving each at least one."""
    columns = zip(*(row[:-1] for row in rows), strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
