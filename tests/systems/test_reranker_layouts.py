"""Rerankers as their makers ship them, against the libraries that they are published for."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from esci_mlops.core.designs import NONE, YES_NO
from esci_mlops.core.errors import UserError
from esci_mlops.systems import Pair, make_scorer
from esci_mlops.training import load_recipe
from esci_mlops.training.learner import Learner
from tests.support.models import save_tiny_encoder, save_tiny_ettin
from tests.support.training import write_recipe

PAIRS = [Pair("oak desk", "Desk"), Pair("oak desk", "A wide oak desk " * 9), Pair("水筒", "財布")]
CHAT_TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'query' %}Q: {{ m.content }}\n"
    "{% elif m.role == 'document' %}D: {{ m.content }}{% endif %}{% endfor %}<|im_end|>"
)


def scores(model, design=NONE, kind="cross-encoder", **settings):
    scorer = make_scorer("ours", {"kind": kind, "model": str(model), "device": "cpu", **settings})
    scorer.load()
    return scorer.score(PAIRS, design).values[:, 0]


def learner_of(base):
    recipe = load_recipe(write_recipe(base, device="cpu"), {"data": "demo"})
    return Learner(recipe, base, None, {"good": 1.0, "bad": 0.0})


def published_scores(model):
    from sentence_transformers import CrossEncoder

    peer = CrossEncoder(str(model), device="cpu", activation_fn=torch.nn.Identity())
    return peer.predict(list(map(tuple, PAIRS)), batch_size=1)


@pytest.fixture(scope="module")
def ettin(tmp_path_factory):
    return save_tiny_ettin(tmp_path_factory.mktemp("ettin"))


@pytest.fixture(scope="module")
def converted(tmp_path_factory, tiny_qwen):
    """Qwen3-Reranker as a classifier: its one logit is that of yes less that of no."""
    model = AutoModelForSequenceClassification.from_pretrained(tiny_qwen, num_labels=1)
    tokenizer = AutoTokenizer.from_pretrained(tiny_qwen)
    yes, no = model.model.embed_tokens.weight[tokenizer.convert_tokens_to_ids(["yes", "no"])]
    model.score.weight.data = (yes - no)[None].detach()
    assert model.config.pad_token_id is None
    folder = tmp_path_factory.mktemp("Qwen3-Reranker-tiny-seq-cls")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_ettin_scores_as_in_sentence_transformers(ettin):
    assert scores(ettin) == pytest.approx(published_scores(ettin), abs=1e-5)


def test_another_head_is_another_model_and_an_unknown_one_is_refused(ettin):
    def identity(model):
        return make_scorer("ours", {"kind": "cross-encoder", "model": model}).identity

    copy = shutil.copytree(ettin, Path("copy"))
    assert identity("./copy") == identity(ettin)
    (copy / "4_Dense/model.safetensors").write_bytes(b"other weights")
    assert identity("./copy") != identity(ettin)
    config = copy / "2_Dense/config.json"
    config.write_text(config.read_text().replace("GELU", "Tanh"))
    with pytest.raises(UserError, match="kind: rerank"):
        identity("./copy")


@pytest.mark.parametrize("layout", ["ettin", "two labels"])
def test_training_starts_from_the_bases_ranking_and_saves_a_plain_classifier(
    tmp_path, ettin, layout
):
    base = ettin if layout == "ettin" else save_tiny_encoder("base", ["LABEL_0", "LABEL_1"])
    ranked = scores(base).argsort()
    pairs = pd.DataFrame(PAIRS).assign(locale="us", query_id=0, label="bad")
    pairs.loc[ranked[-1], "label"] = "good"
    learner = learner_of(base)
    examples = learner.examples(pairs)
    learner.start(examples)
    learner.save(tmp_path / "saved", temperature=1)
    scorer = make_scorer("ours", {"kind": "cross-encoder", "model": "./saved", "device": "cpu"})
    scorer.load()
    good = scorer.score(PAIRS, scorer.designs[0]).values[:, 0]
    assert learner.base_can_rank
    assert good.argsort().tolist() == ranked.tolist()


@pytest.mark.parametrize(
    ("labels", "better"), [(["LABEL_0", "LABEL_1"], 1), (["relevant", "not_relevant"], 0)]
)
def test_two_labels_rank_by_the_odds_of_the_relevant_one(labels, better):
    logits = published_scores(model := save_tiny_encoder("two", labels))
    assert scores(model) == pytest.approx(logits[:, better] - logits[:, 1 - better], abs=1e-5)


def test_a_converted_qwen_reranker_scores_as_the_original(converted, tiny_qwen):
    original = scores(tiny_qwen, YES_NO, "qwen-reranker", instruction="Find it")
    logits = scores(converted, instruction="Find it")
    assert torch.tensor(logits).sigmoid().numpy() == pytest.approx(original, abs=1e-5)


def test_a_decoder_gets_its_own_template_or_is_refused(tmp_path, converted):
    model = shutil.copytree(converted, tmp_path / "decoder")
    with pytest.raises(UserError, match="`template: "):
        scores(model)
    with pytest.raises(UserError, match="only encoders"):
        learner_of(str(model))
    given = scores(model, template="Q: {query}\nD: {product}<|im_end|>")
    (model / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    assert scores(model) == pytest.approx(given, abs=1e-6)
    # Its text ends with the tokenizer's padding token, which must not be taken for padding.
    network, tokenizer = (
        loader.from_pretrained(model)
        for loader in (AutoModelForSequenceClassification, AutoTokenizer)
    )
    texts = [f"Q: {query}\nD: {product}<|im_end|>" for query, product in PAIRS]
    alone = [network(**tokenizer(text, return_tensors="pt")).logits.item() for text in texts]
    assert given == pytest.approx(alone, abs=1e-5)
