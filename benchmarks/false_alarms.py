"""How often each test names a false winner or loser among equally good systems.

python -m benchmarks.false_alarms [DATA]
"""

import sys

from esci_mlops.cli._terminal import show_table
from tests.support.simulations import equally_good_systems, false_alarm_rate, zipf

if __name__ == "__main__":
    rows = []
    for size in (10, 20, 30, 50, 100, 200):
        ndcg = equally_good_systems(sys.argv[1] if sys.argv[1:] else "demo", size, repeats=2000)
        rates = [false_alarm_rate(ndcg, test) for test in ("bootstrap", "conservative")]
        rates += [false_alarm_rate(ndcg, "conservative", zipf(size, s)) for s in (0.7, 1, 1.3)]
        rows.append([str(size), *(f"{rate:.1%}" for rate in rates)])
    show_table(
        "False alarms",
        ["Queries", "bootstrap", "conservative", "Zipf 0.7", "Zipf 1", "Zipf 1.3"],
        rows,
    )
