"""How often the best bet leaves production for an equal system, and finds a better one.

python -m benchmarks.best_bets [DATA]
"""

import sys

import numpy as np

from esci_mlops.cli._terminal import show_table
from tests.support.simulations import best_bets, equally_good_systems

if __name__ == "__main__":
    rows = []
    for size in (30, 50, 100, 200):
        equal = equally_good_systems(
            sys.argv[1] if sys.argv[1:] else "demo", size, 2000, systems=13
        )
        ahead = equal + 0.03 * (np.arange(13) == 1)
        rates = [best_bets(equal) != 0, best_bets(ahead) == 1, best_bets(ahead[..., :2]) == 1]
        spread = (equal[..., 1] - equal[..., 0]).std()
        rows.append([str(size), f"{spread:.3f}", *(f"{rate.mean():.1%}" for rate in rates)])
    headers = [
        "Queries",
        "Spread",
        "Switches among 12 equal",
        "Finds 0.03 among 12",
        "Finds it alone",
    ]
    show_table("Best bets", headers, rows)
