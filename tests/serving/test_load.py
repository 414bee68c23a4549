from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from esci_mlops.core.designs import FOUR_WAY
from esci_mlops.core.errors import UserError
from esci_mlops.core.failures import TransientError
from esci_mlops.serving import _server
from esci_mlops.systems import Pair, make_scorer
from tests.support.app import wait_until
from tests.support.rerankers import ByLength, client_of, metrics_of, reranker_of, served


def search(client, query, count=1, **options):
    body = {"query": query, "texts": ["x" * n for n in range(count)], "raw_scores": True}
    return client.post("/rerank", json=body, **options)


def queued(pool, client, *searches):
    """Send each only once the server holds the one before."""
    replies = []
    for arguments in searches:
        held = metrics_of(client)["rerank_searches"]
        replies.append(pool.submit(search, client, *arguments))
        wait_until(lambda held=held: metrics_of(client)["rerank_searches"] > held)
    return replies


def test_a_full_queue_answers_429_at_once_and_one_fault_fails_one_search():
    scorer = ByLength()
    scorer.gate.clear()
    with served(scorer, max_queue=4) as server, client_of(server) as client:
        with ThreadPoolExecutor(4) as pool:
            replies = queued(pool, client, ["first", 50], ["a"], ["fail"], ["b", 2])
            refused = search(client, "late")
            scorer.gate.set()
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert [reply.result().status_code for reply in replies] == [200, 200, 500, 200]
        assert [pair.query for pair in scorer.calls[1]] == ["a", "fail", "b", "b"]
        for scorer.fault, status in (UserError("too long"), 422), (TransientError("down"), 503):
            assert search(client, "fail").status_code == status
        metrics = metrics_of(client)
    assert [metrics[f'rerank_requests_total{{status="{s}"}}'] for s in (200, 429, 500)] == [3, 1, 1]
    assert (metrics["rerank_documents_total"], metrics["rerank_seconds_count"]) == (53, 3)


def test_a_large_search_lets_small_ones_pass_and_a_caller_that_left_is_not_scored():
    scorer = ByLength()
    scorer.gate.clear()
    with served(scorer) as server, client_of(server) as client, ThreadPoolExecutor(3) as pool:
        large, *small = queued(pool, client, ["large", 1000], ["a", 2], ["b", 3])
        with pytest.raises(httpx.ReadTimeout):
            search(client, "left", timeout=0.1)
        wait_until(lambda: 'rerank_requests_total{status="499"}' in metrics_of(client))
        scorer.gate.set()
        for reply, count in zip([large, *small], (1000, 2, 3), strict=True):
            ranks = [(rank["index"], rank["score"]) for rank in reply.result().json()]
            assert ranks == [(n, n) for n in reversed(range(count))]
    queries = [pair.query for call in scorer.calls for pair in call]
    assert "left" not in queries
    assert queries.index("a") < 200


def test_the_old_version_finishes_its_searches_and_stays_if_the_new_one_fails(monkeypatch):
    monkeypatch.setattr(_server, "POLL_SECONDS", 0.01)
    old, broken, new = ByLength(), ByLength(), ByLength()
    broken.problems = lambda: ["Its weights are missing."]
    alias = {}

    def latest(current):
        return next((reranker_of(s, v) for v, s in alias.items() if v != current.version), None)

    with served(old, latest) as server, client_of(server) as client, ThreadPoolExecutor(2) as pool:
        alias = {"2": broken}
        wait_until(lambda: metrics_of(client)["rerank_stale"])
        assert search(client, "a").headers["X-Model-Version"] == "mine"
        old.gate.clear()
        (begun,) = queued(pool, client, ["a", 300])
        alias = {"3": new}
        wait_until(lambda: server.version == "3")
        (later,) = queued(pool, client, ["b"])
        assert not old.closed
        old.gate.set()
        assert (begun.result().headers["X-Model-Version"], len(begun.result().json())) == (
            "mine",
            300,
        )
        assert later.result().headers["X-Model-Version"] == "3"
        wait_until(lambda: old.closed and not metrics_of(client)["rerank_stale"])
    assert new.closed


def test_closing_answers_the_searches_that_were_taken():
    scorer = ByLength()
    scorer.gate.clear()
    with served(scorer) as server, client_of(server) as client, ThreadPoolExecutor(3) as pool:
        replies = queued(pool, client, ["a", 20], ["b", 20])
        closing = pool.submit(server.close)
        server.wait()
        scorer.gate.set()
        assert [reply.result().status_code for reply in replies] == [200, 200]
        closing.result()


def test_a_hosted_model_gives_each_product_its_own_expected_gain(service):
    scorer = make_scorer("hosted", service.system(kind="decision", model="m"))
    texts = [f"Desk {number}" for number in range(20)]
    with served(scorer) as server, client_of(server) as client:
        ranks = client.post("/rerank", json={"query": "desk", "texts": texts}).json()
        values = [scorer.score([Pair("desk", text)], FOUR_WAY).values[0] for text in texts]
    scores = {rank["index"]: rank["score"] for rank in ranks}
    assert [scores[n] for n in range(20)] == pytest.approx(
        FOUR_WAY.expected_value(np.array(values))
    )
