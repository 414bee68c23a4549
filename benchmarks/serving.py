"""`serve` with MiniLM in int8, beside other rerank servers, over HTTP on loopback.

python -m benchmarks.serving [screen] [long] [short] [load]
"""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product

import numpy as np

from benchmarks._peer_servers import connected, infinity, libraries, llama_cpp, logits_from
from benchmarks._timing import MINILM, judged, loaded, scored
from esci_mlops.cli._terminal import say, show_table
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.systems import Pair

Search = dict[str, object]
Ask = Callable[..., np.ndarray]
LIBRARIES = ("PyTorch", "OpenVINO", "OpenVINO int8", "ONNX int8", "ONNX int8, signed", "FastEmbed")
SLOWEST_SECONDS = 0.3


def searches(count: int, products: int, text: str) -> list[Search]:
    """Some servers cannot cut a pair at 256 tokens, so all get texts that are cut already."""
    table, tokenizer, made = judged(), Checkpoint.resolve(MINILM).tokenizer(), []
    for start in table.reset_index().groupby("query_id").head(1).index[:count]:
        query, texts = table["query"].iloc[start], table[text].iloc[start : start + products]
        options = {"truncation": "only_second", "max_length": 256}
        ends = [
            e.offsets[-2][1] for e in tokenizer([(query, t) for t in texts], **options).encodings
        ]
        made.append(
            {"query": query, "documents": [t[:n] for t, n in zip(texts, ends, strict=True)]}
        )
    return made


def seconds(ask: Ask, search: Search) -> float:
    started = time.perf_counter()
    ask(**search)
    return time.perf_counter() - started


def screen() -> None:
    """Every peer at several settings, to find the fastest one whose answers are right."""
    sample, rows = searches(2, 30, "product_text"), []
    exact = loaded(kind="cross-encoder", model=MINILM, device="cpu")
    expected = scored(exact, [Pair(sample[0]["query"], text) for text in sample[0]["documents"]])

    def add(name: str, ask: Ask) -> None:
        gap = np.abs(ask(**sample[0]) - expected.ravel()).max()
        rows.append((seconds(ask, sample[1]), name, gap))

    with rivals() as (ours, peer):
        add("esci-mlops", ours)
        for name, size in product(LIBRARIES, (1, 4, 32)):
            add(f"{name}, batches of {size}", partial(peer, model=f"{name}/{size}"))
    others = [(infinity, *given) for given in product(("optimum", "torch"), (4, 32))]
    others += [(llama_cpp, *given) for given in product(("Q8_0", "F16"), (1, 8))]
    for start, *settings in others:
        with start(*settings) as client:
            add(f"{start.__name__} {settings}", partial(logits_from, client))
    show_table(
        "One search of 30 whole texts",
        ["", "ms", "Largest difference from float32"],
        ([name, f"{time * 1000:.0f}", f"{gap:.2f}"] for time, name, gap in sorted(rows)),
    )


@contextmanager
def rivals() -> Iterator[tuple[Ask, Ask]]:
    serve = [sys.executable, "-m", "esci_mlops", "serve", "--system", "minilm-int8"]
    with ExitStack() as stack:
        servers = connected(serve, "ours"), libraries(MINILM)
        yield tuple(partial(logits_from, stack.enter_context(server)) for server in servers)


def fastest(peer: Ask, sample: list[Search]) -> tuple[str, Ask]:
    """Of the two back ends that lead the screen, at the batch size that suits these searches."""
    names = [f"{name}/{size}" for name in LIBRARIES[-2:] for size in (1, 2, 4, 8)]
    ways = {name: partial(peer, model=name) for name in names}
    for ask in ways.values():
        ask(query="a", documents=["b"])
    return min(ways.items(), key=lambda way: sum(seconds(way[1], search) for search in sample))


def latency(text: str) -> None:
    rows = []
    with rivals() as (ours, peer):
        for products in (30, 10, 100):
            sample = searches(10 if products == 100 else 40, products, text)
            name, theirs = fastest(peer, sample[: max(1, 60 // products)])
            assert np.abs(ours(**sample[0]) - theirs(**sample[0])).max() < 1.5
            # The pause lets a server's threads stop spinning before the other is timed.
            times = [[time.sleep(0.05) or seconds(a, s) for a in (ours, theirs)] for s in sample]
            for share, (mine, other) in zip(
                (50, 95), np.percentile(times, (50, 95), 0), strict=True
            ):
                figures = f"{mine * 1000:.0f}", f"{other * 1000:.0f}", f"{other / mine:.2f}×"
                rows.append([f"{products} × {text}", f"{share}th", name, *figures])
    show_table("A search at a time, in ms", ["", "", "Peer", "Ours", "Theirs", "Ratio"], rows)


def with_callers(ask: Ask, sample: list[Search]) -> float:
    """The most searches a second in time, from callers that each wait for their reply."""
    best = 0.0
    for callers in range(1, 9):
        with ThreadPoolExecutor(callers) as pool:
            started = time.perf_counter()
            times = list(pool.map(partial(seconds, ask), sample))
        if np.percentile(times, 95) > SLOWEST_SECONDS:
            break
        best = max(best, len(sample) / (time.perf_counter() - started))
    return best


def load() -> None:
    sample = searches(60, 30, "title")
    with rivals() as (ours, peer):
        name, theirs = fastest(peer, sample[:4])
        mine, other = with_callers(ours, sample), with_callers(theirs, sample)
    say(f"Searches of 30 titles a second: {mine:.1f}; {name}: {other:.1f}")


PARTS = {
    "screen": screen,
    "long": partial(latency, "product_text"),
    "short": partial(latency, "title"),
    "load": load,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
