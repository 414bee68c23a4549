import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from esci_mlops.metrics import holm, paired_tests
from tests.support.simulations import equally_good_systems, false_alarm_rate


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_holm_agrees_with_statsmodels(p):
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_holm_reproduces_the_papers_design_family():
    raw = [2, 6, 216, 296, 528, 588, 598, 744, 1046, 1832, 2092, 2514, 3528, 4054, 5678, 5924]
    raw += [6504, 6728, 7680, 7768, 8746]
    expected = [0.0042, 0.012, 0.4104, 0.5328, 0.8976, 0.9408, 0.9408] + [1] * 14
    assert holm(np.array(raw) / 10_000) == pytest.approx(expected)


@given(st.integers(15, 120), st.floats(-0.05, 0.05), st.integers(0, 1000))
def test_the_bootstrap_agrees_with_scipy(queries, shift, seed):
    differences = np.random.default_rng(seed).normal(shift, 0.15, queries)
    ours = paired_tests(differences[:, None], "bootstrap").iloc[0]
    theirs = stats.bootstrap([differences], np.mean, method="percentile", rng=seed)
    means = theirs.bootstrap_distribution
    interval = pytest.approx(theirs.confidence_interval, abs=0.2 * theirs.standard_error)
    assert [ours["ci_low"], ours["ci_high"]] == interval
    assert ours["p"] == pytest.approx(2 * min((means <= 0).mean(), (means >= 0).mean()), abs=0.05)


@pytest.mark.parametrize(("queries", "tolerance"), [(8, 1e-9), (12, 1e-9), (16, 0.01)])
def test_the_default_is_the_larger_of_the_bootstrap_and_scipys_sign_flip_test(queries, tolerance):
    differences = np.random.default_rng(queries).normal(0.06, 0.15, (queries, 3))
    flips = stats.permutation_test(
        [differences], np.mean, permutation_type="samples", n_resamples=np.inf
    )
    expected = np.maximum(flips.pvalue, paired_tests(differences, "bootstrap")["p"])
    assert paired_tests(differences)["p"].tolist() == pytest.approx(list(expected), abs=tolerance)


@pytest.mark.parametrize("test", ["bootstrap", "conservative"])
def test_identical_systems_do_not_differ(test):
    assert paired_tests(np.zeros((30, 1)), test).iloc[0].tolist() == [0, 0, 0, 1]


def test_the_floor_gives_the_papers_smallest_adjusted_p():
    assert holm(paired_tests(np.full((100, 26), 0.1), "bootstrap")["p"]) == pytest.approx(0.0026)


def test_a_result_does_not_depend_on_the_other_comparisons():
    differences = np.random.default_rng(0).normal(0, 0.1, (40, 5))
    alone, together = paired_tests(differences[:, :1]), paired_tests(differences)
    assert alone.iloc[0].tolist() == pytest.approx(together.iloc[0].tolist())


@pytest.mark.parametrize("queries", [10, 20, 50])
def test_only_the_default_holds_its_family_wise_level_on_few_queries(queries):
    repeats = 300
    ndcg = equally_good_systems("demo", queries, repeats)
    limit = stats.binom.ppf(0.95, repeats, 0.05) / repeats
    assert false_alarm_rate(ndcg, "conservative") <= limit
    if queries <= 20:
        assert false_alarm_rate(ndcg, "bootstrap") > limit
