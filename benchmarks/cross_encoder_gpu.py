"""ModernBERT-large in bfloat16 on a GPU, with random weights and no network or MLflow.

python -m benchmarks.cross_encoder_gpu [--tiny]    (--tiny only tries the script, on any machine)

The tokenizer is trained on the pairs themselves, with a vocabulary that gives them about as many
tokens as the real one does. Without the real data, the demo shop's shorter texts are used.
"""

import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from scipy.special import softmax
from tokenizers import ByteLevelBPETokenizer, processors
from transformers import (
    ModernBertConfig,
    ModernBertForSequenceClassification,
    PreTrainedTokenizerFast,
)

from benchmarks._peers import predict, studys_batching
from benchmarks._timing import REAL_DATA, check_agreement, loaded, pairs_of, race, scored
from esci_mlops.core.designs import FOUR_WAY
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.systems import Pair

LARGE = {"hidden_size": 1024, "intermediate_size": 2624, "num_hidden_layers": 28}
TINY = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
_VOCABULARY = 10_000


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


def main(folder: str, tiny: bool) -> None:
    data = REAL_DATA if Path(REAL_DATA).exists() else "demo"
    pairs = pairs_of(load_collection(DataSpec(data=data)).judged)
    save_random_model(folder, TINY if tiny else LARGE, pairs)
    pairs = pairs[:200] if tiny else (pairs * 30)[:20_477]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ours = loaded(kind="cross-encoder", model=folder, device=device)
    ways = {
        "esci-mlops": partial(scored, ours),
        "The study's batching": studys_batching(folder, device),
    }
    if find_spec("sentence_transformers"):
        ways["predict, bfloat16"] = predict(folder, device, model_kwargs={"dtype": "bfloat16"})
    title = f"ModernBERT on {ours.hosting.device}"
    results = race(title, len(pairs), {n: partial(way, pairs) for n, way in ways.items()}, 2)
    probabilities, *others = results.values()
    for logits in others:
        check_agreement(probabilities, softmax(logits, axis=1), 0.05)


if __name__ == "__main__":
    if "--tiny" in sys.argv or torch.cuda.is_available():
        with TemporaryDirectory() as scratch:
            main(scratch, "--tiny" in sys.argv)
    else:
        print("There is no GPU, so nothing was measured.")
