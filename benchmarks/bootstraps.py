"""26 paired bootstraps of 1,000 queries, beside `scipy.stats.bootstrap`, vectorised.

python -m benchmarks.bootstraps [DATA]
"""

import sys
import timeit

import numpy as np
from scipy import stats

from benchmarks._timing import REAL_DATA
from esci_mlops.cli._terminal import say, show_table
from esci_mlops.core.study import SEED
from esci_mlops.metrics import paired_tests
from tests.support.simulations import equally_good_systems

COMPARISONS, QUERIES, RESAMPLES = 26, 1000, 10_000


def main(data: str = REAL_DATA) -> None:
    ndcg = np.hstack(list(equally_good_systems(data, QUERIES, repeats=3)))
    differences = ndcg[:, 1 : COMPARISONS + 1] - ndcg[:, :1]
    by_comparison = np.ascontiguousarray(differences.T)

    def with_scipy(batch: int | None) -> object:
        return stats.bootstrap(
            [by_comparison],
            np.mean,
            n_resamples=RESAMPLES,
            batch=batch,
            vectorized=True,
            axis=-1,
            method="percentile",
            rng=SEED,
        )

    ours, theirs = paired_tests(differences, "bootstrap"), with_scipy(100)
    gap = np.abs(ours[["ci_low", "ci_high"]].to_numpy().T - theirs.confidence_interval)
    # With one seed the two draw the same resamples.
    if gap.max() > 1e-12:
        sys.exit(f"The intervals differ by {gap.max():.1e}.")

    work = {"esci-mlops": lambda: paired_tests(differences, "bootstrap")}
    work |= {f"SciPy, batch={n}": lambda n=n: with_scipy(n) for n in (None, 1000, 100, 10)}
    seconds = {name: min(timeit.repeat(call, number=1, repeat=5)) for name, call in work.items()}
    rows = ([n, f"{s:.3f}", f"{s / seconds['esci-mlops']:.1f}×"] for n, s in seconds.items())
    show_table("Best of five", ["", "Seconds", "Ratio"], rows)
    say(f"The intervals agree within {gap.max():.0e}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
