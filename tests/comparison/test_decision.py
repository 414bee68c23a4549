"""Production stays unless something is better, and a choice fits the shop's limits."""

import pytest

import esci_mlops
from esci_mlops.comparison import Limits
from esci_mlops.core.designs import NONE
from esci_mlops.core.predictions import predictions_table
from esci_mlops.core.runs import RunKey, RunRecord
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.store import Store
from tests.support.runs import logging_runs
from tests.support.shops import seeing, truth


def log_systems(queries, **systems):
    """Each is how noisily it sees the labels, and its metrics."""
    collection = load_collection(DataSpec(data=truth(queries)))
    pairs = collection.judged
    with logging_runs(Store(), collection) as log:
        for seed, (name, (noise, metrics)) in enumerate(systems.items()):
            scores = pairs[[]].assign(score=seeing(noise, seed)("", pairs["title"].tolist()))
            log(
                RunKey(name, NONE.name, "default"),
                predictions_table(pairs, scores.to_numpy(), NONE),
                metrics=metrics,
            )


def chosen(**options):
    answer = esci_mlops.compare(**options).answers["default"]
    return answer.system, answer.certainty


def test_production_of_unknown_cost_stays_when_a_cheap_rival_is_as_good(app):
    log_systems(250, production=(0.001, {}), cheap=(0.001, {"usd_per_1k_queries": 0.001}))
    assert chosen() == ("production", "shown")


def test_limits_rule_systems_out_and_an_unknown_latency_does_not_fit(app):
    log_systems(
        40,
        production=(5, {}),
        fast=(0.7, {"latency_p95_ms": 40, "usd_per_1k_queries": 0.01}),
        slow=(0.3, {"latency_p95_ms": 900, "usd_per_1k_queries": 2}),
        untimed=(0, {"usd_per_1k_queries": 9}),
    )
    assert chosen()[0] == "untimed"
    assert chosen(max_latency_ms=1000)[0] == "slow"
    assert chosen(searches_per_month=1e6, max_usd_per_month=100)[0] == "fast"
    findings = esci_mlops.compare(max_latency_ms=10)
    assert findings.answers["default"].system == "production"
    assert findings.report.comparison.decisions[0].forgone[0].name == "untimed"
    assert "--searches-per-month" in app.fails("compare", "--max-usd-per-month=5")


@pytest.mark.parametrize(
    ("searches", "metrics", "usd"),
    [
        (1e6, {"usd_per_1k_queries": 2}, 2000),
        # One core is always on, however little it is used.
        (1e6, {"usd_per_1k_queries": 0.0045, "search_cpu_seconds": 0.33}, 36),
        # The peak is 19.3 searches a second, which keep 6.4 cores busy.
        (1e7, {"usd_per_1k_queries": 0.0045, "search_cpu_seconds": 0.33}, 7 * 36),
        (
            1e6,
            {"usd_per_1k_queries": 2.1, "vendor_usd_per_1k_queries": 2, "search_gpu_seconds": 0.1},
            3800,
        ),
    ],
)
def test_vendors_are_paid_by_use_and_machines_by_the_month(searches, metrics, usd):
    prices = {"usd_per_core_hour": "0.05", "usd_per_gpu_hour": "2.5"}
    run = RunRecord(RunKey("a", "none", "us"), prices, metrics=metrics | {"queries": 100})
    assert Limits(searches_per_month=searches).usd_per_month(run) == pytest.approx(usd)
