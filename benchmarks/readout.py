"""The readout through Transformers, beside one plain forward pass for each pair.

python -m benchmarks.readout
"""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks._timing import check_agreement, judged, loaded, pairs_of, race, scored
from esci_mlops.core.designs import FOUR_WAY
from esci_mlops.systems import Pair, Scorer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    pairs = pairs_of(judged(queries=3, candidates=20))
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    network = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    labels = tokenizer.convert_tokens_to_ids(list("1234"))

    @torch.inference_mode()
    def plainly(scorer: Scorer, pairs: list[Pair]) -> NDArray[np.float32]:
        prompts = map(scorer._prompt(FOUR_WAY), pairs)
        rows = [network(**tokenizer(p, return_tensors="pt")).logits[0, -1, labels] for p in prompts]
        return torch.stack(rows).softmax(1).numpy()

    for prompt in ("study", "question-first"):
        ours = loaded(kind="readout", model=MODEL, device="cpu", prompt=prompt)
        plainly(ours, pairs[:1])
        ways = {
            "esci-mlops": partial(scored, ours, pairs),
            "A pass for each pair": partial(plainly, ours, pairs),
        }
        check_agreement(*race(f"SmolLM2, prompt: {prompt}", len(pairs), ways).values(), 1e-4)


if __name__ == "__main__":
    main()
