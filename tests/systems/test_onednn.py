import copy
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from esci_mlops.core.designs import NONE
from esci_mlops.runtime.onednn import multiply_with_onednn, onednn_is_available
from esci_mlops.systems import Pair, make_scorer
from tests.support.models import MINILM


@pytest.fixture(autouse=True)
def avx512(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")


@pytest.mark.skipif(not onednn_is_available(), reason="This PyTorch has no oneDNN.")
@pytest.mark.parametrize("biases", [True, False])
def test_outputs_and_gradients_equal_pytorchs_own(biases, tiny_ranker):
    plain = AutoModelForSequenceClassification.from_pretrained(MINILM if biases else tiny_ranker)
    ours = copy.deepcopy(plain)
    multiply_with_onednn(ours)
    assert {type(module) for module in ours.modules()} > {type(m) for m in plain.modules()}

    tokens = torch.arange(1000, 1042).reshape(2, 21)
    results = []
    for model in (plain, ours):
        (logits := model(tokens).logits).sum().backward()
        results.append({"logits": logits} | {n: w.grad for n, w in model.named_parameters()})
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "operators",
    [
        SimpleNamespace(),
        SimpleNamespace(_linear_pointwise=lambda inputs: inputs),
        SimpleNamespace(_linear_pointwise=lambda inputs, weight, *_: inputs @ weight.T),
    ],
    ids=["gone", "other arguments", "other result"],
)
def test_a_pytorch_without_the_operator_gives_the_same_scores(operators, tiny_ranker, monkeypatch):
    def scores():
        scorer = make_scorer("m", {"kind": "cross-encoder", "model": tiny_ranker, "device": "cpu"})
        scorer.load()
        return scorer.score([Pair("oak desk", "Desk")], NONE).values

    expected = scores()
    monkeypatch.setattr(torch.ops, "mkldnn", operators)
    assert not onednn_is_available()
    assert scores() == pytest.approx(expected, abs=1e-5)
