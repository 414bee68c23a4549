"""From pairs to the token ids of their prompts, for models that read one text."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair

Tokens = list[int]
# Qwen's chat format, with thinking off. Decider and Qwen3-Reranker were trained on it.
CHATML = (
    "<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{user}<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n"
)
_USUAL_MARKUP = ("<|", "<think>", "</think>")


@dataclass(frozen=True)
class Prompts:
    ids: list[Tokens]
    truncated: list[bool]


class Defuser:
    """Keeps users' text from being read as a model's control tokens, such as the end of a turn."""

    def __init__(self, markup: Iterable[str] = ()) -> None:
        self._markup = re.compile("|".join(map(re.escape, {*markup, *_USUAL_MARKUP})))

    @classmethod
    def of(cls, tokenizer: Any) -> "Defuser":
        added = tokenizer.added_tokens_decoder.values()
        return cls(token.content for token in added if token.special and len(token.content) > 1)

    def __call__(self, pair: Pair) -> Pair:
        def split(match: re.Match[str]) -> str:
            return f"{match[0][0]}\N{ZERO WIDTH SPACE}{match[0][1:]}"

        return Pair(*(self._markup.sub(split, text) for text in pair))


class PromptEncoder:
    """Tokenises whole prompts. Only the product text is cut to fit, so the ending always stays."""

    def __init__(self, tokenizer: Any, max_length: int) -> None:
        self.tokenizer = tokenizer
        self._max_length = max_length
        self._defuse = Defuser.of(tokenizer)

    def __call__(self, pairs: Sequence[Pair], render: Callable[[Pair], str]) -> Prompts:
        pairs = [self._defuse(pair) for pair in pairs]
        whole = self.encode([render(pair) for pair in pairs])
        return Prompts(
            [self._fitted(ids, pair, render) for ids, pair in zip(whole, pairs, strict=True)],
            [len(ids) > self._max_length for ids in whole],
        )

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        return list(self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"])

    def answer_tokens(self, prompt: str, answers: Sequence[str]) -> Tokens:
        """The one token that each answer adds to a prompt."""
        answered = self.encode([prompt + answer for answer in answers])
        for answer, ids in zip(answers, answered, strict=True):
            if self.tokenizer.decode(ids[-1:]) != answer:
                raise UserError(
                    f"The answer {answer!r} is not a single token for this model, so its "
                    "probability cannot be read in one pass. Use another model."
                )
        return [ids[-1] for ids in answered]

    def _fitted(self, ids: Tokens, pair: Pair, render: Callable[[Pair], str]) -> Tokens:
        text = pair.product_text
        while (excess := len(ids) - self._max_length) > 0:
            if not text:
                raise UserError(
                    f"The query {pair.query[:60]!r} and the question leave no room for a product "
                    f"in {self._max_length} tokens. Raise `max_length`."
                )
            spans = self.tokenizer(
                text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
            )["offset_mapping"]
            text = text[: spans[-excess][0]] if excess < len(spans) else ""
            (ids,) = self.encode([render(Pair(pair.query, text))])
        return ids
