"""How often the recommended system is worse than the best by more than the margin.

python -m benchmarks.wrong_recommendations [DATA]
"""

import sys

from esci_mlops.cli._terminal import show_table
from tests.support.simulations import equally_good_systems, hard_cases, wrong_rate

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
