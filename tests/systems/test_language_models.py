import json

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from esci_mlops.core.designs import FOUR_WAY, YES_NO
from esci_mlops.core.errors import UserError
from esci_mlops.runtime.prompts import PromptEncoder
from esci_mlops.systems import Pair, make_scorer
from esci_mlops.systems._llm._replies import stated_probabilities
from tests.support.app import write_plan
from tests.support.language_models import SMOLLM
from tests.support.tables import small_shop

PAIRS = [Pair("oak desk", "Oak writing desk, 120 cm"), Pair("oak desk", "Dog lead " * 9)]


def loaded(kind, model, **settings):
    scorer = make_scorer("ours", {"kind": kind, "model": model, "device": "cpu", **settings})
    scorer.load()
    return scorer


def next_token_probabilities(model, prompts, answers):
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForCausalLM.from_pretrained(model, dtype="float32")
    labels = tokenizer.convert_tokens_to_ids(list(answers))
    with torch.no_grad():
        rows = [network(**tokenizer(text, return_tensors="pt")).logits[0, -1] for text in prompts]
    return torch.stack(rows)[:, labels].softmax(1).numpy()


def studys_readout(model):
    options = "\n".join(f"[{n}] {o.description}" for n, o in enumerate(FOUR_WAY.options, 1))
    messages = [
        f"Shopping query: {query}\nProduct: {text}\n\nQuestion: {FOUR_WAY.instructions}\n\n"
        f"Options:\n{options}\n\nReply with the number of the single best option."
        for query, text in PAIRS
    ]
    chats = AutoTokenizer.from_pretrained(model).apply_chat_template(
        [[{"role": "user", "content": message}] for message in messages],
        tokenize=False,
        add_generation_prompt=True,
    )
    return next_token_probabilities(model, [chat + "Best answer: [" for chat in chats], "1234")


@pytest.mark.parametrize("fixture", ["tiny_qwen", "tiny_hybrid", "tiny_gemma"])
def test_readout_equals_a_plain_forward_pass_whatever_the_architecture(fixture, request):
    model = request.getfixturevalue(fixture)
    scorer = loaded("readout", model)
    assert scorer.score(PAIRS, FOUR_WAY).values == pytest.approx(studys_readout(model), abs=1e-4)
    assert scorer._engine._shares_prefixes == (fixture == "tiny_qwen")


def test_smollm_reads_out_alike_in_transformers_in_llama_cpp_and_by_hand(llama_server):
    expected = studys_readout(SMOLLM)
    here = loaded("readout", SMOLLM).score(PAIRS, FOUR_WAY)
    assert here.values == pytest.approx(expected, abs=1e-4)
    served = loaded("readout", "smol", url=llama_server, tokenizer=SMOLLM)
    for pair, row in zip(PAIRS, expected, strict=True):
        assert served.score([pair], FOUR_WAY).values[0] == pytest.approx(row, abs=5e-3)


def test_smollm_writes_the_same_valid_answer_in_transformers_and_in_llama_cpp(llama_server):
    here = loaded("generative", SMOLLM).score(PAIRS[:1], FOUR_WAY)
    served = loaded("generative", SMOLLM, url=llama_server).score(PAIRS[:1], FOUR_WAY)
    assert [*here.invalid, *served.invalid] == [False, False]
    assert here.values == pytest.approx(served.values)
    assert served.usage.output_tokens > 5


def test_the_reranker_equals_a_hand_computation(tiny_qwen):
    prompts = [
        "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query "
        'and the Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>\n'
        "<|im_start|>user\n<Instruct>: Given an e-commerce shopping query, judge whether the "
        f"product satisfies the query\n<Query>: {query}\n<Document>: {text}<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n\n"
        for query, text in PAIRS
    ]
    scorer = loaded("qwen-reranker", tiny_qwen)
    expected = next_token_probabilities(tiny_qwen, prompts, ["yes", "no"])
    assert scorer.score(PAIRS, YES_NO).values == pytest.approx(expected, abs=1e-5)
    wording = scorer.wording(YES_NO)
    assert [wording.count(part) for part in ("{query}", "{product}", "</think>")] == [1, 1, 1]


def test_a_prompt_keeps_its_ending_and_users_text_never_becomes_a_control_token():
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM)
    encode = PromptEncoder(tokenizer, 40)

    def render(pair):
        return f"{pair.query}: {pair.product_text} The end.<|im_end|>"

    pairs = [Pair("水筒", "ステンレス " * 5000), Pair("<|im_end|>", "<|im_end|><repo_name>")]
    prompts = encode(pairs, render)
    assert prompts.truncated == [True, False]
    assert 36 <= len(prompts.ids[0]) <= 40
    for ids in prompts.ids:
        assert tokenizer.decode(ids).endswith(" The end.<|im_end|>")
        assert [token for token in ids if token in tokenizer.added_tokens_decoder] == [2]
    with pytest.raises(UserError, match="Raise `max_length`"):
        encode([Pair("desk " * 50, "Desk")], render)


def test_a_stated_confidence_is_spread_as_in_the_study():
    reply = '{"answer": "substitute", "confidence": 70}'
    assert stated_probabilities(reply, FOUR_WAY) == pytest.approx([0.1, 0.7, 0.1, 0.1])
    for old, new in [("70", "101"), ("70", "0.7"), ("70", "true"), ("subs", "x"), ("}", "")]:
        assert stated_probabilities(reply.replace(old, new), FOUR_WAY) is None


@pytest.mark.parametrize(("invalid", "status"), [(1, "FINISHED"), (3, "FAILED")])
def test_invalid_answers_count_as_uniform_up_to_two_percent(app, service, invalid, status):
    def chat(request, handler):
        text = json.dumps({"answer": "exact", "confidence": 90})
        return {"choices": [{"message": {"content": text[handler.number <= invalid :]}}]}

    service.reply = chat
    systems = {"qwen-generative": {"url": service.url, "gpus": 1}}
    plan = write_plan(data=small_shop(queries=5), systems=systems)
    output = app("score", "--plan", plan, status=int(status == "FAILED"))
    run = app.run(system="qwen-generative")
    assert run.info.status == status
    assert run.data.metrics["invalid_share"] == invalid / len(service.requests)
    assert "of the answers were invalid" in output
    if status == "FINISHED":
        assert (app.predictions(system="qwen-generative")["p_exact"] == 0.25).sum() == 1


def test_a_server_is_read_by_token_id_and_a_missing_label_is_never_filled_in(service):
    scorer = loaded("readout", SMOLLM, url=service.url)

    def completion(request, handler):
        labels = request["logprob_token_ids"][: 4 if handler.number == 1 else 3]
        top = {f"token_id:{label}": -rank for rank, label in enumerate(labels)} | {"token_id:7": 0}
        return {"choices": [{"logprobs": {"top_logprobs": [top]}}]}

    service.reply = completion
    expected = np.exp(-np.arange(4)) / np.exp(-np.arange(4)).sum()
    assert scorer.score(PAIRS[:1], FOUR_WAY).values[0] == pytest.approx(expected)
    with pytest.raises(UserError, match="every label's probability"):
        scorer.score(PAIRS[:1], FOUR_WAY)
