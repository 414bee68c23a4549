import numpy as np
import pytest
from scipy import stats

from esci_mlops.metrics import ShortfallBounds, cheapest, on_frontier
from tests.support.simulations import MARGIN, equally_good_systems, hard_cases, wrong_rate

# nDCG@10 from the paper's Table 2 and US$ per 1,000 queries from its Table 6, by design.
PAPER = {
    "jev": [(0.801, 0.51), (0.791, 0.48), (0.797, 0.37)],
    "clef": [(0.809, 1.00), (0.801, 0.97), (0.808, 0.76)],
    "clef-flash": [(0.802, 0.37), (0.799, 0.35), (0.803, 0.29)],
    "decider": [(0.822, 0.98), (0.819, 0.97), (0.820, 0.76)],
    "decider-api": [(0.819, 0.14), (0.820, 0.14), (0.821, 0.10)],
    "qwen-readout": [(0.807, 6.60), (0.801, 6.53), (0.806, 3.02)],
    "gemma-readout": [(0.786, 1.32), (0.781, 1.32), (0.780, 0.88)],
    "qwen-generative": [(0.761, 1.56)],
    "gemma-generative": [(0.763, 0.83)],
    "qwen-reranker": [(0.787, 0.04)],
    "modernbert": [(0.780, 0.02)],
    "bm25": [(0.707, np.nan)],
    "random": [(0.583, np.nan)],
}


def test_the_papers_figures_give_the_papers_frontier():
    names = [(system, at) for system, rows in PAPER.items() for at in range(len(rows))]
    quality, costs = np.concatenate(list(PAPER.values())).T
    assert {names[at] for at in np.flatnonzero(on_frontier(costs, quality))} == {
        ("modernbert", 0),
        ("qwen-reranker", 0),
        ("decider-api", 2),
        ("decider", 0),
    }


def test_equal_systems_share_the_frontier_and_an_unknown_cost_beats_nothing():
    costs, quality = np.array([(1, 0.8), (1, 0.8), (2, 0.8), (np.nan, 0.9)]).T
    assert on_frontier(costs, quality).tolist() == [True, True, False, False]


def test_an_unknown_cost_is_never_taken_for_the_cheapest():
    costs, quality = np.array([(np.nan, 0.8), (np.nan, 0.9), (5, 0.7), (0, 0.1)]).T
    assert cheapest(costs, quality, np.array([True, True, True, False])) == 2
    assert cheapest(costs, quality, np.array([True, True, False, False])) == 1
    assert cheapest(costs, quality, np.zeros(4, bool)) is None


def test_a_bound_is_students_with_bonferroni_and_a_term_for_skewness():
    ndcg = np.random.default_rng(0).beta([1, 1, 5], [5, 1, 1], size=(500, 3)) * [1, 0.4, 0.2]
    level = 1 - 0.05 / 3

    def bound(lead):
        student = stats.ttest_1samp(lead, 0, alternative="less").confidence_interval(level).high
        skew = max(stats.moment(lead, 3) / lead.var(), 0)
        return student + skew * (stats.norm.ppf(level) ** 2 + 2) / (3 * len(lead))

    expected = [max(bound(ndcg[:, r] - ndcg[:, s]) for r in {0, 1, 2} - {s}) for s in (0, 2)]
    assert ShortfallBounds(ndcg).at_most[[0, 2]] == pytest.approx(expected)


@pytest.mark.parametrize("losses", [3, 10, 30])
def test_the_bound_on_rare_losses_is_near_the_exact_one(losses):
    ndcg = np.full((2000, 2), 0.9)
    ndcg[:losses, 1] -= 0.4
    exact = stats.binomtest(losses, 2000).proportion_ci(0.95).high
    assert ShortfallBounds(ndcg).at_most[1] == pytest.approx(0.4 * exact, rel=0.06)


def test_few_queries_cannot_show_that_two_systems_never_differ():
    assert ShortfallBounds(np.full((50, 2), 0.7)).at_most.min() > MARGIN
    assert ShortfallBounds(np.full((200, 2), 0.7)).at_most.max() < MARGIN


@pytest.mark.parametrize("queries", [10, 100, 300])
def test_a_system_beyond_the_margin_is_recommended_at_most_one_time_in_twenty(queries):
    cases = hard_cases(equally_good_systems("demo", queries, repeats=400))
    rates = {case: wrong_rate(ndcg) for case, ndcg in cases.items()}
    assert max(rates.values()) <= 0.05, rates


def test_the_quoted_number_of_queries_usually_settles_it():
    generator = np.random.default_rng(1)

    def sample(queries):
        return 0.7 + generator.normal([0, -0.003], 0.05, (queries, 2))

    pilot = [0.7, 0.697] + 0.05 * stats.zscore(sample(100))
    first = ShortfallBounds(pilot)
    assert first.at_most[1] > MARGIN
    needed = int(first.queries_needed(MARGIN)[1])
    settled = [ShortfallBounds(sample(needed)).at_most[1] <= MARGIN for _ in range(200)]
    assert 0.7 < np.mean(settled) < 0.92
