"""What sentence-transformers keeps beside a checkpoint: pooling, further layers and prompts."""

from dataclasses import dataclass
from typing import Any

import torch
from safetensors.torch import load_file

from esci_mlops.runtime.checkpoint import Checkpoint

# Before version 5, each way of pooling had a flag.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


@dataclass(frozen=True)
class Module:
    """One step after the transformer. Its `kind` is the name of its class, such as `Dense`."""

    checkpoint: Checkpoint
    kind: str
    folder: str

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.checkpoint.read_json(f"{self.folder}/config.json"))

    @property
    def pooling(self) -> list[str]:
        """The ways of pooling, whose results are joined."""
        config = self.config
        flagged = [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)]
        modes = config.get("pooling_mode") or flagged or "mean"
        return [modes] if isinstance(modes, str) else list(modes)

    @property
    def activation(self) -> str:
        """The name of its class in `torch.nn`."""
        return str(self.config.get("activation_function", "Tanh")).rpartition(".")[2]

    def weights(self) -> dict[str, torch.Tensor]:
        """`weight` and, if it has one, `bias`."""
        if self.checkpoint.has(name := f"{self.folder}/model.safetensors"):
            saved = load_file(self.checkpoint.file(name))
        else:
            older = self.checkpoint.file(f"{self.folder}/pytorch_model.bin")
            saved = torch.load(older, map_location="cpu", weights_only=True)
        return {key.rpartition(".")[2]: tensor.float() for key, tensor in saved.items()}


def modules_of(checkpoint: Checkpoint) -> list[Module]:
    """The steps after the transformer, in order."""
    listed = checkpoint.read_json("modules.json") if checkpoint.has("modules.json") else []
    return [Module(checkpoint, one["type"].rpartition(".")[2], one["path"]) for one in listed[1:]]


def model_config(checkpoint: Checkpoint) -> dict[str, Any]:
    """Its `prompts`, `default_prompt_name` and `similarity_fn_name`, where it has them."""
    name = "config_sentence_transformers.json"
    return checkpoint.read_json(name) if checkpoint.has(name) else {}
