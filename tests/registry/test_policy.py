import numpy as np
import pytest
from statsmodels.stats.power import TTestPower

from esci_mlops.comparison._evidence import Pairing
from esci_mlops.comparison._policy import Policy, load_policy


def judged(policy=None, **gains_by_locale):
    parts = {None: np.concatenate(list(gains_by_locale.values()))}
    parts |= gains_by_locale if len(gains_by_locale) > 1 else {}
    pairings = [Pairing("old", locale, 0.5 + its, 0.5 + 0 * its) for locale, its in parts.items()]
    return (policy or load_policy(None)).judge(pairings)


def gains(mean, queries):
    """With exactly this mean, and a standard deviation of 0.1."""
    noise = np.random.default_rng(0).normal(size=queries)
    return mean + 0.1 * (noise - noise.mean()) / noise.std(ddof=1)


def test_the_bundled_policy_is_what_an_empty_one_means():
    assert load_policy(None) == Policy()


@pytest.mark.parametrize(
    ("mean", "outcome"),
    [(0.05, "passed"), (0.01, "undecided"), (0, "undecided"), (-0.05, "refused")],
)
def test_only_a_significant_gain_passes(mean, outcome):
    assert judged(us=gains(mean, 50)).outcome == outcome


def test_a_loss_in_one_locale_outweighs_the_gain_over_all():
    locales = {"us": gains(0.1, 200), "jp": gains(-0.05, 40)}
    verdict = judged(**locales)
    assert (verdict.outcome, len(verdict.findings)) == ("refused", 1)
    assert "over old in jp is -0.0500" in verdict.findings[0]
    assert judged(Policy(max_locale_loss=0.04), **locales).outcome == "passed"
    assert judged(Policy(max_locale_loss=None), **locales).outcome == "passed"


def test_min_gain_moves_the_bar_either_way():
    assert judged(Policy(min_gain=0.04), us=gains(0.05, 50)).outcome == "undecided"
    assert judged(Policy(min_gain=-0.04), us=gains(0, 50)).outcome == "passed"


def test_the_queries_needed_agree_with_statsmodels():
    verdict = judged(us=gains(0.01, 50))
    expected = TTestPower().solve_power(0.1, alpha=0.05, power=0.8)
    assert verdict.queries_needed == pytest.approx(expected, rel=0.01)
    assert f"About {verdict.queries_needed} in all" in verdict.findings[0]


def test_one_query_decides_nothing():
    verdict = judged(us=np.array([0.4]))
    assert (verdict.outcome, verdict.queries_needed) == ("undecided", None)
