"""Simulated systems whose truth is known, for checking error rates. The benchmarks use them too."""

import numpy as np
from numpy.typing import NDArray

from esci_mlops.core.measures import NDCG_AT_10
from esci_mlops.core.study import SEED
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.metrics import (
    ALPHA,
    JudgedQueries,
    ShortfallBounds,
    cheapest,
    holm,
    paired_tests,
    shrunken_gains,
)

SYSTEMS = 12
_RANKINGS = 200


def equally_good_systems(
    data: str, queries: int, repeats: int, systems: int = SYSTEMS
) -> NDArray[np.float64]:
    """nDCG@10 by repeat, query and system. Each system sees the true gain through equal noise."""
    generator = np.random.default_rng([SEED, queries])
    pairs = max(load_collection(DataSpec(data=data)).judgements.by_locale.values(), key=len)
    scores = pairs["gain"].to_numpy() + generator.normal(0, 0.9, (_RANKINGS, len(pairs)))
    pool = np.array(
        [
            JudgedQueries(pairs).measure(pairs.assign(score=s), [NDCG_AT_10])["ndcg_at_10"].dropna()
            for s in scores
        ]
    )
    rankings = generator.integers(_RANKINGS, size=(repeats, queries, systems))
    return pool[rankings, generator.integers(pool.shape[1], size=(repeats, queries, 1))]


def false_alarm_rate(ndcg: NDArray[np.float64], test: str, weights=None) -> float:
    """The share of repeats in which any system differs significantly from the first."""
    families = (
        paired_tests(n[:, 1:] - n[:, :1], test, seed, weights) for seed, n in enumerate(ndcg)
    )
    return float(np.mean([(holm(family["p"]) < ALPHA).any() for family in families]))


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
    chosen = (cheapest(costs, n.mean(axis=0), ShortfallBounds(n).at_most <= MARGIN) for n in ndcg)
    return float(np.mean([position not in (None, 0) for position in chosen]))


def zipf(queries: int, exponent: float = 1) -> Floats:
    return 1 / np.arange(1.0, queries + 1) ** exponent


def best_bets(values: Floats) -> NDArray[np.intp]:
    """In each repeat, the system with the best shrunken gain past the margin; else the first."""
    gains = np.array([shrunken_gains(one[:, 1:] - one[:, :1], MARGIN) for one in values])
    return np.where(gains.max(axis=1) > MARGIN, gains.argmax(axis=1) + 1, 0)
