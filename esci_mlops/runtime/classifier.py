"""A checkpoint as a Transformers sequence classifier, wherever its head is kept."""

import re
from typing import Any

import torch

from esci_mlops.core.errors import UserError
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.runtime.modules import Module, modules_of

_NAMES_THE_WORSE = re.compile(r"irrelevant|negative|false|no$|no[nt][ _-]?\w+", re.IGNORECASE)
_COMMON_ENCODERS = ("bert", "deberta-v2", "electra", "modernbert", "roberta", "xlm-roberta")


class Classifier:
    """Constructing one reads the checkpoint's configuration, and none of its weights.

    Attributes:
        outputs: What each logit is called, in order. Empty if the checkpoint has no head.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        config = checkpoint.config
        self._declared = "ForSequenceClassification" in str(config.get("architectures"))
        self._head = [] if self._declared else _separate_head(checkpoint)
        named = config.get("id2label") or {}
        self.outputs = [str(named[index]) for index in sorted(named, key=int)]
        if self._head:
            self.outputs = ["score"]
        elif self._declared and not named:  # Transformers does not save its default names.
            self.outputs = [f"LABEL_{index}" for index in range(config.get("num_labels", 2))]

    @property
    def has_head(self) -> bool:
        return self._declared or bool(self._head)

    @property
    def score_weights(self) -> list[float]:
        """A reranker's score is its logits times these: its one logit, or the log-odds of its
        second class. Empty for any other model."""
        if len(self.outputs) == 1:
            return [1.0]
        if len(self.outputs) != 2 or not self.has_head or self.checkpoint.config.get("gains"):
            return []
        return [1.0, -1.0] if _NAMES_THE_WORSE.match(self.outputs[1]) else [-1.0, 1.0]

    @property
    def is_decoder(self) -> bool:
        """It reads one text from left to right, and has no format for a pair."""
        model_type = self.checkpoint.config.get("model_type")
        if model_type in _COMMON_ENCODERS:  # Spares a slow import.
            return False
        from transformers.models.auto import modeling_auto as known

        return (
            model_type in known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
            and model_type not in known.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        )

    def load(self, headless: bool = False, **options: Any) -> Any:
        """The plain module, whose output has `logits`.

        Args:
            headless: Let the head be random, for training.
            options: Arguments of `from_pretrained`, or values to replace in the config.
        """
        from transformers import AutoModelForSequenceClassification

        options = {"dtype": torch.float32} | options
        if not self._head:
            optional = ("",) if headless else ()
            return self.checkpoint.load(AutoModelForSequenceClassification, optional, **options)
        pooling, *layers = self._head
        dense, norm, last = (layer.weights() for layer in layers)
        model = self.checkpoint.load(
            AutoModelForSequenceClassification,
            ("head.", "classifier."),
            num_labels=1,
            classifier_pooling=pooling.pooling[0],
            classifier_activation="gelu",
            classifier_bias="bias" in dense,
            **options,
        )
        # ModernBERT's norms may have no bias, so the last layer takes it in.
        last["bias"] = last.get("bias", 0) + last["weight"] @ norm["bias"]
        norm["bias"] = torch.zeros_like(norm["bias"])
        model.head.dense.load_state_dict(dense)
        model.head.norm.load_state_dict(norm, strict=False)
        model.classifier.load_state_dict(last)
        return model


def _separate_head(checkpoint: Checkpoint) -> list[Module]:
    """Ettin keeps the layers of ModernBERT's own head as sentence-transformers modules."""
    modules = modules_of(checkpoint)
    if not modules or modules[-1].kind != "Dense" or modules[-1].config["out_features"] != 1:
        return []
    kinds = [module.kind for module in modules]
    if kinds == ["Pooling", "Dense", "LayerNorm", "Dense"]:
        pooling, dense, _, last = modules
        if (
            (checkpoint.config.get("model_type"), checkpoint.config.get("norm_eps", 1e-5))
            == ("modernbert", 1e-5)
            and pooling.pooling in (["cls"], ["mean"])
            and (dense.activation, last.activation) == ("GELU", "Identity")
            and dense.config["in_features"] == dense.config["out_features"]
            and not (dense.config.get("use_residual") or last.config.get("use_residual"))
        ):
            return modules
    raise UserError(
        f"The head of {checkpoint.model} ({', '.join(kinds)}) is not laid out as Ettin's is. "
        "Serve the model with its own code, and use `kind: rerank` with that server's `url`."
    )
