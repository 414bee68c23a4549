"""The usual ways of running a cross-encoder."""

import shutil
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from esci_mlops._plumbing.environment import home
from esci_mlops.systems import Pair

Way = Callable[[list[Pair]], NDArray[Any]]
MAX_LENGTH = 256


def studys_batching(model: str, device: str = "cpu") -> Way:
    """Batches of 128 in the file's order, padded to the longest; on a GPU, with bf16 autocast."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForSequenceClassification.from_pretrained(model, dtype="float32").to(device)

    @torch.inference_mode()
    def logits(pairs: list[Pair]) -> NDArray[Any]:
        outputs = []
        for start in range(0, len(pairs), 128):
            queries, texts = map(list, zip(*pairs[start : start + 128], strict=True))
            inputs = tokenizer(
                queries, texts, truncation=True, max_length=MAX_LENGTH, padding=True
            ).convert_to_tensors("pt")
            with torch.autocast(device, torch.bfloat16, enabled=device != "cpu"):
                outputs.append(network(**inputs.to(device)).logits.float().cpu().numpy())
        return np.concatenate(outputs)

    logits([Pair("a", "b")])
    return logits


def predict(model: str, device: str = "cpu", batch_size: int = 32, **options: Any) -> Way:
    """sentence-transformers, whose default batch size is 32."""
    from sentence_transformers import CrossEncoder

    peer = CrossEncoder(
        model, device=device, max_length=MAX_LENGTH, activation_fn=torch.nn.Identity(), **options
    )
    peer.predict([("a", "b")])
    return lambda pairs: peer.predict(
        list(map(tuple, pairs)), batch_size=batch_size, show_progress_bar=False
    )


def untrained_modernbert() -> str:
    """ModernBERT-base with a random head, which takes no more or less time than a trained one."""
    if not (folder := home() / "peers" / "modernbert").exists():
        name = "answerdotai/ModernBERT-base"
        torch.manual_seed(0)
        network = AutoModelForSequenceClassification.from_pretrained(name, num_labels=1)
        network.save_pretrained(folder)
        for file in ("tokenizer.json", "tokenizer_config.json"):  # As older versions read them.
            shutil.copy(hf_hub_download(name, file), folder)
    return str(folder)
