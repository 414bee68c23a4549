"""How often each test names a false winner or loser among equally good systems.

python -m benchmarks.false_alarms [DATA]
"""

import sys

import numpy as np
from numpy.typing import NDArray

from esci_mlops.cli._terminal import show_table
from esci_mlops.core.study import SEED
from esci_mlops.data import DataSpec, load_judgements
from esci_mlops.metrics import ALPHA, holm, paired_tests, per_query

SYSTEMS = 12
_RANKINGS = 200


def equally_good_systems(data: str, queries: int, repeats: int) -> NDArray[np.float64]:
    """nDCG@10 by repeat, query and system. Each system sees the true gain through equal noise."""
    generator = np.random.default_rng([SEED, queries])
    pairs = max(load_judgements(DataSpec(data=data)).by_locale.values(), key=len)
    scores = pairs["gain"].to_numpy() + generator.normal(0, 0.9, (_RANKINGS, len(pairs)))
    pool = np.array(
        [per_query(pairs, pairs.assign(score=s))["ndcg_at_10"].dropna() for s in scores]
    )
    rankings = generator.integers(_RANKINGS, size=(repeats, queries, SYSTEMS))
    return pool[rankings, generator.integers(pool.shape[1], size=(repeats, queries, 1))]


def false_alarm_rate(ndcg: NDArray[np.float64], test: str) -> float:
    """The share of repeats in which any system differs significantly from the first."""
    families = (paired_tests(n[:, 1:] - n[:, :1], test, seed) for seed, n in enumerate(ndcg))
    return float(np.mean([(holm(family["p"]) < ALPHA).any() for family in families]))


if __name__ == "__main__":
    rows = []
    for size in (10, 20, 30, 50, 100, 200):
        ndcg = equally_good_systems(sys.argv[1] if sys.argv[1:] else "demo", size, repeats=2000)
        rates = [false_alarm_rate(ndcg, test) for test in ("bootstrap", "conservative")]
        rows.append([str(size), *(f"{rate:.1%}" for rate in rates)])
    show_table("False alarms", ["Queries", "bootstrap", "conservative"], rows)
