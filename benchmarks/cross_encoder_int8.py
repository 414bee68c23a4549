"""Pairs a second in int8, beside sentence-transformers on ONNX Runtime and OpenVINO.

python -m benchmarks.cross_encoder_int8 [long] [short] [modernbert] [limit] [quality]
"""

import os
import sys
import time
import timeit
from functools import partial
from itertools import product

import numpy as np
from sklearn.metrics import ndcg_score

from benchmarks._peer_servers import libraries, logits_from
from benchmarks._peers import untrained_modernbert
from benchmarks._timing import MINILM, judged, loaded, pairs_of, race, scored
from esci_mlops.cli._terminal import say
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.runtime.graphs import runtime
from esci_mlops.systems import Pair

BACK_ENDS = ("OpenVINO int8", "ONNX int8", "ONNX int8, signed")
BATCH_SIZES = (1, 4, 32)
PRECISIONS = ("int8", "float32")


def compare(title: str, model: str, pairs: list[Pair], repeats: int = 2) -> None:
    """Each peer's batch size is its fastest on a part of the pairs."""
    ours, exact = (
        loaded(kind="cross-encoder", model=model, device="cpu", precision=p) for p in PRECISIONS
    )
    with libraries(model) as client:

        def theirs(name: str, pairs: list[Pair]) -> np.ndarray:
            return logits_from(client, model=name, pairs=pairs)

        seconds = {}
        for name, size in product(BACK_ENDS, BATCH_SIZES):
            theirs(f"{name}/{size}", pairs[:1])
            started = time.perf_counter()
            theirs(f"{name}/{size}", pairs[::4])
            seconds[name, size] = time.perf_counter() - started
        ways = {"esci-mlops, int8": partial(scored, ours, pairs)}
        for name in BACK_ENDS:
            size = min(BATCH_SIZES, key=lambda size, name=name: seconds[name, size])
            ways[f"{name}, batches of {size}"] = partial(theirs, f"{name}/{size}", pairs)
        results = race(title, len(pairs), ways, repeats)
    expected = scored(exact, pairs).ravel()
    for name, logits in results.items():
        say(f"{name}: correlation with float32 {np.corrcoef(logits.ravel(), expected)[0, 1]:.4f}")


def limit(pairs: list[Pair]) -> None:
    """How fast it would be if nothing but its eight-bit products took any time."""
    import onnx

    onnxruntime = runtime()

    checkpoint = Checkpoint.resolve(MINILM)
    sizes = ("hidden_size", "intermediate_size", "num_hidden_layers")
    width, inner, layers = map(checkpoint.config.get, sizes)
    encoded = checkpoint.tokenizer()(list(map(tuple, pairs)), truncation=True, max_length=256)
    tokens = round(np.mean(list(map(len, encoded.input_ids))))
    one = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> product (uint8[M, K] x) => (int32[M, N] y) '
        "{ y = MatMulInteger(x, w) }"
    )
    one.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((width, inner), "i1"), "w"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(one.SerializeToString(), options)
    run = partial(session.run, None, {"x": np.ones((tokens, width), np.uint8)})
    rate = tokens * width * inner / min(timeit.repeat(run, number=10, repeat=20)) * 10
    products = tokens * (layers - 1) * (4 * width * width + 2 * width * inner)
    say(
        f"One core does {rate / 1e9:.0f} billion eight-bit products a second. A pair of {tokens} "
        f"tokens needs {products / 1e9:.2f}, so the limit is "
        f"{rate * os.cpu_count() / products:.0f} pairs a second."
    )


def quality() -> None:
    table = judged()
    pairs, ndcg = pairs_of(table), {}
    scores = {
        precision: scored(loaded(kind="cross-encoder", model=MINILM, precision=precision), pairs)
        for precision in PRECISIONS
    }
    with libraries(MINILM) as client:
        scores |= {name: logits_from(client, model=f"{name}/1", pairs=pairs) for name in BACK_ENDS}
    for name, logits in scores.items():
        queries = table.assign(score=logits.ravel()).groupby("query_id")
        ndcg[name] = np.mean([ndcg_score([q["gain"]], [q["score"]], k=10) for _, q in queries])
        say(f"nDCG@10 on all {len(table):,} pairs, {name}: {ndcg[name]:.5f}")
    if ndcg["int8"] < ndcg["float32"] - 0.005:
        sys.exit("int8 loses more than 0.005.")


def sample(count: int, text: str = "product_text") -> list[Pair]:
    table = judged().sample(count, random_state=1)
    return list(map(Pair, table["query"], table[text]))


PARTS = {
    "long": lambda: compare("MiniLM, whole texts", MINILM, sample(400)),
    "short": lambda: compare("MiniLM, titles", MINILM, sample(800, "title")),
    "modernbert": lambda: compare("ModernBERT-base", untrained_modernbert(), sample(40), 1),
    "limit": lambda: limit(sample(400)),
    "quality": quality,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
