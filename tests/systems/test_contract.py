"""What every kind of system must do, on every engine that can run here."""

import numpy as np
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.scoring._dispatch import batches
from esci_mlops.systems import KINDS, Pair, make_scorer
from tests.support.language_models import SMOLLM
from tests.support.service import decide, weights

PAIRS = [
    Pair("oak desk", "Desk"),
    Pair("oak desk", "A wide oak desk with drawers " * 6),
    Pair("oak desk", ""),
    Pair("水筒 {0}", '財布 "<|im_end|>" {product} \\n'),
]


def rerank(request):
    results = [
        {"index": index, "relevance_score": weights(request["query"] + text, 2)[0]}
        for index, text in enumerate(request["documents"])
    ]
    return {"results": sorted(results, key=lambda result: -result["relevance_score"])}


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


def answers(scorer, pairs, design):
    if scorer.identity is None:
        return [scorer.score(pairs, design)]
    return [scorer.score(pairs[b.start : b.stop], design) for b in batches(scorer, pairs)]


def values(scorer, pairs, design):
    return np.concatenate([batch.values for batch in answers(scorer, pairs, design)])


def test_every_kind_is_held_to_the_contract():
    assert {name.partition("/")[0] for name in SYSTEMS} == set(KINDS)


@pytest.mark.parametrize("name", SYSTEMS)
def test_contract(name, request):
    settings = SYSTEMS[name](request.getfixturevalue)
    with pytest.raises(UserError, match="ours: Unknown setting 'colour'"):
        make_scorer("ours", settings | {"colour": "red"})
    scorer = make_scorer("ours", settings)
    assert scorer.problems() == []
    assert scorer.identity == make_scorer("other", settings | {"seconds_per_pair": 1}).identity
    scorer.load()

    # A real model on a server is slow, and the designs differ only in their text there.
    for design in scorer.designs[: 1 if name.endswith("server") else None]:
        replies = answers(scorer, PAIRS, design)
        together = np.concatenate([reply.values for reply in replies])
        assert together.dtype == np.float64
        assert len(together) == len(PAIRS)
        assert all(reply.usage.seconds > 0 and reply.usage.busy_seconds > 0 for reply in replies)
        assert not any(any([*reply.truncated, *reply.invalid]) for reply in replies)
        assert scorer.estimate(PAIRS, design).billed_tokens >= 0
        if design.options:
            assert together.shape[1] == len(design.options)
            assert (together >= 0).all()
            assert together.sum(axis=1) == pytest.approx(1)
        if not name.startswith("generative"):
            assert not np.allclose(together[0], together[1], atol=1e-6)
        if scorer.identity is not None and not name.endswith("server"):
            alone = np.concatenate([values(scorer, [pair], design) for pair in PAIRS])
            assert together == pytest.approx(alone, abs=1e-4)
    scorer.close()


@pytest.mark.parametrize("name", ["decider", "clef", "readout", "generative", "qwen-reranker"])
def test_only_product_text_is_cut_and_cuts_are_counted(name, request):
    scorer = make_scorer("ours", SYSTEMS[name](request.getfixturevalue) | {"max_length": 320})
    scorer.load()
    texts = ["Desk", "oak " * 5000, "oak " * 5000 + "lamp"]
    reply = scorer.score([Pair("desk", text) for text in texts], scorer.designs[0])
    assert list(reply.truncated) == [False, True, True]
    assert reply.values[1] == pytest.approx(reply.values[2], abs=1e-5)
