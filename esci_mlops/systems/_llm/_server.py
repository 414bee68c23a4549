"""An OpenAI-compatible server, such as vLLM's or llama.cpp's."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import Usage
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.runtime.prompts import Defuser, Tokens
from esci_mlops.systems._base import Answers
from esci_mlops.systems._endpoint import Endpoint, named_model, reported
from esci_mlops.systems._llm._engine import (
    MAX_NEW_TOKENS,
    Engine,
    LanguageModelSettings,
    Render,
    Replies,
)
from esci_mlops.systems._llm._replies import reply_schema

# llama.cpp cannot be asked for certain tokens, only for the likeliest ones.
_LIKELIEST = (100, 20_000)


class ServerEngine(Endpoint, Engine):
    _settings: LanguageModelSettings

    def __init__(self, settings: LanguageModelSettings) -> None:
        super().__init__(settings, settings.options)
        self.url = self.url.rstrip("/").removesuffix("/completions").removesuffix("/chat")
        self.identity = {"engine": "server", "url": self.url, "model": settings.model}

    @cached_property
    def checkpoint(self) -> Checkpoint:
        settings = self._settings
        try:
            if settings.tokenizer:
                return Checkpoint.resolve(settings.tokenizer)
            return Checkpoint.resolve(settings.model, settings.revision)
        except UserError as error:
            raise UserError(
                f"{error} If the server knows it by another name, set `tokenizer` to its hub name."
            ) from None

    def label_logits(self, prompts: Sequence[Tokens], labels: Tokens) -> Answers:
        (prompt,) = prompts
        usage = Usage()
        for likeliest in _LIKELIEST:
            request = {
                "prompt": prompt,
                "max_tokens": 1,
                "logprobs": len(labels),
                "logprob_token_ids": labels,
                "return_tokens_as_token_ids": True,
                "n_probs": likeliest,
            }
            with self.post(self._request(request), "/completions") as reply:
                usage += _usage(reply)
                found = _next_token_logprobs(reply["choices"][0].get("logprobs") or {})
                if set(labels) <= set(found):
                    logits = np.array([[found[label] for label in labels]], float)
                    return Answers(logits, usage, model=named_model(reply))
            if self.hosting.tariff:
                break  # A second try would be billed too.
        raise UserError(
            "The server did not give every label's probability. It must take token ids and "
            "`logprob_token_ids` (vLLM) or `n_probs` (llama.cpp); else use `kind: generative`."
        )

    def generate(self, pairs: Sequence[Pair], message: Render, design: Design) -> Replies:
        (pair,) = pairs
        schema = {"name": "relevance", "strict": True, "schema": reply_schema(design)}
        request = {
            "messages": [{"role": "user", "content": message(Defuser()(pair))}],
            "max_tokens": MAX_NEW_TOKENS,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "chat_template_kwargs": {"enable_thinking": False},
        }
        with self.post(self._request(request), "/chat/completions") as reply:
            text = reply["choices"][0]["message"]["content"] or ""
            return Replies([text], _usage(reply), model=named_model(reply))

    def _request(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"model": self._settings.model, "temperature": 0, **fields}


def _next_token_logprobs(logprobs: dict[str, Any]) -> dict[int, float]:
    if "content" in logprobs:  # llama.cpp
        return {one["id"]: one["logprob"] for one in logprobs["content"][0]["top_logprobs"]}
    named = (logprobs.get("top_logprobs") or [{}])[0]
    return {
        int(name.removeprefix("token_id:")): value
        for name, value in named.items()
        if name.startswith("token_id:")
    }


def _usage(reply: dict[str, Any]) -> Usage:
    return Usage(
        billed_tokens=reported(reply.get("usage"), "prompt_tokens"),
        output_tokens=reported(reply.get("usage"), "completion_tokens"),
    )
