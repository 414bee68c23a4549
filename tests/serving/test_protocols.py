import cohere
import httpx
import numpy as np
import pytest
from scipy.special import expit

from esci_mlops.core.designs import FOUR_WAY, NONE
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import Pair
from esci_mlops.serving import ServerSettings
from esci_mlops.systems import make_scorer
from tests.support.rerankers import ByLength, client_of, served

TEXTS = ["Desk lamp", "Writing desk in solid oak", "水筒", "Desk lamp", 'A 3/4" shelf']


@pytest.fixture(scope="module")
def server():
    with served(ByLength(), fields=["title", "brand", "material"]) as running:
        yield running


@pytest.fixture
def client(server):
    with client_of(server) as connected:
        yield connected


@pytest.mark.parametrize(
    ("model", "design"), [("tiny_ranker", NONE), ("tiny_classifier", FOUR_WAY)]
)
def test_coheres_sdk_a_tei_client_and_our_own_get_the_scorers_ranking(request, model, design):
    settings = {"kind": "cross-encoder", "model": request.getfixturevalue(model), "device": "cpu"}
    scorer, pairs = make_scorer("mine", settings), [Pair("oak desk", text) for text in TEXTS]
    with served(scorer) as server, client_of(server) as client:
        values = scorer.score(pairs, design).values
        scores = values @ [1, 0.1, 0.01, 0] if design.options else expit(values[:, 0])
        order = np.argsort(-scores, kind="stable")
        expected = pytest.approx(np.column_stack([order, scores[order]]))

        search = {"model": "rerank-v3.5", "query": "oak desk", "documents": TEXTS}
        for sdk in (cohere.Client, cohere.ClientV2):
            results = (
                sdk("unused", base_url=server.url, httpx_client=client).rerank(**search).results
            )
            assert np.array([(r.index, r.relevance_score) for r in results]) == expected
        ranks = client.post("/rerank", json={"query": "oak desk", "texts": TEXTS}).json()
        assert np.array([(rank["index"], rank["score"]) for rank in ranks]) == expected
        ours = make_scorer("s", {"kind": "rerank", "url": f"{server.url}/v1/rerank", "model": "m"})
        ours.load()
        assert ours.score(pairs, NONE).values[:, 0] == pytest.approx(scores)
        ours.close()


def test_options_of_both_protocols_and_ties_in_the_order_given(client):
    search = {"query": "desk", "top_n": 4, "raw_scores": True, "max_tokens_per_doc": None}
    tei = client.post("/rerank", json=search | {"texts": TEXTS, "return_text": True})
    assert tei.json() == [
        {"index": n, "score": len(TEXTS[n]), "text": TEXTS[n]} for n in (1, 4, 0, 3)
    ]
    reply = client.post("/rerank", json=search | {"documents": TEXTS, "return_documents": True})
    assert reply.json()["results"][0] == {
        "index": 1,
        "relevance_score": 25,
        "document": {"text": TEXTS[1]},
    }
    assert reply.json()["model"] == tei.headers["X-Model-Version"] == "mine"
    assert client.post("/v2/rerank", json={"query": "a", "documents": []}).json()["results"] == []


def test_fields_go_through_the_template_and_text_is_cut_as_it_was_evaluated():
    products = [
        {"material": ["oak", "steel"], "brand": 3, "title": " Desk\t", "color": "Red", "id": {}},
        {"text": "Finished  text"},
        "x" * 5000,
    ]
    scorer = ByLength()
    with (
        served(scorer, fields=["title", "brand", "material"]) as server,
        client_of(server) as client,
    ):
        client.post("/v1/rerank", json={"query": "desk", "documents": products})
    texts = [pair.product_text for pair in scorer.calls[0]]
    assert texts == ["Desk Brand: 3 material: oak steel", "Finished  text", "x" * 1200]


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b"", 400, "JSON"),
        (b'["desk"]', 400, "object"),
        (b'{"query": "\\ud800", "texts": []}', 400, "JSON"),
        ({"documents": ["a"]}, 400, "query"),
        ({"query": " ", "documents": ["a"]}, 400, "query"),
        ({"query": "a"}, 400, "documents"),
        ({"query": "a", "documents": ["a"], "top_n": 0}, 400, "top_n"),
        ({"query": "a", "documents": ["a", None]}, 400, "Document 1"),
        ({"query": "a", "documents": [{"name": "Desk"}]}, 400, "title, brand, material"),
        ({"query": "a", "documents": [{"title": {"en": "Desk"}}]}, 400, "'title'"),
        ({"query": "a", "documents": [{"title": "a"}], "rank_fields": ["sku"]}, 400, "rank_fields"),
        ({"query": "a", "documents": ["", {"title": None}]}, 400, "empty"),
        ({"query": "a" * 1001, "documents": ["a"]}, 413, "1,000"),
        ({"query": "a", "documents": ["a"] * 1001}, 413, "1,000"),
        ([b" " * 2**20] * 9, 413, "8 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_refused_with_its_cause(client, body, status, named):
    reply = client.post("/rerank", **{"json" if isinstance(body, dict) else "content": body})
    assert reply.status_code == status
    assert named in reply.json()["message"] == reply.json()["error"]


def test_a_key_guards_all_but_the_health_check(monkeypatch):
    monkeypatch.setenv("SHOP", "sesame-1234")
    search = {"query": "desk", "documents": ["a"]}
    with served(ByLength(), api_key_env="SHOP") as server, client_of(server) as client:
        assert client.get("/health").json() == {"status": "ok"}
        assert client.get("/metrics").status_code == 401
        with pytest.raises(cohere.UnauthorizedError):
            cohere.ClientV2("other", base_url=server.url, httpx_client=client).rerank(
                model="m", **search
            )
        client.headers["Authorization"] = "Bearer sesame-1234"
        assert client.post("/rerank", json=search).is_success
        assert client.get("/health").json()["max_documents"] == 1000
        assert "sesame" not in server.setup


def test_only_loopback_goes_without_a_key_unless_told_and_web_pages_never(client, monkeypatch):
    monkeypatch.setenv("EMPTY", " ")
    assert ServerSettings(host="0.0.0.0", no_key=True).key() is None
    for settings in ({"host": "0.0.0.0"}, {"api_key_env": "EMPTY"}):
        with pytest.raises(UserError, match="api_key_env"):
            ServerSettings(**settings).key()
    search = {"query": "desk", "documents": ["a"]}
    assert client.post("/rerank", json=search, headers={"Origin": "null"}).status_code == 403


def test_what_cannot_be_served_is_refused_at_the_start(server):
    with pytest.raises(UserError, match="all the pairs"):
        served({"kind": "bm25"})
    with pytest.raises(UserError, match="`port=`"):
        served(ByLength(), port=httpx.URL(server.url).port)
