"""Rerankers to serve, made without a store."""

import threading

import httpx
import numpy as np

from esci_mlops.core.text import STUDY_FIELDS, TextTemplate
from esci_mlops.serving import Reranker, Server, ServerSettings
from esci_mlops.systems import Answers, Scorer, Settings, make_scorer


class ByLength(Scorer):
    """Longer texts score higher. Scoring waits for `gate`, and a query `fail` raises `fault`."""

    def __init__(self):
        super().__init__(Settings(kind="length"))
        self.calls, self.closed, self.fault = [], False, RuntimeError("broken")
        self.gate = threading.Event()
        self.gate.set()

    def answer(self, pairs, design):
        self.calls.append(list(pairs))
        assert self.gate.wait(60)
        assert not self.closed
        if any(pair.query == "fail" for pair in pairs):
            raise self.fault
        return Answers(np.array([[len(pair.product_text)] for pair in pairs], float))

    def close(self):
        self.closed = True


def reranker_of(scorer, version="mine", fields=STUDY_FIELDS):
    if isinstance(scorer, dict):
        scorer = make_scorer(version, scorer)
    return Reranker("mine", version, scorer, scorer.designs[0], TextTemplate.of(fields), 30)


def served(scorer, latest=None, fields=STUDY_FIELDS, **settings):
    return Server(
        reranker_of(scorer, fields=fields), ServerSettings(**{"port": 0} | settings), latest
    )


def client_of(server):
    return httpx.Client(base_url=server.url, trust_env=False, timeout=60)


def metrics_of(client):
    lines = client.get("/metrics").text.splitlines()
    return {
        name: float(value)
        for name, value in (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    }
