"""How many labels a draw saves, and whether its intervals can be trusted.

python -m benchmarks.judging [SCORES.parquet]

The real pairs are scored once, which takes a few minutes. A file that is named keeps the scores.
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._timing import MINILM, judged, loaded, pairs_of, scored
from esci_mlops.cli._terminal import show_table
from esci_mlops.core.measures import NDCG_AT_10
from esci_mlops.metrics import JudgedQueries
from tests.support.sampling import Shop, favouring_the_second, judged_in_rounds, trials, useless

LOG, LABELS, BEST_NDCG = 2000, 1000, 0.82
SYSTEMS = {
    "bm25": {"kind": "bm25", "tokens": "bigrams"},
    "minilm": {"kind": "cross-encoder", "model": MINILM},
    "bm25-language": {"kind": "bm25", "tokens": "language"},
    "minilm-64": {"kind": "cross-encoder", "model": MINILM, "max_length": 64},
}
CASES = {
    "200 labels": {"counts": [200]},
    "1,000 labels": {"counts": [1000]},
    "Two rounds, 200 and 100": {"counts": [200, 100]},
    "Half of a sheet of 400": {"counts": [400], "done": 0.5},
    "Half of two sheets of 200": {"counts": [200, 200], "done": 0.5},
    "200, Zipf traffic": {"counts": [200], "zipf": True},
    "200, a useless assistant": {"counts": [200], "assistant": useless},
    "200, one that favours MiniLM": {"counts": [200], "assistant": favouring_the_second},
}


def scored_pairs(file: Path | None) -> pd.DataFrame:
    pairs = pd.read_parquet(file) if file and file.exists() else judged()
    for name in SYSTEMS.keys() - set(pairs.columns):
        scorer = loaded(**SYSTEMS[name]).in_locale("us")
        pairs[name] = scored(scorer, pairs_of(pairs))[:, 0]
    if file:
        pairs.to_parquet(file)
    return pairs


def noise_of_the_best(pairs: pd.DataFrame) -> float:
    """That through which the true gains rank as well as the study's best model does."""
    queries, luck = JudgedQueries(pairs), np.random.default_rng(0).normal(size=(5, len(pairs)))
    levels = np.linspace(0.5, 1.5, 11)
    rankings = ([pairs.assign(score=pairs["gain"] + one * x) for x in luck] for one in levels)
    ndcg = [
        np.mean([queries.measure(ranking, [NDCG_AT_10])[NDCG_AT_10.column] for ranking in its])
        for its in rankings
    ]
    return float(np.interp(BEST_NDCG, ndcg[::-1], levels[::-1]))


def savings(pairs: pd.DataFrame, systems: list[str], noise: float | None) -> list[str]:
    """For the median pair of systems: the queries that would give the same standard error if they
    were judged whole, in labels, over those that were drawn."""
    shop, generator = Shop.of(pairs, [pairs[name] for name in systems]), np.random.default_rng(0)
    true, count = shop.values(shop.gains), pairs["query_id"].nunique()
    log, rivals = shop.repeated(np.arange(LOG) % count), list(combinations(range(len(systems)), 2))
    variances = []
    for _ in range(40):
        if noise:
            log.assisted = log.gains + generator.normal(0, noise, len(log.gains))
        outcome = judged_in_rounds(log, [LABELS], generator)[0]
        variances.append([outcome.lead(*pair)[1] ** 2 for pair in rivals])
    spreads = [np.var(true[:, one] - true[:, other]) for one, other in rivals]
    queries = np.median(spreads / np.mean(variances, axis=0))
    return [f"{queries * size / count / LABELS:.1f}×" for size in (len(pairs), len(shop.gains))]


if __name__ == "__main__":
    pairs = scored_pairs(Path(sys.argv[1]) if sys.argv[1:] else None)
    noises = {"none": None, "as good as the study's best": noise_of_the_best(pairs)}
    show_table(
        f"Labels saved: {LABELS:,} drawn from {LOG:,} queries",
        ["Systems", "Assistant", "Against whole queries", "Against pooled top tens"],
        (
            [str(count), name, *savings(pairs, list(SYSTEMS)[:count], noise)]
            for count in (2, 4)
            for name, noise in noises.items()
        ),
    )
    shop = Shop.of(pairs, [pairs["bm25"], pairs["minilm"]])
    found = {name: trials(shop, 500, repeats=1000, seed=1, **case) for name, case in CASES.items()}
    show_table(
        "MiniLM against BM25 on 500 queries, 1,000 times",
        ["", "Coverage", "False verdicts", "Bias", "Width", "After one round"],
        (
            [name, *(f"{x:.1%}" for x in one[:2]), *(f"{x:.4f}" for x in one[2:])]
            for name, one in found.items()
        ),
    )
