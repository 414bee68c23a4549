"""A sequence classifier that reads the query and the product together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field

from esci_mlops.core.designs import FOUR_WAY, NONE, Design, Option
from esci_mlops.core.errors import UserError
from esci_mlops.core.records import Names
from esci_mlops.core.study import ESCI_SPELLINGS
from esci_mlops.core.text import Pair
from esci_mlops.runtime.classifier import Classifier
from esci_mlops.runtime.first_token import finish_only_the_first_token
from esci_mlops.runtime.graphs import INPUTS, write_graph
from esci_mlops.runtime.int8 import ENGINE, Int8Model, kept_graph, write_int8_graph
from esci_mlops.runtime.local import LocalModel, LocalSettings
from esci_mlops.runtime.pair_reader import PairReader, TemplateReader
from esci_mlops.runtime.templates import is_template, own_template
from esci_mlops.runtime.unpadded import can_run_unpadded, remove_padding
from esci_mlops.systems._base import Answers, Pace, Scorer, Settings

GRADED = "graded"


class CrossEncoderSettings(Settings, LocalSettings):
    """
    Attributes:
        labels: The ESCI label of each output, for a checkpoint that does not name them.
        precision: `int8` is faster on a CPU, and changes the answers a little.
        template: The one text in which the model reads `{query}` and `{product}`.
        instruction: What a decoder's own template tells it to look for.
    """

    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"  # type: ignore[assignment]
    max_length: int = Field(256, ge=8)
    labels: Names = ()
    template: str | None = None
    instruction: str | None = None


class CrossEncoder(Scorer):
    """One logit is the score as it stands, and two give the log-odds of the second class.

    Four ESCI classes answer the four-way design. A checkpoint whose config.json has `gains` may
    have any classes, and ranks by those gains.
    """

    settings_type = CrossEncoderSettings
    settings: CrossEncoderSettings

    def __init__(self, settings: CrossEncoderSettings) -> None:
        super().__init__(settings)
        self._local = LocalModel(settings)
        checkpoint = self._local.checkpoint
        checkpoint.require_room(settings.max_length)
        gains = checkpoint.config.get("gains")
        self.classifier = Classifier(checkpoint)
        self._labels = _output_labels(self.classifier, gains, settings)
        self._template = _template(self.classifier, settings)
        self.designs = (_design(self._labels, gains),)
        self.hosting = self._local.hosting
        self.pace = Pace(batch_size=4096 if self._local.on_gpu else 256)
        self.identity = self._local.identity | {
            "max_length": settings.max_length,
            "labels": self._labels,
        }
        if self._template:
            self.identity["template"] = self._template
        self._int8 = settings.precision == "int8"
        if self._int8:
            self.identity["engine"] = ENGINE
        self._model: Any = None

    def problems(self) -> list[str]:
        if self._int8 and self._local.on_gpu:
            return ["`precision: int8` runs on a CPU only. Remove it, or set `device: cpu`."]
        return self._local.problems()

    def load(self) -> None:
        local, max_length = self._local, self.settings.max_length
        if self._template:
            self._reader: PairReader = TemplateReader(local, max_length, self._template)
        else:
            self._reader = PairReader(local, max_length)
        if self._int8:
            # A pair alone needs no mask, but a decoder cannot be traced without one.
            inputs = [name for name in self._inputs if name != "attention_mask" or self._template]
            graph = kept_graph(local.checkpoint.identity, self._traceable, inputs, max_length)
            self._model = Int8Model(graph)
        else:
            self._model = local.place(self.classifier.load(**local.load_options)).eval()
            self._reader.prepare(self._model)
            if can_run_unpadded(self._model):
                remove_padding(self._model)
            else:
                finish_only_the_first_token(self._model)
            _keep_logits_in_float32(self._model)
        self.warm_up()

    def close(self) -> None:
        self._model = None
        self._local.free_memory()

    @torch.inference_mode()
    def answer(self, pairs: Sequence[Pair], design: Design) -> Answers:
        if self._int8:
            tokens, truncated = self._reader.encode(pairs)
            logits = self._model.logits(tokens)
        else:
            logits, truncated = self._reader.read(self._model, pairs)
        return Answers(self._values(logits.cpu().double(), design).numpy(), truncated=truncated)

    def write_onnx(self, model: Path, tokenizer: Path, design: Design) -> None:
        """The loaded model with its score as the one output, and a tokenizer that cuts as here."""
        if self._template:
            raise UserError(
                "This model reads one templated text, and search engines give a model a query and "
                "a product apart. Put it behind the engine with `serve`."
            )
        gains = torch.tensor([[option.value] for option in design.options] or [[1]]).float()
        (write_int8_graph if self._int8 else write_graph)(
            self._traceable(),
            self._inputs,
            self.settings.max_length,
            model,
            finish=lambda logits: self._values(logits, design) @ gains,
        )
        self._reader.save_tokenizer(tokenizer)

    def _values(self, logits: torch.Tensor, design: Design) -> torch.Tensor:
        if design.options:
            return logits.softmax(dim=1)[:, [self._labels.index(key) for key in design.keys]]
        return logits @ torch.tensor(self.classifier.score_weights, dtype=logits.dtype)[:, None]

    @property
    def _inputs(self) -> list[str]:
        (tokens,), _ = self._reader.encode([Pair("a", "b")])
        return [name for name in INPUTS if name in tokens]

    def _traceable(self) -> Any:
        model = self.classifier.load(attn_implementation="eager").eval()
        self._reader.prepare(model)
        finish_only_the_first_token(model)
        return model


def _design(labels: list[str], gains: dict[str, float] | None) -> Design:
    if not gains:
        return FOUR_WAY if labels else NONE
    options = tuple(Option(label, label, gains[label]) for label in labels)
    name = FOUR_WAY.name if set(labels) == set(FOUR_WAY.keys) else GRADED
    return Design(name, "classes", options=options)


def _template(classifier: Classifier, settings: CrossEncoderSettings) -> str | None:
    """None for a model that reads a pair as its tokenizer joins it."""
    if settings.template and not is_template(settings.template):
        raise UserError("`template` must hold both {query} and {product}. Add the missing one.")
    trained_here = "gains" in classifier.checkpoint.config
    if not settings.template and classifier.is_decoder and not trained_here:
        return own_template(classifier.checkpoint, settings.instruction)
    if settings.instruction:
        raise UserError("Only a decoder's own template reads `instruction`. Remove it.")
    return settings.template


def _output_labels(
    classifier: Classifier, gains: dict[str, float] | None, settings: CrossEncoderSettings
) -> list[str]:
    """The label of each output in the model's order, or none for a reranker's score."""
    names = classifier.outputs
    if classifier.score_weights:
        return []
    if gains and set(names) == set(gains):
        return names
    if len(names) != len(FOUR_WAY.keys):
        raise UserError(
            f"{settings.model} is not a classifier with one logit, two classes or four ESCI "
            "classes. Give a trained cross-encoder; an embedding model takes `kind: bi-encoder`, "
            "and Qwen3-Reranker `kind: qwen-reranker`."
        )
    labels = [ESCI_SPELLINGS.get(name.lower(), "") for name in settings.labels or names]
    if sorted(labels) != sorted(FOUR_WAY.keys):
        raise UserError(
            f"The outputs of {settings.model} are called {', '.join(settings.labels or names)}. "
            "Say which ESCI label each is, in that order, as in `labels: [E, S, C, I]`."
        )
    return labels


def _keep_logits_in_float32(model: Any) -> None:
    """Half-precision logits take so few values that different products would tie."""
    *_, head = (module for module in model.modules() if isinstance(module, torch.nn.Linear))
    if head.out_features == model.config.num_labels:
        head.float().register_forward_pre_hook(lambda _, inputs: (inputs[0].float(),))
