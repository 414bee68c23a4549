"""The rerank client against a real llama.cpp server, and each vendor's wire format."""

from pathlib import Path

import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.systems import NONE, Pair, batches, make_scorer
from tests.support.app import write_plan
from tests.support.gguf_files import write_minilm_as_gguf
from tests.support.servers import program, serving
from tests.support.service import ranked
from tests.support.tables import HEADER, small_shop, write


def lengths(texts):
    return ranked([len(text) for text in texts])["results"]


def cohere(request, handler):
    assert set(request) == {"model", "query", "documents", "top_n"}
    units = {"search_units": 2, "input_tokens": 70}
    return {"id": "1", "results": lengths(request["documents"]), "meta": {"billed_units": units}}


def voyage(request, handler):
    if not set(request) <= {"query", "documents", "model", "top_k", "truncation"}:
        return handler.send(400, {"detail": "Argument is not supported by our API"})
    data = lengths(request["documents"])
    return {"object": "list", "data": data, "model": "m", "usage": {"total_tokens": 70}}


def tei(request, handler):
    if (size := len(request["texts"])) > 32:
        error = f"batch size {size} > maximum allowed batch size 32"
        return handler.send(413, {"error": error, "error_type": "Validation"})
    assert request["truncate"]
    results = lengths(request["texts"])
    return [{"index": one["index"], "score": one["relevance_score"]} for one in results]


def replies(settings, pairs):
    scorer = make_scorer("ours", settings)
    scorer.load()
    return [scorer.score(pairs[b.start : b.stop], NONE) for b in batches(scorer, pairs)]


PAIRS = [Pair("desk", "x" * length) for length in range(1, 151)]


@pytest.mark.parametrize(("server", "requests"), [(cohere, 1), (voyage, 1), (tei, 5)])
def test_each_dialect_sends_a_search_in_as_few_requests_as_it_can(service, server, requests):
    settings = service.reranker(dialect=server.__name__)
    service.reply = server
    answers = replies(settings, PAIRS)
    assert [score for one in answers for score in one.values[:, 0]] == list(range(1, 151))
    assert len(answers) == requests
    assert server is tei or answers[0].usage.billed_tokens == 70


def test_a_refusal_names_the_setting_to_change(service):
    settings = service.reranker()
    service.reply = tei
    with pytest.raises(UserError, match=r"413.*`documents_per_request`"):
        replies(settings | {"dialect": "tei", "documents_per_request": 33}, PAIRS)
    service.reply = voyage
    with pytest.raises(UserError, match="`dialect: voyage`"):
        replies(settings | {"options": {"top_n": None}}, PAIRS)


def test_options_are_sent_and_secrets_in_them_or_in_the_path_are_not_stored(app, service):
    secrets = ["9fK2mQ7xL0pZ4vB8", "open/sesame+1"]
    options = {"truncate_prompt_tokens": 256, "api_key": secrets[1]}
    systems = {"ours": service.reranker(url=f"{service.url}/{secrets[0]}/rerank", options=options)}
    output = app("score", "--plan", plan := write_plan(data=small_shop(), systems=systems))
    assert options.items() <= service.requests[0].items()
    Path(plan).unlink()
    stored = b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert not [secret for secret in secrets if secret.encode() in stored + output.encode()]


def test_each_product_gets_its_own_score_from_llama_cpp(app, tmp_path):
    write_minilm_as_gguf(tmp_path / "model.gguf")
    rows = "oak desk,a,I,Ripe bananas\noak desk,b,E,Writing desk in solid oak\noak desk,c,I,\n"
    data = write(HEADER + rows + "bananas,a,E,Ripe bananas\nbananas,b,I,Desk lamp\n")
    command = [program("llama-server"), "-m", "model.gguf", "--reranking", "--threads", 1]
    with serving(command, tmp_path / "log") as address:
        system = {"kind": "rerank", "url": f"{address}/v1/rerank", "model": "minilm", "gpus": 1}
        app("score", "--plan", write_plan(data=data, systems={"served": system}))
    metrics = app.run(system="served").data.metrics
    assert (metrics["ndcg_at_10"], metrics["tied_share"]) == (1, 0)
    assert metrics["gpu_seconds"] > 0
