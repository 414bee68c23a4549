"""When a kept answer may stand for a new one."""

import hashlib
import json
import random
import sqlite3
import struct
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.app import write_plan
from tests.support.service import decide, ranked, rerank
from tests.support.tables import small_shop


def decider(model="", noise=0.0):
    draws = random.Random(0)

    def reply(request, handler):
        answer = decide(request | {"state": model + request["state"]})
        stated = answer["answers"]["relevance"]
        stated["noul"] = min(max(stated["noul"] + draws.gauss(0, noise), 0), 1)
        return answer

    return reply


def jointly(request, handler=None):
    lengths = np.array([len(text) for text in request["documents"]], float)
    return ranked(lengths / lengths.sum())


@pytest.fixture
def score(app, service):
    """Launch, and return the run's scores and the number of requests that it took."""

    def launch(systems, *options, data=None, status=0):
        before = len(service.requests)
        plan = write_plan(data=data or small_shop(), systems=systems, designs=["yes-no"])
        launch.output = app("score", "--plan", plan, *options, status=status)
        scores = None if status else list(app.predictions(system=list(systems)[-1])["score"])
        return scores, len(service.requests) - before

    return launch


def test_a_model_deployed_at_the_same_url_is_noticed_and_noise_is_not(app, service, score):
    ours = {"ours": {"kind": "decision", "url": service.url, "model": "m"}}
    service.reply = decider("a", noise=0.03)
    first, pairs = score(ours)
    again, requests = score(ours)
    assert again == first
    assert 0 < requests < 20

    service.reply = decider("b", noise=0.03)
    replaced, requests = score(ours)
    assert "seems to have changed" in score.output
    assert not set(replaced) & set(first) - {0, 1}
    assert (requests > pairs, app.run(system="ours").data.metrics["reused_pairs"]) == (True, 0)


def test_answers_of_an_old_model_are_found_among_many_of_the_new(service, score):
    ours = {"ours": service.reranker()}
    score(ours, data=small_shop(queries=1))
    service.reply = lambda request, handler: rerank(request, "b")
    table = pd.read_csv(small_shop(queries=12))
    table[table["query_id"] != table["query_id"][0]].to_csv("others.csv", index=False)
    score(ours, data="others.csv")
    assert score(ours, data="judged.csv")[0] == score(ours, "--fresh", data="judged.csv")[0]


def test_a_reply_that_names_another_model_ends_reuse_and_is_never_mixed_in(app, service, score):
    ours = {"ours": service.reranker(concurrency=1)}
    service.reply = lambda r, h: rerank(r) | {"model": "a" if h.number < 3 else "b"}
    score(ours, status=1)
    assert score(ours)[1] == 4
    service.reply = lambda request, handler: rerank(request) | {"model": "c"}
    score(ours)
    assert app.run(system="ours").data.metrics["reused_pairs"] == 0


def test_the_probe_is_in_the_budget(service, score):
    ours = {"ours": service.reranker(usd_per_1k_searches=2)}
    score(ours)
    assert score(ours, "--budget-usd=0.005", status=1)[1] == 0
    assert score(ours)[1] == 3


@pytest.mark.parametrize("resumed_with", [["--fresh"], []])
def test_a_fresh_launch_resumes_and_is_fresh_again_once_it_has_ended(service, score, resumed_with):
    # Their versions are verified, so only the generation keeps the old answers out.
    jev = service.system(concurrency=1, attempts=1)
    systems = {"first": jev | {"preset": "jev", "url": f"{service.url}/first"}, "jev": jev}
    service.reply = decider("a")
    old, requests = score(systems)

    stop_at = 2 * requests - 10
    service.reply = lambda r, h: h.send(500, {}) if h.number > stop_at else decider("b")(r, h)
    score(systems, "--fresh", status=1)
    service.reply = decider("b")
    resumed, rest = score(systems, *resumed_with)
    assert rest == 10
    assert score(systems, "--fresh") == (resumed, requests)
    assert resumed != old


def test_a_rerank_answer_is_reused_only_for_the_same_list(app, service, score):
    top = {"kind": "cascade", "first": "bm25", "second": "ours", "top_k": 3}
    systems = {"bm25": {}, "top": top, "ours": service.reranker()}
    service.reply = jointly
    assert score(systems)[1] == 4 + 4

    table = pd.read_csv("judged.csv")
    added = table.head(1).assign(product_id="new", title="A")
    pd.concat([table, added]).to_csv("grown.csv", index=False)
    score(systems, data="grown.csv")
    grown = app.predictions(system="ours")
    assert list(grown.groupby("query_id")["score"].sum()) == pytest.approx([1] * 4)
    reused = app.run(system="ours").data.metrics["reused_pairs"]
    assert reused == (table["query_id"] != table["query_id"][0]).sum()


def write_format_1(url, requests):
    """As the first release kept these rerank requests' answers: one key for each pair."""
    shared = ["rerank", {"url": url, "model": "m"}, ["none", "", [], ""], 0]
    prefix = hashlib.sha256(json.dumps(shared, sort_keys=True).encode()).digest()
    Path("home").mkdir()
    with closing(sqlite3.connect("home/answers.db")) as database, database:
        database.executescript("""
            CREATE TABLE answers (key, answer, truncated, invalid, device, answered_at, seconds,
                busy_seconds, cpu_seconds, billed_tokens, output_tokens, billed_searches,
                PRIMARY KEY (key)) WITHOUT ROWID;
            PRAGMA user_version = 1;
        """)
        for number, request in enumerate(requests):
            query, usage = request["query"], [time.time() - 99 + number, 0.5, 0.1, None, 9, 0, 1]
            for result in jointly(request)["results"]:
                pair = f"{len(query)}:{query}{request['documents'][result['index']]}"
                key = hashlib.sha256(prefix + pair.encode()).hexdigest()
                row = [key, struct.pack("<d", result["relevance_score"]), 0, 0, "Server", *usage]
                database.execute(f"INSERT INTO answers VALUES ({', '.join('?' * 12)})", row)


@pytest.mark.parametrize("pieced", [False, True])
def test_rerank_answers_of_format_1_serve_unless_they_were_pieced_together_wrongly(
    app, service, score, monkeypatch, pieced
):
    ours, data = {"ours": service.reranker()}, small_shop(queries=8)
    service.reply = jointly
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("ESCI_MLOPS_HOME", "other")
        right, _ = score(ours, data=data)
    sent = list(service.requests)
    if pieced:
        whole = sent[5]["documents"]
        sent[5:6] = [sent[5] | {"documents": part} for part in (whole[:-1], whole[-1:])]
    write_format_1(service.url, sent)

    scores, requests = score(ours, data=data)
    metrics = app.run(system="ours").data.metrics
    assert scores == right
    if not pieced:
        assert (requests, metrics["reused_pairs"]) == (3, len(right))
        assert metrics["seconds_per_pair"] == pytest.approx(8 * 0.5 / len(right))
        assert "latency_p95_ms" not in metrics
