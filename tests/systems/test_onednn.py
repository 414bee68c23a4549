import copy

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from esci_mlops.runtime.onednn import multiply_with_onednn, onednn_is_available
from tests.support.models import MINILM


@pytest.mark.skipif(not onednn_is_available(), reason="oneDNN is used on x86 processors only.")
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
