"""Paid systems end to end, against a loopback service."""

import resource
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
import tenacity

from esci_mlops._plumbing import pacing
from esci_mlops.workflows.lineup import Lineup
from tests.support.app import command_line, free_port, wait_until, write_plan
from tests.support.service import KEY, decide
from tests.support.tables import small_shop

PRICE = 0.042 / 1e6


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(pacing, "BACKOFF", tenacity.wait_none())


@pytest.fixture
def plan(service):
    def write(name="jev", others=None, queries=4, **settings):
        systems = {name: service.system(**settings), **(others or {})}
        return f"--plan={write_plan(data=small_shop(queries=queries), systems=systems)}"

    return write


def asked(service):
    return Counter(request["state"] for request in service.requests)


def test_a_run_is_costed_from_billed_tokens_and_keeps_that_cost_when_reused(app, service, plan):
    app("score", plan())
    first, paid = app.run(system="jev").data, app.launch().data.metrics["spent_usd"]
    pairs = first.metrics["pairs"]
    assert len(service.requests) == pairs
    assert first.metrics["billed_tokens"] == 500 * pairs
    assert first.metrics["usd_per_1k_queries"] == pytest.approx(500 * pairs * PRICE / 4 * 1000)
    assert paid == pytest.approx(500 * pairs * PRICE)
    assert not {"gpu_seconds", "cpu_seconds"} & set(first.metrics)
    assert "version" not in first.tags

    app("score", plan(concurrency=2, attempts=3))
    again = app.run(system="jev").data.metrics
    assert len(service.requests) == pairs == again["reused_pairs"]
    assert again["usd_per_1k_queries"] == pytest.approx(first.metrics["usd_per_1k_queries"])
    assert app.launch().data.metrics["spent_usd"] == 0


def test_a_service_that_misbehaves_in_every_way_gives_the_same_predictions(app, service, plan):
    app("score", plan())
    clean = app.predictions(system="jev")
    faults = [
        lambda r, h: h.send(429, {"error": "slow down"}, Retry_After=0),
        lambda r, h: h.send(529, {"error": "overloaded"}),
        lambda r, h: h.send(504, "<html><h1>Gateway Timeout</h1></html>"),
        lambda r, h: h.send(200, decide(r), cut=20),
        lambda r, h: h.send(200, "<html>Sign in to the network</html>"),
        lambda r, h: time.sleep(1.2),
        lambda r, h: decide(r) | {"answers": {}},
        lambda r, h: setattr(h, "close_connection", True),
    ]
    service.requests.clear()

    def every_first_try_fails(request, handler):
        first_try = asked(service)[request["state"]] == 1
        fault = faults[list(asked(service)).index(request["state"]) % len(faults)]
        return fault(request, handler) if first_try else decide(request)

    service.reply = every_first_try_fails
    output = app("score", plan(timeout_seconds=1), "--fresh")
    assert app.predictions(system="jev").equals(clean)
    assert min(asked(service).values()) == 2
    assert "bill never arrived" in output


def test_retry_after_holds_back_every_request(app, service, plan):
    service.reply = lambda r, h: h.send(429, {}, Retry_After=1) if h.number == 5 else decide(r)
    app("score", plan(concurrency=2, requests_per_second=50))
    assert max(later - earlier for earlier, later in pairwise(service.arrivals)) >= 0.9


def test_requests_stay_under_the_rate_limit(app, service, plan):
    app("score", plan(requests_per_second=25))
    assert service.arrivals[-1] - service.arrivals[0] >= (len(service.arrivals) - 2) / 25


@pytest.mark.parametrize(
    ("status", "body", "remedy"),
    [
        (401, {"detail": f"Bad key {KEY}"}, "Check the key in MY_KEY"),
        (402, {}, "quota is spent"),
        (429, {"success": False, "errors": [{"code": 4006}]}, "quota is spent"),
        (429, {"success": False, "errors": [{"code": 3036}]}, "quota is spent"),
        (422, {"detail": [{"msg": "no state"}]}, "no state"),
        (307, {}, "`url`"),
        (200, {"model": "jev-1.14.0"}, "'jev-1.14.0' answered, not 'jev-1.13.0'"),
    ],
)
def test_what_waiting_cannot_mend_fails_at_once_and_alone(app, service, plan, status, body, remedy):
    service.reply = lambda request, handler: handler.send(status, body, Location=service.url)
    output = app.fails("score", plan(others={"bm25": {}}), "--designs=four-way,yes-no")
    assert remedy in output
    assert len(service.requests) == 1
    assert [run.info.status for run in app.runs(system="jev")] == ["FAILED"]
    assert app.run(system="bm25").info.status == "FINISHED"
    assert service.keys == {f"Bearer {KEY}"}
    assert "secret" not in output
    assert not [f for f in Path().rglob("*") if f.is_file() and b"secret+" in f.read_bytes()]


def test_a_run_with_an_unanswered_pair_fails_is_not_compared_and_resumes(app, service, plan):
    def one_pair_fails(request, handler):
        stuck = list(asked(service)).index(request["state"]) == 20
        return handler.send(500, {}) if stuck else decide(request)

    service.reply = one_pair_fails
    options = plan(others={"bm25": {}, "random": {}}, concurrency=1, attempts=3)
    assert "Gave up after attempt 3" in app.fails("score", options)
    assert "ndcg_at_10" not in app.run(system="jev").data.metrics
    app("compare", "--out=out")
    assert "jev" not in Path("out/tests.csv").read_text()

    service.reply = lambda request, handler: decide(request)
    app("score", options)
    assert app.run(system="jev").data.metrics["reused_pairs"] == 20


def test_a_server_that_is_not_there_is_named(app, plan):
    url = f"http://127.0.0.1:{free_port()}/v1/systemone"
    assert "No reply from 127.0.0.1" in app.fails("score", plan(url=url))
    assert app.launch().data.metrics["spent_usd_unconfirmed"] == 0


def test_a_presets_key_goes_only_to_its_vendor(app, service, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    for entry in ({"jev": {"url": service.url}}, {"mine": {"preset": "jev", "url": service.url}}):
        assert "api_key_env" in app.fails("score", "--plan", write_plan(systems=entry))
    pasted = {"jev": service.system(api_key_env=KEY)}
    assert "secret" not in app.fails("score", "--plan", write_plan(systems=pasted))
    assert service.requests == []


def test_a_dry_run_and_a_launch_over_budget_send_nothing(app, service, plan):
    output = app("score", plan(requests_per_second=40), "--dry-run")
    assert all(word in output for word in ("jev four-way us", "Tokens", "US$", "Minutes"))
    assert "above the budget" in app.fails("score", plan(), "--budget-usd=0.0001")
    assert (service.requests, app.runs()) == ([], [])


@pytest.mark.parametrize("dearer_from", [1, 12])
def test_bills_that_outrun_the_estimate_stop_short_of_the_cap(app, service, plan, dearer_from):
    bills = []

    def dearer(request, handler):
        bills.append(tokens := 5000 if handler.number >= dearer_from else 500)
        time.sleep(0.01)
        return decide(request, tokens)

    service.reply = dearer
    output = app.fails("score", plan(concurrency=32), "--budget-usd=0.004")
    assert "run the same command again" in output
    assert 0.003 < sum(bills) * PRICE <= 0.004
    assert app.launch().data.metrics["spent_usd"] == pytest.approx(sum(bills) * PRICE)
    app("score", plan())
    assert set(asked(service).values()) == {1}


def test_an_unverified_version_is_marked_and_reused_for_a_limited_time(app, service, plan):
    assert "version unverified" in app("score", plan("decider-api"))
    tags = app.run(system="decider-api").data.tags
    assert (tags["version"], tags["answered"]) == ("unverified", time.strftime("%F", time.gmtime()))
    pairs = len(service.requests)
    app("score", plan("decider-api"))
    assert len(service.requests) == pairs + 4
    service.requests.clear()
    with closing(sqlite3.connect("home/answers.db")) as database, database:
        database.execute("UPDATE answers SET answered_at = answered_at - 8 * 86400")
    app("score", plan("decider-api"))
    assert len(service.requests) == len(asked(service)) == pairs


def test_a_self_hosted_server_is_costed_by_the_time_that_it_was_busy(app, service, plan):
    service.reply = lambda request, handler: time.sleep(0.1) or decide(request)
    started = time.monotonic()
    app("score", plan(gpus=2, concurrency=16))
    metrics = app.run(system="jev").data.metrics
    busy = metrics["gpu_seconds"] / 2
    assert 0.1 * metrics["pairs"] / 16 < busy < service.arrivals[-1] - started + 1
    assert busy < metrics["seconds_per_pair"] * metrics["pairs"] / 3
    assert metrics["usd_per_1k_queries"] == pytest.approx(2 * busy * 2.5 / 3600 / 4 * 1000)


def test_stability_conditions_reorder_the_options_and_really_resend(app, service):
    conditions = ["main", "reversed", "shuffled", "resend-1", "resend-2"]
    plan = write_plan(
        data=small_shop(),
        conditions=conditions,
        stability_queries=2,
        systems={"jev": service.system()},
    )
    app("score", "--plan", plan)
    main = app.predictions(condition="main").set_index(["query_id", "product_id"])
    for condition in conditions[1:]:
        table = app.predictions(condition=condition).set_index(["query_id", "product_id"])
        assert table.index.unique("query_id").size == 2
        assert table["p_exact"].tolist() == pytest.approx(list(main.loc[table.index, "p_exact"]))
    orders = Counter(tuple(r["questions"]["relevance"]["criteria"]) for r in service.requests)
    assert list(orders.values()) == [len(main) + 2 * len(table), len(table), len(table)]
    assert list(orders)[1] == ("irrelevant", "complement", "substitute", "exact")
    assert len({run.data.tags["data_sha256"] for run in app.runs(system="jev")}) == 1


def test_after_kill_9_only_what_was_in_flight_is_paid_again(app, service, plan):
    service.reply = lambda r, h: time.sleep(60) if h.number > 20 else decide(r)
    with subprocess.Popen(command_line("score", plan(concurrency=4))) as process:
        wait_until(lambda: len(service.requests) == 24)
        process.kill()
    assert app.run(system="jev").info.status == "RUNNING"

    service.reply = lambda request, handler: decide(request)
    app("score", plan())
    assert len(service.requests) == app.run(system="jev").data.metrics["pairs"] + 4
    assert Counter(run.info.status for run in app.runs()) == {"KILLED": 2, "FINISHED": 2}


def test_a_full_disk_stops_the_spending_and_keeps_what_was_saved(app, service, plan):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    # MLflow's database fits, and the answers' write-ahead log does not.
    size = Path("mlflow.db").stat().st_size + 300_000
    options = plan(queries=40, concurrency=4)
    full = subprocess.run(
        command_line("score", options), preexec_fn=small_files, capture_output=True, text=True
    )
    assert (full.returncode, "Free some space" in full.stderr) == (1, True)
    app("score", options)
    metrics = app.run(system="jev").data.metrics
    assert metrics["reused_pairs"] > 0
    assert len(service.requests) <= metrics["pairs"] + 4


def test_two_launches_at_once_pay_once(app, service, plan):
    service.reply = lambda request, handler: time.sleep(0.05) or decide(request)
    launches = [subprocess.Popen(command_line("score", plan(concurrency=2))) for _ in range(2)]
    assert [launch.wait() for launch in launches] == [0, 0]
    assert set(asked(service).values()) == {1}


def test_every_price_goes_through_the_budget_or_is_refused(app, service, plan):
    output_only = plan(usd_per_million_tokens=None, usd_per_million_output_tokens=1000)
    app.fails("score", output_only, "--budget-usd=0")
    for kind, price in [
        ("decision", "usd_per_1k_searches"),
        ("generative", "usd_per_1k_searches"),
        ("rerank", "usd_per_million_output_tokens"),
    ]:
        assert price in app.fails("score", plan("ours", kind=kind, model="m", **{price: 2}))
    assert "`gpus`" in app.fails("score", "--plan", write_plan(systems={"jev": {"gpus": 1}}))
    assert service.requests == []

    app("score", plan(usd_per_million_tokens=None, usd_per_million_output_tokens=1000))
    assert app.launch().data.metrics["spent_usd"] == pytest.approx(len(service.requests) * 0.054)


@pytest.mark.parametrize("usage", [None, {"input_tokens": 0}])
def test_usage_that_is_zero_or_absent_is_counted_from_what_was_sent(app, service, plan, usage):
    service.reply = lambda request, handler: decide(request) | {"usage": usage}
    options = plan(usd_per_million_tokens=100, tokens_per_request=0)

    def dearest_bill():
        return sum(len(request["state"].encode()) for request in service.requests) * 100e-6

    app.fails("score", options, "--budget-usd=1")
    assert 0 < dearest_bill() < app.launch().data.metrics["spent_usd"] <= 1
    app("score", options)
    run = app.run(system="jev").data
    assert run.tags["cost"] == "estimated"
    assert run.metrics["usd_per_1k_queries"] > dearest_bill() / 4 * 1000


def test_a_price_per_search_is_counted_without_any_usage(app, service):
    systems = {"ours": service.reranker(usd_per_1k_searches=2)}
    app("score", "--plan", write_plan(data=small_shop(), systems=systems))
    run = app.run(system="ours").data
    assert (run.metrics["usd_per_1k_queries"], "cost" in run.tags) == (pytest.approx(2), False)
    assert app.launch().data.metrics["spent_usd"] == pytest.approx(4 * 0.002)


def test_a_cascades_stage_is_asked_only_its_own_designs(app, service):
    cascade = {"kind": "cascade", "top_k": 2}
    systems = {
        "jev": service.system(designs=["yes-no"]),
        "after": cascade | {"first": "bm25", "second": "jev"},
        "before": cascade | {"first": "jev", "second": "bm25"},
    }
    app("score", "--plan", write_plan(data=small_shop(queries=2), systems=systems))
    assert {request["questions"]["relevance"]["type"] for request in service.requests} == {"noul"}


def test_a_vendors_price_does_not_follow_its_preset_to_another_host():
    moved = {"url": "http://gpu-box/v2/rerank", "api_key_env": None, "gpus": 1}
    assert (
        "usd_per_1k_searches"
        not in Lineup.of({"cohere-rerank": moved}).systems["cohere-rerank"].settings
    )


def test_a_damaged_file_of_answers_is_left_alone_and_nothing_is_paid(app, service, plan):
    Path("home").mkdir()
    Path("home/answers.db").write_bytes(damaged := b"not a database" * 100)
    output = app.fails("score", plan())
    assert all(words in output for words in ("damaged", ".recover", "paid for, again"))
    assert (service.requests, Path("home/answers.db").read_bytes()) == ([], damaged)
