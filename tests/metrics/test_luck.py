"""Error rates by simulation. `python -m benchmarks.best_bets` gives them more exactly."""

import numpy as np
import pytest

from esci_mlops.metrics import paired_tests, shrunken_gains
from tests.support.simulations import best_bets, equally_good_systems, false_alarm_rate, zipf


@pytest.mark.parametrize("queries", [30, 100])
def test_twelve_systems_equal_to_production_seldom_lead_to_a_switch(queries):
    assert (best_bets(equally_good_systems("demo", queries, 300, systems=13)) != 0).mean() <= 0.2


def test_a_clear_gain_keeps_its_size_and_a_lucky_one_does_not():
    noise = np.random.default_rng(0).normal(0, 0.1, (100, 12))
    differences = noise - noise.mean(axis=0) + [0.2, 0.015, *[0] * 10]
    clear, lucky, *_ = shrunken_gains(differences, margin=0.01)
    assert clear == pytest.approx(0.2, abs=0.002)
    assert lucky < 0.01


def test_tests_keep_their_level_under_zipf_weights():
    assert false_alarm_rate(equally_good_systems("demo", 60, 150), "conservative", zipf(60)) <= 0.05


def test_equal_weights_and_unmeasured_queries_change_nothing():
    differences = np.random.default_rng(0).normal(0.02, 0.1, (40, 1))
    padded = np.vstack([differences, [[np.nan], [5]]])
    weighted = paired_tests(padded, weights=np.array([3.0] * 41 + [0]))
    assert weighted.equals(paired_tests(differences))
