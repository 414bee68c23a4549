"""Cross-encoders in float32 on a CPU, beside the study's batching and sentence-transformers.

python -m benchmarks.cross_encoder_cpu
"""

from functools import partial

from benchmarks._peers import predict, studys_batching, untrained_modernbert
from benchmarks._timing import MINILM, check_agreement, judged, loaded, pairs_of, race, scored


def compare(title: str, model: str, queries: int, repeats: int) -> None:
    pairs = pairs_of(judged(queries, candidates=20))
    ways = {
        "esci-mlops": partial(scored, loaded(kind="cross-encoder", model=model, device="cpu")),
        "The study's batching": studys_batching(model),
        "predict": predict(model),
    }
    results = race(title, len(pairs), {n: partial(w, pairs) for n, w in ways.items()}, repeats)
    ours, *others = results.values()
    for theirs in others:
        check_agreement(ours, theirs, 1e-4)


if __name__ == "__main__":
    compare("MiniLM, one query", MINILM, queries=1, repeats=5)
    compare("MiniLM", MINILM, queries=25, repeats=1)
    compare("ModernBERT-base", untrained_modernbert(), queries=6, repeats=1)
