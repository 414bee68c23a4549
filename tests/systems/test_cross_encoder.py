import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from esci_mlops.core.designs import FOUR_WAY, NONE
from esci_mlops.core.errors import UserError
from esci_mlops.systems import Pair, make_scorer
from tests.support.models import MINILM, save_tiny_encoder

PAIRS = [Pair("oak desk", "Desk"), Pair("oak desk", "A wide oak desk " * 9), Pair("水筒", "財布")]


def loaded(model, **settings):
    scorer = make_scorer("ours", {"kind": "cross-encoder", "model": model, **settings})
    scorer.load()
    return scorer


def plain_logits(model):
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForSequenceClassification.from_pretrained(model)
    with torch.no_grad():
        return torch.cat([network(**tokenizer(*p, return_tensors="pt")).logits for p in PAIRS])


def constant(logits):
    def edit(model):
        model.classifier.weight.zero_()
        model.classifier.bias.copy_(torch.tensor(logits))

    return edit


def test_one_logit_equals_a_plain_forward_pass():
    scorer = loaded(MINILM, device="cpu")
    assert scorer.score(PAIRS, NONE).values == pytest.approx(plain_logits(MINILM).numpy(), abs=1e-4)
    assert len(scorer.identity["model_revision"]) == 40


def test_parallel_streams_keep_each_pair_its_own_score_and_leave_the_threads_as_they_were():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        values = loaded(MINILM, device="cpu", batch_tokens=16).score(PAIRS * 3, NONE).values
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert values == pytest.approx(plain_logits(MINILM).repeat(3, 1).numpy(), abs=1e-4)


def test_classes_are_read_by_name_and_not_by_position(tiny_classifier):
    exact_first = plain_logits(tiny_classifier).softmax(dim=1).flip(1).numpy()
    values = loaded(tiny_classifier, device="cpu").score(PAIRS, FOUR_WAY).values
    assert values == pytest.approx(exact_first, abs=1e-5)


def test_expected_gain_under_a_checkpoints_own_label_order(tmp_path):
    edit = constant(np.log([1e-9, 1e-9, 0.4, 0.6]))
    scorer = loaded(save_tiny_encoder(tmp_path / "m", "ICSE", edit=edit))
    assert FOUR_WAY.expected_value(scorer.score(PAIRS[:1], FOUR_WAY).values) == pytest.approx(0.64)


@pytest.mark.parametrize(("logit", "probability"), [(7.0, 0.99909), (8.0, 0.99966)])
def test_half_precision_does_not_saturate(tmp_path, logit, probability):
    model = save_tiny_encoder(tmp_path / "m", "ESCI", edit=constant([logit, 0, -99, -99]))
    values = loaded(model, precision="bfloat16").score(PAIRS[:1], FOUR_WAY).values
    assert values[0, 0] == pytest.approx(probability, abs=5e-6)


def test_half_precision_does_not_create_ties(tmp_path):
    model = save_tiny_encoder(tmp_path / "m", edit=lambda model: model.classifier.bias.fill_(8))
    pairs = [Pair("desk", f"Desk, model {number}") for number in range(60)]
    assert len(np.unique(loaded(model, precision="bfloat16").score(pairs, NONE).values)) == 60


def test_only_the_product_is_cut_and_cuts_are_counted(tiny_ranker):
    scorer = loaded(tiny_ranker, max_length=32, device="cpu")
    query, long = "word " * 20, "oak " * 5000
    pairs = [Pair(query + "a", long), Pair(query + "b", long), Pair(query + "a", long + "end")]
    answers = scorer.score([*pairs, PAIRS[0]], NONE)
    assert answers.truncated == [True, True, True, False]
    assert answers.values[0] == pytest.approx(answers.values[2], abs=1e-6)
    assert answers.values[0] != pytest.approx(answers.values[1], abs=1e-6)
    with pytest.raises(UserError, match="raise `max_length`"):
        scorer.score([Pair("word " * 40, "Desk")], NONE)


def test_unnamed_classes_are_never_guessed(tmp_path):
    model = save_tiny_encoder(tmp_path / "m", [f"LABEL_{n}" for n in range(4)])
    with pytest.raises(UserError, match=r"labels: \[E, S, C, I\]"):
        loaded(model)
    assert loaded(model, labels=list("ICSE")).designs == (FOUR_WAY,)


def test_a_model_without_a_trained_head_is_refused(tmp_path, tiny_ranker):
    with pytest.raises(UserError, match="not a classifier"):
        loaded("answerdotai/ModernBERT-base")
    AutoModelForSequenceClassification.from_pretrained(tiny_ranker).model.save_pretrained("bare")
    AutoTokenizer.from_pretrained(tiny_ranker).save_pretrained("bare")
    with pytest.raises(UserError, match="no weights for classifier"):
        loaded("./bare")


def test_a_score_that_is_not_finite_is_a_failure(tmp_path):
    scorer = loaded(save_tiny_encoder(tmp_path / "m", edit=constant([float("nan")])))
    with pytest.raises(UserError, match="no finite score"):
        scorer.score(PAIRS, NONE)
