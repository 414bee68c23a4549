"""vLLM does not start without a GPU, so its own classes check what we would send it."""

import dataclasses
import inspect
from types import SimpleNamespace

import numpy as np
import pytest

from esci_mlops.core.designs import FOUR_WAY, NONE
from esci_mlops.systems import Pair, make_scorer
from tests.support.app import required_module
from tests.support.language_models import SMOLLM

PAIRS = [Pair("oak desk", "Table"), Pair("lamp", "Lamp"), Pair("oak desk", "Desk")]


@pytest.fixture(scope="module")
def vllm():
    return required_module("vllm", "python3 run.py install vllm")


@pytest.fixture
def calls(vllm, monkeypatch):
    """Everything but the model: a prompt's length stands for its first label's logit."""
    from vllm.logprobs import Logprob

    real, made = vllm.LLM, []

    class Engine:
        def __init__(self, **arguments):
            inspect.signature(real).bind(**arguments)
            config = vllm.config.StructuredOutputsConfig(**arguments["structured_outputs_config"])
            assert config.disable_any_whitespace
            graphs = vllm.config.CompilationConfig(**arguments["compilation_config"]).cudagraph_mode
            assert not graphs.has_full_cudagraphs()
            assert set(arguments) <= {field.name for field in dataclasses.fields(vllm.EngineArgs)}

        def reset_prefix_cache(self):
            inspect.signature(real.reset_prefix_cache).bind(self)

        def generate(self, prompts, sampling, **options):
            inspect.signature(real.generate).bind(self, prompts, sampling, **options)
            made.append((prompts, sampling))
            return [SimpleNamespace(outputs=[completion(p, sampling)]) for p in prompts]

    def completion(prompt, sampling):
        assert set(prompt) <= set(vllm.TokensPrompt.__annotations__)
        labels = sampling.logprob_token_ids or []
        first = -len(prompt["prompt_token_ids"]) / 100
        logprobs = {label: Logprob(-2.0 if n else first) for n, label in enumerate(labels)}
        text = '{"answer": "exact", "confidence": 70}'
        return vllm.CompletionOutput(0, text, [0], None, [logprobs])

    monkeypatch.setattr(vllm, "LLM", Engine)
    return made


def loaded(kind, model, **settings):
    scorer = make_scorer("ours", {"kind": kind, "model": model, **settings})
    scorer.load()
    return scorer


def test_a_readout_asks_for_the_labels_in_one_pass_and_in_cache_order(calls, tiny_qwen):
    scorer = loaded("readout", tiny_qwen, engine="vllm")
    values = scorer.score(PAIRS, FOUR_WAY).values
    prompts, sampling = calls[-1]
    assert (sampling.max_tokens, sampling.temperature, sampling.allowed_token_ids) == (1, 0, None)
    assert scorer._engine.encoder.tokenizer.decode(sampling.logprob_token_ids) == "1234"
    ids = [prompt["prompt_token_ids"] for prompt in prompts]
    assert ids == sorted(ids)
    alone = np.concatenate([scorer.score([pair], FOUR_WAY).values for pair in PAIRS])
    assert (values == alone).all()
    assert len(set(values[:, 0])) > 1


def test_a_generative_request_is_held_to_a_schema_that_xgrammar_takes(calls, tiny_qwen):
    from vllm.v1.structured_output.backend_xgrammar import validate_xgrammar_grammar

    reply = loaded("generative", tiny_qwen, engine="vllm").score(PAIRS, FOUR_WAY)
    sampling = calls[-1][1]
    validate_xgrammar_grammar(sampling)
    assert sampling.structured_outputs.json["properties"]["answer"]["enum"] == FOUR_WAY.keys
    assert reply.values[0] == pytest.approx([0.7, 0.1, 0.1, 0.1])


@pytest.mark.parametrize(
    ("kind", "request_class", "for_others"),
    [
        ("readout", "openai.completion.protocol:CompletionRequest", {"n_probs"}),
        ("generative", "openai.chat_completion.protocol:ChatCompletionRequest", set()),
        ("rerank", "pooling.scoring.protocol:RerankRequest", set()),
    ],
)
def test_its_server_knows_every_field_that_we_send(vllm, service, kind, request_class, for_others):
    from pkgutil import resolve_name

    from esci_mlops.systems import TransientError

    service.reply = lambda request, handler: {}
    with pytest.raises(TransientError):
        loaded(kind, SMOLLM, url=service.url).score(
            PAIRS[:1], NONE if kind == "rerank" else FOUR_WAY
        )
    parsed = resolve_name(f"vllm.entrypoints.{request_class}").model_validate(service.requests[0])
    assert set(parsed.model_extra) == for_others
