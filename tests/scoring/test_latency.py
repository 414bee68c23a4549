"""What a system adds to a whole search. Waits set lower bounds; nothing here races a clock."""

import time
from collections import Counter

import pandas as pd
import pytest

from esci_mlops.systems._cross_encoder import CrossEncoder
from tests.support.app import write_plan
from tests.support.service import decide, rerank
from tests.support.tables import small_shop


def shop(queries, products):
    rows = [
        {"query": f"query {q}", "product_id": p, "title": f"product {p}", "label": "EI"[p % 2]}
        for q in range(queries)
        for p in range(products)
    ]
    pd.DataFrame(rows).to_csv("shop.csv", index=False)
    return "shop.csv"


def latency(app, system):
    metrics = app.run(system=system).data.metrics
    return [metrics.get(f"latency_{name}") for name in ("p50_ms", "p95_ms", "searches")]


def test_whole_searches_are_timed_one_at_a_time_for_free_and_the_result_is_kept(app, service):
    system = service.reranker(usd_per_1k_searches=2, requests_per_second=500)
    waits = {1: 1.0, 10: 0.2, 11: 0.2, 12: 0.2}  # The first request is the warm-up.
    service.reply = lambda r, h: time.sleep(waits.get(h.number, 0.02)) or rerank(r)
    plan = write_plan(data=shop(40, 10), systems={"ours": system, "bm25": {}})
    app("score", "--plan", plan)
    p50, p95, searches = first = latency(app, "ours")
    assert (20 <= p50 < 200 <= p95 < 1000, searches, len(service.requests)) == (True, 30, 40)
    assert pd.Series(service.arrivals[:31]).diff().min() >= 0.02
    run = app.run(system="ours").data
    assert run.metrics["seconds_per_pair"] < 0.02
    assert (run.metrics["requests_per_search"], run.metrics["max_searches_per_second"]) == (1, 500)
    assert run.tags["latency_machine"] == "Server: 127.0.0.1"
    assert run.tags["latency_date"] == time.strftime("%F", time.gmtime())
    assert latency(app, "bm25")[2] == 30

    app("score", "--plan", plan)
    assert (latency(app, "ours"), len(service.requests)) == (first, 40 + 3)


def test_a_search_of_many_requests_waits_for_all_and_a_cascade_is_timed_at_its_depth(app, service):
    service.reply = lambda request, handler: time.sleep(0.03) or decide(request)
    top = {"kind": "cascade", "first": "bm25", "second": "jev", "top_k": 2}
    systems = {"bm25": {}, "jev": service.system(concurrency=2), "top": top}
    plan = write_plan(data=shop(4, 8), systems=systems)
    estimated = app("score", "--plan", plan, "--dry-run")
    assert [line for line in estimated.splitlines() if "top" in line and " 40 " in line]
    app("score", "--plan", plan)
    assert latency(app, "jev")[0] >= 4 * 30
    assert latency(app, "jev")[0] > latency(app, "top")[0] >= 30
    assert Counter(Counter(r["state"] for r in service.requests).values()) == {1: 24, 2: 8}

    # At another depth every answer is kept, so nothing is paid and the latency is unknown.
    systems["top"]["top_k"] = 3
    app("score", "--plan", write_plan(data="shop.csv", systems=systems))
    assert (latency(app, "top"), len(service.requests)) == ([None] * 3, 40)


def test_waiting_between_searches_for_the_rate_limit_is_not_latency(app, service):
    systems = {"ours": service.reranker(requests_per_second=2)}
    app("score", "--plan", write_plan(data=shop(3, 2), systems=systems))
    assert latency(app, "ours")[0] < 400


def test_a_model_whose_answers_and_latency_are_kept_is_not_loaded(app, tiny_ranker, monkeypatch):
    systems = {"ours": {"kind": "cross-encoder", "model": tiny_ranker, "device": "cpu"}}
    plan = write_plan(data=shop(5, 4), systems=systems)
    app("score", "--plan", plan)
    first, metrics = latency(app, "ours"), app.run(system="ours").data.metrics
    assert first[2] == 4
    assert min(metrics["search_cpu_seconds"], metrics["search_cores"]) > 0

    monkeypatch.setattr(CrossEncoder, "load", lambda self: pytest.fail("It was loaded."))
    app("score", "--plan", plan)
    assert latency(app, "ours") == first


def test_time_that_other_programs_took_is_not_a_models_latency(app, tiny_ranker, monkeypatch):
    from esci_mlops.systems._cross_encoder import CrossEncoder

    answer = CrossEncoder.answer
    monkeypatch.setattr(CrossEncoder, "answer", lambda *given: time.sleep(0.3) or answer(*given))
    systems = {"model": {"kind": "cross-encoder", "model": tiny_ranker}}
    app("score", "--plan", write_plan(data=small_shop(queries=2), systems=systems))
    metrics = app.run(system="model").data.metrics
    assert metrics["latency_p50_ms"] <= 1000 * metrics["search_cpu_seconds"] + 1e-6
