"""Every local kind on a real GPU, beside the same model on the CPU."""

import numpy as np
import pytest
import torch

from esci_mlops.systems import Pair, make_scorer
from esci_mlops.systems.testing import check_contract

pytestmark = pytest.mark.gpu

PAIRS = [Pair("oak desk", f"Desk {n}. " + "It is wide. " * (n * 7 % 70)) for n in range(40)]
MODELS = [
    ("cross-encoder", "tiny_ranker"),
    ("cross-encoder", "tiny_classifier"),
    ("cross-encoder", "tiny_bert"),
    ("bi-encoder", "tiny_embedder"),
    ("decider", "tiny_decider"),
    ("clef", "tiny_clef"),
    ("readout", "tiny_qwen"),
    ("readout", "tiny_hybrid"),
    ("readout", "tiny_gemma"),
    ("qwen-reranker", "tiny_qwen"),
    ("generative", "tiny_qwen"),
]
NEEDS = {
    "clef": {"trust_remote_code": True},
    **{kind: {"engine": "transformers"} for kind in ("readout", "qwen-reranker", "generative")},
}


@pytest.fixture(params=MODELS, ids="/".join)
def system(request):
    kind, model = request.param
    return {"kind": kind, "model": request.getfixturevalue(model), **NEEDS.get(kind, {})}


def loaded(system, **settings):
    scorer = make_scorer("ours", system | settings)
    scorer.load()
    return scorer


def values(scorer, pairs=PAIRS):
    return scorer.score(pairs, scorer.designs[0]).values


def test_float32_meets_the_contract_and_gives_the_cpus_answers(system):
    check_contract(system | {"precision": "float32"}, discerning=system["kind"] != "generative")
    expected = values(loaded(system, device="cpu"))
    assert values(loaded(system, precision="float32")) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_half_precision_is_as_close_to_float32_as_it_is_on_a_cpu(system, precision):
    exact = values(loaded(system, device="cpu"))
    usual = np.abs(values(loaded(system, device="cpu", precision="bfloat16")) - exact).mean()
    scorer = loaded(system, precision=precision, gpu_memory_gb=1)
    assert scorer.hosting.gpus == 1
    assert np.abs(values(scorer) - exact).mean() <= 3 * usual


def test_closing_gives_the_memory_back(system):
    def held_after_use():
        scorer = loaded(system)
        values(scorer)
        in_use = torch.cuda.memory_allocated()
        scorer.close()
        return in_use, torch.cuda.memory_allocated()

    _, libraries_own = held_after_use()
    in_use, left = held_after_use()
    assert left <= libraries_own < in_use


def test_batches_are_halved_when_the_memory_runs_out(tiny_ranker):
    pairs = PAIRS * 100
    scorer = loaded({"kind": "cross-encoder", "model": tiny_ranker}, batch_tokens=1_000_000)
    torch.cuda.reset_peak_memory_stats()
    expected = values(scorer, pairs)
    taken = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    _, whole = torch.cuda.mem_get_info()
    try:
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(
            (torch.cuda.memory_reserved() + taken / 3) / whole
        )
        assert values(scorer, pairs) == pytest.approx(expected, abs=0.05)
        assert scorer._local.batch_tokens < 1_000_000
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_model_too_large_for_the_card_is_refused_before_it_loads(tiny_qwen):
    scorer = make_scorer("ours", {"kind": "readout", "model": tiny_qwen, "gpu_memory_gb": 9999})
    assert "needs 9999 GB" in " ".join(scorer.problems())
