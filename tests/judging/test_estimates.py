"""Draws and their estimates, on a shop whose true labels are known."""

import numpy as np
import pandas as pd
import pytest

from esci_mlops.core.measures import Measure
from esci_mlops.judging._chances import chances, drawn
from esci_mlops.judging._returns import _shares_done
from esci_mlops.metrics import JudgedQueries, RankedPairs
from tests.support.sampling import Shop, favouring_the_second, judged_in_rounds, trials, useless

NOISE = {"poor": 3, "good": 1}


@pytest.fixture(scope="module")
def pairs():
    """Some queries have mostly good products and others few, as real ones do."""
    generator, query = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    gain = (generator.random(len(query)) < generator.beta(1, 1, 60)[query]) * 1.0
    ids = pd.Series(range(len(query))).astype(str).str.zfill(4)
    return pd.DataFrame(
        {"query_id": query.astype(str), "query": query.astype(str), "gain": gain}
        | {"pair_id": ids, "product_id": ids, "is_exact": gain > 0, "is_irrelevant": gain == 0}
        | {name: gain + generator.normal(0, noise, len(gain)) for name, noise in NOISE.items()}
    )


@pytest.fixture(scope="module")
def shop(pairs):
    return Shop.of(pairs, [pairs["poor"], pairs["good"]])


@pytest.mark.parametrize("name", ["sdcg@10", "p@3"])
@pytest.mark.parametrize("ties", ["average", "id", "place"])
def test_the_weights_of_pairs_add_up_to_the_ordinary_measure(pairs, name, ties):
    measure, ranking = Measure.parse(name), pairs.assign(score=pairs["good"].round())
    if ties == "place":  # With gaps, where results stand that nobody listed.
        ranking["place"] = 2 * ranking.groupby("query_id")["poor"].rank().astype(int)
    queries = JudgedQueries(pairs)
    ranked = RankedPairs(queries.ids, [ranking], ties)
    sums = ranked.by_query(ranked.weights(ranking, measure) * ranked.table.merge(pairs)["gain"])
    assert sums == pytest.approx(queries.measure(ranking, [measure], ties)[measure.column])


def test_each_pair_is_drawn_with_its_chance_and_the_sheet_has_the_size_asked_for():
    generator = np.random.default_rng(0)
    query, side = np.repeat(np.arange(50), 6), generator.random(300) < 0.5
    chance = chances(generator.random(300) ** 4, np.zeros(300), np.ones(300, bool), 80)
    draws = np.array([drawn(chance, query, side, 80, generator) for _ in range(1500)])
    assert (draws.sum(axis=1) == 80).all()
    assert 0 < (chance == 1).sum() < 80
    assert (
        abs(draws.mean(axis=0) - chance) <= 4 * np.sqrt(chance * (1 - chance) / 1500) + 0.002
    ).all()


def test_a_label_on_two_sheets_is_not_credited_to_the_one_that_nobody_filled_in():
    generator = np.random.default_rng(0)
    sheets = generator.random((4000, 3)) < 0.5
    done = (sheets & (generator.random((4000, 3)) < [0, 0.5, 1])).any(axis=1)
    assert _shares_done(sheets, done) == pytest.approx([0, 0.5, 1], abs=0.04)


@pytest.mark.parametrize(
    "case",
    [
        {"counts": [160, 40]},
        {"counts": [400], "done": 0.5},
        {"counts": [200], "zipf": True},
        {"counts": [200], "assistant": useless},
        {"counts": [200], "assistant": favouring_the_second},
    ],
    ids=["two rounds", "half a sheet", "zipf traffic", "useless assistant", "partial assistant"],
)
def test_estimates_are_unbiased_and_their_intervals_cover(shop, case):
    """The limits allow for the luck of so few repeats. The benchmark has the precise rates."""
    found = trials(shop, queries=150, repeats=200, **case)
    assert abs(found.bias) < found.width / 16
    assert found.coverage >= 0.91
    assert found.false_verdicts <= 0.08
    assert found.width <= found.first_rounds_width * (0.95 if case["counts"][1:] else 1)


def test_guesses_need_no_earlier_labels_and_good_ones_narrow_the_interval(shop):
    log, generator = shop.repeated(np.arange(600) % 60), np.random.default_rng(0)
    plain = judged_in_rounds(log, [600], generator, done=0.5)[0]
    labels, chance = plain.estimate.labels, plain.estimate.chance
    guessing_zero = np.diff(log.values(np.nan_to_num(labels) / chance.clip(1e-12)))
    assert plain.lead()[1] < 0.95 * guessing_zero.std() / np.sqrt(600)
    log.assisted = log.gains + generator.normal(0, 0.3, len(log.gains))
    assisted = judged_in_rounds(log, [600], generator, done=0.5)[0]
    assert assisted.lead()[1] < 0.75 * plain.lead()[1]
