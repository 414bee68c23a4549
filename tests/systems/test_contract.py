"""What every kind of system must do, on every engine that can run here."""

import pytest

from esci_mlops.systems import KINDS, Pair, make_scorer
from esci_mlops.systems.testing import check_contract
from tests.support.language_models import SMOLLM
from tests.support.service import decide, rerank


def local(kind, fixture, **settings):
    return lambda get: {"kind": kind, "model": get(fixture), "device": "cpu", **settings}


def on_llama(kind):
    return lambda get: {"kind": kind, "model": SMOLLM, "url": get("llama_server")}


def hosted(kind, reply):
    def settings(get):
        get("service").reply = lambda request, handler: reply(request)
        return {"kind": kind, "model": "m", "url": get("service").url}

    return settings


SYSTEMS = {
    "random": lambda get: {"kind": "random"},
    "bm25": lambda get: {"kind": "bm25"},
    "cross-encoder": local("cross-encoder", "tiny_ranker"),
    "cross-encoder/classes": local("cross-encoder", "tiny_classifier"),
    "bi-encoder": local("bi-encoder", "tiny_embedder"),
    "decision": hosted("decision", decide),
    "rerank": hosted("rerank", rerank),
    "function": lambda get: {"kind": "function", "function": lambda query, texts: map(len, texts)},
    "decider": local("decider", "tiny_decider"),
    "clef": local("clef", "tiny_clef", trust_remote_code=True),
    "readout": local("readout", "tiny_qwen"),
    "readout/hybrid": local("readout", "tiny_hybrid"),
    "readout/gemma": local("readout", "tiny_gemma"),
    "readout/server": on_llama("readout"),
    "generative": local("generative", "tiny_qwen"),
    "generative/server": on_llama("generative"),
    "qwen-reranker": local("qwen-reranker", "tiny_qwen"),
}


def test_every_kind_is_held_to_the_contract():
    assert {name.partition("/")[0] for name in SYSTEMS} == set(KINDS)


@pytest.mark.parametrize("name", SYSTEMS)
def test_contract(name, request):
    # A real model on a server is slow, and the designs differ only in their text there.
    on_server = {"designs": 1, "repeatable": False} if name.endswith("server") else {}
    settings = SYSTEMS[name](request.getfixturevalue)
    check_contract(settings, discerning=not name.startswith("generative"), **on_server)


@pytest.mark.parametrize("name", ["decider", "clef", "readout", "generative", "qwen-reranker"])
def test_only_product_text_is_cut_and_cuts_are_counted(name, request):
    scorer = make_scorer("ours", SYSTEMS[name](request.getfixturevalue) | {"max_length": 320})
    scorer.load()
    texts = ["Desk", "oak " * 5000, "oak " * 5000 + "lamp"]
    reply = scorer.score([Pair("desk", text) for text in texts], scorer.designs[0])
    assert list(reply.truncated) == [False, True, True]
    assert reply.values[1] == pytest.approx(reply.values[2], abs=1e-5)
