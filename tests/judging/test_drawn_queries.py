"""Queries that are drawn from the traffic stand for all of it, once."""

import numpy as np
import pandas as pd
import pytest

from esci_mlops.data import DataSpec, graded, load_collection
from esci_mlops.data._drawn_queries import by_priority
from tests.support.shops import truth

RANKS = np.arange(1, 5001)
LOG = pd.DataFrame({"query": [f"Query {n}" for n in RANKS], "searches": 10**6 // RANKS})


def test_each_querys_weight_is_its_searches_on_average():
    searches, generator, sums = 1 / RANKS[:30], np.random.default_rng(0), np.zeros(30)
    for _ in range(10_000):
        rows, chance = by_priority(searches, generator.random(30), 8)
        sums[rows] += searches[rows] / chance
    assert sums / 10_000 == pytest.approx(searches, rel=0.1)


def test_traffic_is_not_counted_twice_and_judged_queries_stand_for_themselves():
    settings = {"data": truth(3), "traffic": LOG, "traffic_queries": 1000}
    collection = load_collection(DataSpec(**settings))
    weights = collection.queries.set_index("query")["searches"]
    assert len(weights) == 1003
    assert weights[["query 0", "query 1", "query 2"]].tolist() == [0, 10**6, 10**6 // 2]
    top = weights[[int(query[6:]) <= 100 for query in weights.index]].sum() / weights.sum()
    assert top == pytest.approx(LOG["searches"][:100].sum() / LOG["searches"].sum(), abs=0.02)

    # Neither labels for the drawn queries nor reading the log again changes what they stand for.
    labels = pd.DataFrame({"query": weights.index[:900], "product_id": "P", "label": "Exact"})
    for later in (
        load_collection(DataSpec(**settings, labels=labels)),
        graded(collection, DataSpec(traffic=LOG)),
    ):
        assert later.queries.set_index("query")["searches"].equals(weights)
