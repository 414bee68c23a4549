import time

import pytest
import torch

from esci_mlops.core.designs import NONE
from esci_mlops.core.errors import UserError
from esci_mlops.systems import Pair, make_scorer
from esci_mlops.workflows.plans import load_plan

PRODUCTS = ["Desk", "A wide oak desk " * 9, "財布", "Desk"]
PAIRS = [Pair("Oak desk", text) for text in PRODUCTS]


def loaded(**settings):
    scorer = make_scorer("ours", {"kind": "bi-encoder", "device": "cpu", **settings})
    scorer.load()
    return scorer


def published_scores(model, **options):
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(model, device="cpu", **options)
    return peer.similarity(
        peer.encode_query(["Oak desk"]), peer.encode_document(PRODUCTS)
    ).T.numpy()


def test_the_e5_preset_scores_as_sentence_transformers_does_with_its_prompts():
    preset = load_plan(None, {"systems": "e5-small"}).lineup.systems["e5-small"].settings
    expected = published_scores(
        preset["model"], prompts={"query": "query: ", "document": "passage: "}
    )
    assert loaded(**preset).score(PAIRS, NONE).values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("pooling", "similarity"),
    [(("cls", "max"), "dot"), (("lasttoken", "mean_sqrt_len_tokens"), "euclidean")],
)
def test_a_models_own_pooling_layers_prompts_and_length_apply(tiny_ranker, pooling, similarity):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    steps = [
        modules.Transformer(tiny_ranker, max_seq_length=24),
        modules.Pooling(32, pooling, include_prompt=False),
        modules.Dense(64, 8),
        modules.LayerNorm(8),
    ]
    prompts = {"query": "Find: ", "document": "This product: "}
    made = SentenceTransformer(modules=steps, prompts=prompts, similarity_fn_name=similarity)
    made.save("model", create_model_card=False)
    answers = loaded(model="./model").score(PAIRS, NONE)
    assert answers.values == pytest.approx(published_scores("./model"), abs=1e-4)
    assert list(answers.truncated) == [False, True, False, False]


def test_only_the_query_is_timed_and_it_is_embedded_for_every_search(tiny_embedder, monkeypatch):
    scorer, now = loaded(model=tiny_embedder), [0.0]
    embed = scorer._embedder.embed

    def a_second_for_each_text(texts, prompt):
        now[0] += len(texts)
        return embed(texts, prompt)

    monkeypatch.setattr(scorer._embedder, "embed", a_second_for_each_text)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    assert [scorer.score(PAIRS, NONE).usage.seconds for _ in range(2)] == [1, 1]
    assert now == [3 + 2]


def test_a_reranker_is_not_taken_for_an_embedding_model(tiny_ranker):
    with pytest.raises(UserError, match="kind: cross-encoder"):
        loaded(model=tiny_ranker)
