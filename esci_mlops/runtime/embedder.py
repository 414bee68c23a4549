"""Texts to vectors, as a checkpoint's sentence-transformers modules prescribe."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from esci_mlops.core.errors import UserError
from esci_mlops.runtime.local import LocalModel, in_streams, padded
from esci_mlops.runtime.modules import Module, modules_of

_LAYERS = {"Dense", "LayerNorm", "Normalize"}
# Each takes the vectors of one text's tokens.
_POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.amax(0),
    "mean": lambda tokens: tokens.mean(0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(0) / len(tokens) ** 0.5,
}


class Embedder:
    """Constructing one reads the checkpoint's configuration, and none of its weights."""

    def __init__(self, local: LocalModel, max_length: int | None) -> None:
        self._local = local
        checkpoint = local.checkpoint
        if not (modules := modules_of(checkpoint)):
            raise UserError(
                f"{checkpoint.model} has no modules.json to say how it pools. Give a "
                "sentence-transformers model; a reranker takes `kind: cross-encoder`."
            )
        self._pooling, *self._layers = modules
        name = "sentence_bert_config.json"
        self._reading = checkpoint.read_json(name) if checkpoint.has(name) else {}
        if not self._is_supported():
            raise UserError(
                f"The modules of {checkpoint.model} ({', '.join(one.kind for one in modules)}) are "
                "not supported. Serve it with its own code, and use `kind: rerank` with its `url`."
            )
        self._modes = self._pooling.pooling
        self._pools_prompt = self._pooling.config.get("include_prompt", True)
        self._max_length = max_length or self._reading.get("max_seq_length")
        self._model: Any = None

    def load(self) -> None:
        from transformers import AutoModel

        self._tokenizer = self._local.tokenizer()
        positions = self._local.checkpoint.config.get("max_position_embeddings", 512)
        self._max_length = self._max_length or min(self._tokenizer.model_max_length, positions)
        self._model = self._local.load(AutoModel, optional=("pooler.",))
        self._steps = [_step(layer, self._local.device) for layer in self._layers]

    def close(self) -> None:
        self._model = None
        self._local.free_memory()

    @torch.inference_mode()
    def embed(self, texts: Sequence[str], prompt: str) -> tuple[Tensor, list[bool]]:
        """Each text's vector, on the host, and whether the text was cut."""
        encoded = self._encode([prompt + text for text in texts])
        rows = encoded["input_ids"]
        skipped = 0
        if prompt and not self._pools_prompt:
            (ids,) = self._encode([prompt])["input_ids"]
            skipped = len(ids) - (ids[-1] in self._tokenizer.all_special_ids)
        spread = map if self._local.on_gpu else in_streams
        forward = partial(self._pooled, skipped)
        vectors = self._local.in_batches(forward, rows, list(map(len, rows)), spread)
        for step in self._steps:
            vectors = step(vectors)
        return vectors.cpu(), [bool(encoding.overflowing) for encoding in encoded.encodings]

    def _encode(self, texts: list[str]) -> Any:
        if self._reading.get("do_lower_case"):
            texts = [text.lower() for text in texts]
        return self._tokenizer(texts, truncation=True, max_length=self._max_length)

    def _pooled(self, skipped: int, rows: list[list[int]]) -> Tensor:
        device = self._local.device
        hidden = self._model(
            input_ids=padded(rows, self._tokenizer.pad_token_id or 0).to(device),
            attention_mask=padded([[1] * len(row) for row in rows], 0).to(device),
        ).last_hidden_state.float()
        texts = (tokens[skipped : len(row)] for tokens, row in zip(hidden, rows, strict=True))
        return torch.stack(
            [torch.cat([_POOLINGS[mode](tokens) for mode in self._modes]) for tokens in texts]
        )

    def _is_supported(self) -> bool:
        dense = [layer for layer in self._layers if layer.kind == "Dense"]
        return (
            self._pooling.kind == "Pooling"
            and set(self._pooling.pooling) <= set(_POOLINGS)
            and {layer.kind for layer in self._layers} <= _LAYERS
            and all(hasattr(torch.nn, layer.activation) for layer in dense)
            and not any(layer.config.get("use_residual") for layer in dense)
            and not any(layer.config["out_features"] == 1 for layer in dense)
            and "message" not in self._reading.get("modality_config", {})
        )


def _step(layer: Module, device: torch.device) -> Callable[[Tensor], Tensor]:
    if layer.kind == "Normalize":
        return functional.normalize
    weights = {name: tensor.to(device) for name, tensor in layer.weights().items()}
    weight, bias = weights["weight"], weights.get("bias")
    if layer.kind == "LayerNorm":
        return lambda vectors: functional.layer_norm(vectors, weight.shape, weight, bias)
    activation = getattr(torch.nn, layer.activation)()
    return lambda vectors: activation(functional.linear(vectors, weight, bias))
