"""What a scorer needs of a language model, wherever it runs."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pydantic import PositiveInt

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.core.usage import Usage
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.runtime.local import LocalModel, LocalSettings
from esci_mlops.runtime.prompts import PromptEncoder, Tokens
from esci_mlops.systems._base import Answers, Backend, Settings
from esci_mlops.systems._endpoint import EndpointSettings

MAX_NEW_TOKENS = 96
Render = Callable[[Pair], str]
_PLACEHOLDER = "\N{OBJECT REPLACEMENT CHARACTER}"


class LanguageModelSettings(Settings, LocalSettings, EndpointSettings):
    """
    Attributes:
        engine: `auto` is the server if there is a `url`, else vLLM where it can run.
        tokenizer: The hub name or folder of a server's model, if it is served as another name.
        options: Added to vLLM's arguments, or to each request to a server.
    """

    engine: Literal["auto", "vllm", "transformers", "server"] = "auto"
    max_length: PositiveInt = 8192
    tokenizer: str | None = None
    options: dict[str, Any] = {}


@dataclass(frozen=True)
class Replies:
    texts: list[str]
    usage: Usage = field(default_factory=Usage)
    truncated: Sequence[bool] = ()
    model: str | None = None


class Engine(Backend):
    """
    Attributes:
        identity: What can change an answer on this engine.
    """

    identity: dict[str, Any]

    def __init__(self, settings: LanguageModelSettings) -> None:
        self._settings = settings

    @property
    @abstractmethod
    def checkpoint(self) -> Checkpoint:
        """Where its tokenizer is."""

    @abstractmethod
    def label_logits(self, prompts: Sequence[Tokens], labels: Tokens) -> Answers:
        """Each label's logit as the next token, up to a constant for each prompt."""

    @abstractmethod
    def generate(self, pairs: Sequence[Pair], message: Render, design: Design) -> Replies:
        """The greedy reply to each pair's message, held to the design's `reply_schema`."""

    @cached_property
    def encoder(self) -> PromptEncoder:
        return PromptEncoder(self.checkpoint.tokenizer(), self._settings.max_length)

    def as_chat(self, message: Render, prefill: str = "") -> Render:
        """One user message in the model's chat format, with thinking off."""
        before, after = self._chat_frame
        return lambda pair: f"{before}{message(pair)}{after}{prefill}"

    @cached_property
    def _chat_frame(self) -> list[str]:
        tokenizer = self.encoder.tokenizer
        if not tokenizer.chat_template:
            raise UserError(
                f"{self.checkpoint.model} has no chat template. Give an instruction-tuned model."
            )
        frame: str = tokenizer.apply_chat_template(
            [{"role": "user", "content": _PLACEHOLDER}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return frame.split(_PLACEHOLDER)


class LocalEngine(Engine):
    """An engine in this process."""

    name: str

    def __init__(self, settings: LanguageModelSettings, local: LocalModel) -> None:
        super().__init__(settings)
        self._local = local
        self._model: Any = None
        self.hosting = local.hosting
        self.identity = local.identity | {"engine": self.name}

    @property
    def checkpoint(self) -> Checkpoint:
        return self._local.checkpoint

    def close(self) -> None:
        self._model = None
        self._local.free_memory()
