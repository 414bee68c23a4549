"""How often the recommended system is worse than the best by more than the margin.

python -m benchmarks.wrong_recommendations [DATA]
"""

import sys

import numpy as np
from numpy.typing import NDArray

from benchmarks.false_alarms import equally_good_systems
from esci_mlops.cli._terminal import show_table
from esci_mlops.core.study import SEED
from esci_mlops.metrics import Standing, cheapest

MARGIN = 0.01
GAP = 1.01 * MARGIN  # Just too far behind, which is the hardest to notice.

Floats = NDArray[np.float64]


def hard_cases(equal: Floats, losses: tuple[float, ...] = (0.1, 0.3, 0.5)) -> dict[str, Floats]:
    """nDCG@10 by repeat, query and system. The first system is the best, and the only right one."""
    generator = np.random.default_rng(SEED)
    behind = GAP * (np.arange(equal.shape[2]) > 0)
    # Variants of one model share most of their luck on a query.
    similar = 0.9 * equal[..., :1] + 0.1 * equal - behind
    cases = {"12 unrelated": equal - behind, "12 similar": similar, "2 similar": similar[..., :2]}
    for loss in losses:
        rare = loss * (generator.random(equal.shape) < behind / loss)
        cases[f"12, rare losses of {loss}"] = equal[..., :1] - rare
        cases[f"2, rare losses of {loss}"] = (equal[..., :1] - rare)[..., :2]
    return cases


def wrong_rate(ndcg: Floats) -> float:
    """The best system is the dearest, so any other that seems close enough is recommended."""
    costs = np.arange(ndcg.shape[2], 0, -1.0)
    chosen = (cheapest(costs, n.mean(axis=0), Standing(n).at_most <= MARGIN) for n in ndcg)
    return float(np.mean([position not in (None, 0) for position in chosen]))


if __name__ == "__main__":
    sizes = (10, 30, 100, 200, 300, 500, 1000)
    data = sys.argv[1] if sys.argv[1:] else "demo"
    rows: dict[str, list[str]] = {}
    for size in sizes:
        equal = equally_good_systems(data, size, repeats=2000)
        # The last loss is larger than the bounds allow for, and shows where they fail.
        for case, ndcg in hard_cases(equal, (0.1, 0.3, 0.5, 1)).items():
            rows.setdefault(case, [case]).append(f"{wrong_rate(ndcg):.1%}")
    show_table("Wrong recommendations, by queries", ["Systems", *map(str, sizes)], rows.values())
