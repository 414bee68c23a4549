import json

import jsonschema
import pandas as pd
import pytest

from esci_mlops.core.designs import FOUR_WAY, QUESTIONS, YES_NO, Design, Option
from esci_mlops.systems import Pair, TransientError, UnavailableError, make_scorer
from tests.support.app import write_plan
from tests.support.language_models import SMOLLM
from tests.support.servers import transformers_server
from tests.support.service import decide

PAIR = Pair("oak desk", "Desk")


def client(service, model="jev-1.13.0"):
    scorer = make_scorer("ours", {"kind": "decision", "url": service.url, "model": model})
    scorer.load()
    return scorer


def design_of(question):
    criteria = question.get("criteria") or ["yes", "no"]
    return Design("recorded", question["type"], "", tuple(Option(key, "", 0) for key in criteria))


@pytest.mark.parametrize(
    ("vendor", "model"),
    [("typesafe", "jev-1.13.0"), ("perplexity", "pplx-decider-v1.1-27b"), ("clef", "clef-flash")],
)
def test_requests_meet_the_vendors_schemas(service, real_data, vendor, model):
    schema = json.loads((real_data / f"protocols/{vendor}-request.schema.json").read_text())
    scorer = client(service, model)
    for design in QUESTIONS:
        scorer.score([PAIR], design)
        jsonschema.validate(service.requests[-1], schema)
    assert service.requests[-1] == {
        "model": model,
        "state": "Shopping query: oak desk\nProduct: Desk",
        "questions": {"relevance": {"type": "noul", "instructions": YES_NO.instructions}},
    }


@pytest.mark.parametrize("name", ["jev", "transformers-serve"])
def test_recorded_exchanges_are_read(service, real_data, name):
    for exchange in json.loads((real_data / f"protocols/{name}-recorded.json").read_text()):
        response = exchange["response"]
        if exchange["status"] != 200:
            service.reply = lambda _, handler, e=exchange: handler.send(e["status"], e["response"])
            with pytest.raises(UnavailableError, match=f"answered {exchange['status']}"):
                client(service).score([PAIR], YES_NO)
            continue
        for key, answer in response["answers"].items():
            service.reply = lambda *_, r=response, a=answer: r | {"answers": {"relevance": a}}
            design = design_of(exchange["request"]["questions"][key])
            reply = client(service, response["model"]).score([PAIR], design)
            stated = answer.get("probabilities") or {"": answer["noul"], "no": 1 - answer["noul"]}
            expected = [stated[k] for k in design.keys] if design.type == "choice" else None
            assert reply.values[0] == pytest.approx(expected or list(stated.values()), abs=0.011)
            assert reply.usage.billed_tokens == response["usage"]["input_tokens"]


def test_workers_ais_envelope_is_opened_and_its_account_filled_in(app, service, monkeypatch):
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "abc")
    paths = set()

    def enveloped(request, handler):
        paths.add(handler.path)
        return {"success": True, "errors": [], "result": decide(request)}

    service.reply = enveloped
    systems = {"clef-flash-api": service.system(url=service.url + "/{account}/run")}
    app("score", "--plan", write_plan(locales=["es"], systems=systems))
    assert paths == {"/v1/systemone/abc/run"}
    assert app.run(system="clef-flash-api").data.tags["deployment_of"] == "clef-flash"


@pytest.mark.parametrize(
    "probabilities",
    [
        {"exact": 0.5, "substitute": 0.5, "complement": 0},
        {"exact": 0.5, "substitute": 0.5, "complement": 0, "irrelevant": 0, "other": 0},
        {"exact": 1.5, "substitute": -0.5, "complement": 0, "irrelevant": 0},
        {"exact": 0.5, "substitute": 0.4, "complement": 0, "irrelevant": 0},
        {"exact": float("nan"), "substitute": 1, "complement": 0, "irrelevant": 0},
        {"exact": "1", "substitute": None, "complement": 0, "irrelevant": 0},
        None,
    ],
)
def test_a_wrong_answer_is_never_a_score(service, probabilities):
    answers = {"relevance": {"probabilities": probabilities}}
    service.reply = lambda request, _: decide(request) | {"answers": answers}
    with pytest.raises(TransientError, match="wrong answer"):
        client(service).score([PAIR], FOUR_WAY)


def test_real_pairs_in_all_three_designs_against_transformers_serve(app, real_data, tmp_path):
    pairs = pd.read_parquet(real_data / "esci/esci_us_100q.parquet")
    query = pairs[pairs["query_id"] == pairs["query_id"].iloc[0]]
    query.drop_duplicates("esci_label").to_parquet("real.parquet")
    with transformers_server(tmp_path / "log") as address:
        ours = {"kind": "decision", "url": f"{address}/v1/systemone", "model": SMOLLM, "gpus": 1}
        plan = write_plan(data="real.parquet", systems={"ours": ours})
        app("score", "--plan", plan, "--designs=four-way,ordinal,yes-no")
    for design in QUESTIONS:
        table = app.predictions(system="ours", design=design.name)
        assert table["score"].is_unique
        assert table[[f"p_{key}" for key in design.keys]].sum(axis=1).tolist() == pytest.approx(
            [1] * len(table)
        )
