"""Checks the GPU's answers, then times scoring and training with ModernBERT-large beside the peers.

python -m benchmarks.cross_encoder_gpu [--tiny]    (--tiny only tries the script, on any machine)

It needs no network, MLflow or weights: the model is random, and its tokenizer is trained on the
pairs, with a vocabulary that gives them about as many tokens as the real one does. Without the real
data, the demo shop's shorter texts are used, and the rates do not compare with the study's.
"""

import sys
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import numpy as np
import torch
from scipy.special import log_softmax
from tokenizers import ByteLevelBPETokenizer, processors
from transformers import (
    ModernBertConfig,
    ModernBertForSequenceClassification,
    PreTrainedTokenizerFast,
)

from benchmarks import training_steps
from benchmarks._peers import MAX_LENGTH, Way, predict, studys_batching
from benchmarks._timing import REAL_DATA, loaded, pairs_of, race, scored
from esci_mlops.cli._terminal import show_table
from esci_mlops.core.designs import FOUR_WAY
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.systems import Pair, Scorer

LARGE = {"hidden_size": 1024, "intermediate_size": 2624, "num_hidden_layers": 28}
TINY = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
_VOCABULARY = 10_000
_STUDYS_PAIRS = 20_477


def save_random_model(folder: str, sizes: dict[str, int], pairs: list[Pair]) -> None:
    pieces = ByteLevelBPETokenizer()
    texts = {text for pair in pairs for text in pair}
    special = ["[PAD]", "[CLS]", "[SEP]"]
    pieces.train_from_iterator(sorted(texts), _VOCABULARY, 2, False, special)
    pieces.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer,
        pad_token="[PAD]",
        model_input_names=["input_ids", "attention_mask"],
    ).save_pretrained(folder)
    config = ModernBertConfig(
        **sizes,
        num_attention_heads=max(2, sizes["hidden_size"] // 64),
        classifier_pooling="mean",
        pad_token_id=0,
        id2label=dict(enumerate(FOUR_WAY.keys)),
    )
    torch.manual_seed(0)
    ModernBertForSequenceClassification(config).save_pretrained(folder)


def check_answers(ours: Scorer, folder: str, device: str, pairs: list[Pair]) -> None:
    """A random model's answers lie close together, so a fixed tolerance would pass anything. Ours
    must be about as near to float32 as plain Transformers is in bfloat16, one pair at a time."""
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)

    @torch.inference_mode()
    def one_by_one(dtype: str) -> np.ndarray:
        model = ModernBertForSequenceClassification.from_pretrained(folder, dtype=dtype).to(device)
        cut = {"truncation": "only_second", "max_length": MAX_LENGTH, "return_tensors": "pt"}
        logits = [model(**tokenizer(*pair, **cut).to(device)).logits for pair in pairs]
        return log_softmax(torch.cat(logits).double().cpu().numpy(), axis=1)

    exact = one_by_one("float32")
    error, usual = (
        np.abs(answers - exact).mean()
        for answers in (np.log(scored(ours, pairs)), one_by_one("bfloat16"))
    )
    print(
        f"Log-probabilities lie {error:.1e} from float32's; plain bfloat16's lie {usual:.1e}. "
        f"From pair to pair they vary by {exact.std(axis=0).mean():.1e}."
    )
    if not error <= 2 * usual:
        raise SystemExit("The answers are wrong.")


def time_searches(ways: Mapping[str, Way], searches: list[list[Pair]]) -> None:
    """Each is sent only once, since some kernels are slow on a shape that is new to them."""

    def percentiles(way: Way) -> list[str]:
        way(searches[0])
        seconds = [timeit(partial(way, search), number=1) for search in searches[1:]]
        return [f"{1000 * value:.1f}" for value in np.percentile(seconds, [50, 95])]

    rows = [[name, *percentiles(way)] for name, way in ways.items()]
    show_table("Milliseconds for a search of up to 30", ["", "Median", "95th percentile"], rows)


def main(folder: str, tiny: bool) -> None:
    data = REAL_DATA if Path(REAL_DATA).exists() else "demo"
    judged = load_collection(DataSpec(data=data)).judged
    pairs = pairs_of(judged)
    searches = [pairs_of(its.head(30)) for _, its in judged.groupby("query_id")]
    save_random_model(folder, TINY if tiny else LARGE, pairs)
    pairs = pairs[:200] if tiny else (pairs * 30)[:_STUDYS_PAIRS]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ours = loaded(kind="cross-encoder", model=folder, device=device)
    check_answers(ours, folder, device, pairs[:600])
    ways = {
        "esci-mlops": partial(scored, ours),
        "The study's batching": studys_batching(folder, device),
    }
    if find_spec("sentence_transformers"):
        for size in (32, 256):
            half = {"model_kwargs": {"dtype": "bfloat16"}}
            ways[f"predict, bfloat16, {size} at once"] = predict(folder, device, size, **half)
    time_searches(ways, searches[: 3 if tiny else 41])
    title = f"ModernBERT on {ours.hosting.device}, on {Path(data).name}"
    race(title, len(pairs), {name: partial(way, pairs) for name, way in ways.items()}, 2)
    print("The study scored 823 pairs a second on an H100 NVL. The goal is four times that.")
    ours.close()
    ways.clear()
    training_steps.main(data, folder, "2" if tiny else "20")


if __name__ == "__main__":
    if "--tiny" in sys.argv or torch.cuda.is_available():
        with TemporaryDirectory() as scratch:
            main(scratch, "--tiny" in sys.argv)
    else:
        print("There is no GPU, so nothing was measured.")
