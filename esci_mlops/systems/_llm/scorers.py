"""Readout, generative and Qwen3-Reranker: the prompts, and how their answers are read."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import softmax

from esci_mlops.core.designs import FOUR_WAY, QUESTIONS, YES_NO, Design, state
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import Usage
from esci_mlops.runtime.local import LocalModel
from esci_mlops.runtime.templates import filled, qwen_reranker_template
from esci_mlops.systems._base import ANY_PAIR, Answers, Scorer
from esci_mlops.systems._llm._engine import Engine, LanguageModelSettings, Render
from esci_mlops.systems._llm._replies import stated_probabilities
from esci_mlops.systems._llm._server import ServerEngine
from esci_mlops.systems._llm._transformers import TransformersEngine
from esci_mlops.systems._llm._vllm import VllmEngine, vllm_is_installed

_PREFILL = "Best answer: ["
_REPLY_TOKENS = 20


class QuestionSettings(LanguageModelSettings):
    """
    Attributes:
        prompt: `question-first` lets prompts share far more work, and changes the answers.
    """

    prompt: Literal["study", "question-first"] = "study"


class RerankerSettings(LanguageModelSettings):
    instruction: str = (
        "Given an e-commerce shopping query, judge whether the product satisfies the query"
    )


def _engine(settings: LanguageModelSettings) -> Engine:
    if settings.url and settings.engine not in ("auto", "server"):
        raise UserError(f"`engine: {settings.engine}` takes no `url`. Remove one of the two.")
    if settings.url or settings.engine == "server":
        return ServerEngine(settings)
    local = LocalModel(settings)
    suits_vllm = vllm_is_installed() and str(local.device) == "cuda"
    if settings.engine == "vllm" or (settings.engine == "auto" and suits_vllm):
        return VllmEngine(settings, local)
    return TransformersEngine(settings, local)


class _LanguageModel(Scorer):
    identity: dict[str, Any]

    def __init__(self, settings: LanguageModelSettings) -> None:
        super().__init__(settings)
        self._engine = self._runs_on(_engine(settings))
        asked = settings.model_dump(include={"max_length", "options"})
        self.identity = self._engine.identity | asked

    @abstractmethod
    def _text(self, design: Design) -> Render:
        """What is written to the model about a pair."""

    def wording(self, design: Design) -> str:
        return self._text(design)(ANY_PAIR)

    def load(self) -> None:
        super().load()
        if not self.remote:
            self.warm_up()


class _NextToken(_LanguageModel):
    """Reads the probability of every answer's token from one forward pass."""

    def __init__(self, settings: LanguageModelSettings) -> None:
        super().__init__(settings)
        self.identity["tokenizer_revision"] = self._engine.checkpoint.revision
        self._labels: dict[Design, list[int]] = {}

    def load(self) -> None:
        for design in self.designs:
            self._label_tokens(design)
        super().load()

    def _prompt(self, design: Design) -> Render:
        return self._text(design)

    @abstractmethod
    def _answers(self, design: Design) -> list[str]:
        """What the model writes to choose each option."""

    def _label_tokens(self, design: Design) -> list[int]:
        if design not in self._labels:
            example = self._prompt(design)(Pair("a", "b"))
            self._labels[design] = self._engine.encoder.answer_tokens(
                example, self._answers(design)
            )
        return self._labels[design]

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        prompts = self._engine.encoder(pairs, self._prompt(design))
        logits = self._engine.label_logits(prompts.ids, self._label_tokens(design))
        return replace(logits, values=softmax(logits.values, axis=1), truncated=prompts.truncated)


class Readout(_NextToken):
    settings_type = QuestionSettings
    settings: QuestionSettings
    designs = QUESTIONS

    def wording(self, design: Design) -> str:
        return f"{super().wording(design)}\n\nThe reply is begun with: {_PREFILL}"

    def _text(self, design: Design) -> Render:
        listed = (f"[{n}] {option.description}" for n, option in enumerate(design.options, 1))
        options = "\n".join(["Options:", *listed])
        request = "Reply with the number of the single best option."
        return _message(self.settings, design, options, request)

    def _prompt(self, design: Design) -> Render:
        return self._engine.as_chat(self._text(design), _PREFILL)

    def _answers(self, design: Design) -> list[str]:
        return [str(n) for n, _ in enumerate(design.options, 1)]


class QwenReranker(_NextToken):
    """The prompt is plain text: the model's own chat template would drop query and product."""

    settings_type = RerankerSettings
    settings: RerankerSettings
    designs = (YES_NO,)

    def _text(self, design: Design) -> Render:
        return partial(filled, qwen_reranker_template(self.settings.instruction))

    def _answers(self, design: Design) -> list[str]:
        return design.keys


class Generative(_LanguageModel):
    """The model writes its answer and a confidence. An invalid reply counts as uniform."""

    settings_type = QuestionSettings
    settings: QuestionSettings
    designs = (FOUR_WAY,)

    def estimate(self, pairs: Sequence[Pair], design: Design) -> Usage:
        return super().estimate(pairs, design) + Usage(output_tokens=_REPLY_TOKENS * len(pairs))

    def _text(self, design: Design) -> Render:
        listed = (f"- {option.key}: {option.description}" for option in design.options)
        options = "\n".join(["Options (use the option id before the colon):", *listed])
        request = (
            'Respond with JSON only: {"answer": "<option id>", "confidence": <integer 0-100, '
            "your probability that the answer is correct>}"
        )
        return _message(self.settings, design, options, request)

    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        replies = self._engine.generate(pairs, self._text(design), design)
        stated = [stated_probabilities(text, design) for text in replies.texts]
        uniform = [1 / len(design.options)] * len(design.options)
        values = np.array([row or uniform for row in stated])
        invalid = [row is None for row in stated]
        return Answers(values, replies.usage, replies.truncated, invalid, model=replies.model)


def _message(settings: QuestionSettings, design: Design, options: str, request: str) -> Render:
    question = f"Question: {design.instructions}\n\n{options}\n\n{request}"
    if settings.prompt == "question-first":
        return lambda pair: f"{question}\n\n{state(*pair)}"
    return lambda pair: f"{state(*pair)}\n\n{question}"
