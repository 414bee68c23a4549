"""Live engines: what reaches them, what is read from them, and how they fail."""

import re
import time
from pathlib import Path

import pandas as pd
import pytest
import tenacity

from esci_mlops._plumbing import pacing
from esci_mlops.core.errors import UserError
from esci_mlops.retrieval import LiveSearch, retriever_settings
from tests.support.engines import (
    AWKWARD_QUERIES,
    elasticsearch,
    first_stage,
    running,
    solr,
    typesense,
)
from tests.support.service import KEY


@pytest.fixture(autouse=True)
def key_and_no_waiting(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setattr(pacing, "BACKOFF", tenacity.wait_none())


@pytest.fixture(params=[elasticsearch, solr, typesense])
def engine(request):
    with running(request.param) as server:
        yield server


def retrieve(settings, queries=("oak desk", "lamp", "sofa"), size=30, locale="us", **options):
    ids = [f"q{number}" for number in range(len(queries))]
    table = pd.DataFrame({"locale": locale, "query_id": ids, "query": queries})
    search = LiveSearch(retriever_settings(settings), **options)
    found = search.retrieve(table, size)
    search.finish()
    return found


def failure(settings, **options):
    with pytest.raises(UserError) as raised:
        retrieve(settings, **options)
    assert KEY not in str(raised.value)
    return str(raised.value)


def test_hits_become_ranked_products_with_their_fields(engine):
    fields = {"title": "title", "brand": "brand", "features": "bullets"}
    found = retrieve(first_stage(engine, fields=fields))

    assert found.results.to_numpy().tolist() == [
        ["us", "q0", "007", 1, "Oak desk", "Norr", "Solid\n120 cm"],
        ["us", "q0", "P2", 2, "Oak desk lamp", "", ""],
        ["us", "q1", "P2", 1, "Oak desk lamp", "", ""],
        ["us", "q1", "P3", 2, "Steel lamp", "Lumo", ""],
    ]
    assert list(found.results)[2:] == ["product_id", "place", *(f"field.{f}" for f in fields)]
    assert found.searches["query"].tolist() == ["oak desk", "lamp", "sofa"]
    assert (found.searches["seconds"] > 0).all()
    assert retrieve(first_stage(engine), size=1).results["product_id"].tolist() == ["007", "P2"]
    assert retrieve(first_stage(engine, id="sku")).results["product_id"].tolist() == ["7", "8", "8"]
    kept = "".join(path.read_text() for path in Path("home").rglob("*.json"))
    assert KEY not in kept + str(found.identity)


def test_a_query_reaches_the_engine_as_text(engine):
    retrieve(first_stage(engine), AWKWARD_QUERIES)
    assert engine.searched == AWKWARD_QUERIES


@pytest.mark.parametrize(
    ("params", "whole"),
    [
        ({"q": "{{query}}"}, True),
        ({"q": "{!edismax qf='title brand'}{{query}}"}, True),
        ({"q": "{!type=edismax qf=title v='{{query}}'}"}, True),
        ({"q": "{!edismax v=$qq}", "qq": "{{query}}"}, True),
        ({"q": "{!field f=title v=$qq}", "qq": "{{query}}"}, False),
        ({"q": "{!dismax v='{{query}}'}"}, False),
        ({"q": "{{query}}", "defType": "dismax"}, False),
    ],
)
def test_solr_searches_for_a_querys_words_under_each_parser(params, whole):
    def words(queries):
        return [re.findall(r"\w+", query.lower()) for query in queries]

    with running(solr) as engine:
        retrieve(first_stage(engine, params={"qf": "title", **params}), AWKWARD_QUERIES)
    assert words(engine.searched) == words(AWKWARD_QUERIES)
    assert (engine.searched == AWKWARD_QUERIES) == whole


def test_a_raw_query_keeps_its_syntax_and_a_refused_one_is_named():
    with running(solr) as engine:
        raw = first_stage(engine, params={"q": "{{raw_query}}"})
        assert """'12" desk'""" in failure(raw, queries=["oak", '12" desk'])


def test_a_query_stays_one_part_of_a_path():
    def by_path(engine, request):
        (locale, text) = request.route
        return 200, [{"id": i} for i in engine.find(f"{locale} {text}", 9)]

    queries = [*AWKWARD_QUERIES, "..", "../admin"]
    with running(by_path) as engine:
        settings = {"kind": "json", "url": engine.url, "path": "{{locale}}/{{query}}", "hits": "@"}
        retrieve(settings | {"requests_per_second": 1000}, queries)
    assert engine.searched == [f"us {query}" for query in queries]


def test_each_mistake_costs_one_request_and_names_its_setting(engine, monkeypatch):
    place = {elasticsearch: "index", solr: "collection", typesense: "path"}[engine.answer]
    assert f"`{place}`" in failure(first_stage(engine, **{place: "prodcts"}))
    missing_id = failure(first_stage(engine, id="code"))
    assert "`id`" in missing_id
    assert "sku" in missing_id
    assert "`hits`" in failure(first_stage(engine, hits="results"))
    assert "`fields`" in failure(first_stage(engine, fields={"title": "name"}))
    assert len(engine.searched) == 3

    monkeypatch.setenv("MY_KEY", "a-wrong-key")
    refused = failure(first_stage(engine))
    assert "MY_KEY" in refused
    assert "a-wrong-key" not in refused
    monkeypatch.delenv("MY_KEY")
    assert "MY_KEY" in failure(first_stage(engine))


@pytest.mark.parametrize(
    ("kind", "partial"),
    [
        (elasticsearch, {"timed_out": True}),
        (elasticsearch, {"_shards": {"total": 2, "successful": 1, "failed": 1}}),
        (elasticsearch, {"_shards": {"total": 2, "successful": 1, "failed": 0}}),
        (elasticsearch, {"_clusters": {"total": 2, "successful": 1, "skipped": 1}}),
        (solr, {"responseHeader": {"status": 0, "partialResults": True}}),
        (typesense, {"search_cutoff": True}),
    ],
)
def test_partial_results_are_asked_for_again_and_never_kept(kind, partial):
    with running(kind) as engine:
        engine.fault = lambda reply: reply.update(partial)
        assert "partial" in failure(first_stage(engine, attempts=2))
        assert engine.searched == ["oak desk"] * 2

        engine.fault = lambda reply: reply.update(partial) if len(engine.searched) == 3 else None
        assert len(retrieve(first_stage(engine, attempts=2)).results) == 4


def test_a_launch_goes_on_where_the_engine_went_away_and_the_next_asks_anew():
    with running(elasticsearch) as engine:
        settings = first_stage(engine)
        engine.fault = lambda reply: (503, "gone") if len(engine.searched) > 2 else None
        assert "2 of 3" in failure(settings)
    assert "2 of 3" in failure(settings)

    with running(elasticsearch, engine.server_port) as engine:
        resumed = retrieve(settings)
        assert engine.searched == ["sofa"]
        reused = retrieve(settings | {"reuse_days": 1})
        assert engine.searched == ["sofa"]
        pd.testing.assert_frame_equal(reused.searches, resumed.searches)
        pd.testing.assert_frame_equal(retrieve(settings).results, resumed.results)
        retrieve(settings | {"reuse_days": 1}, fresh=True)
        retrieve(settings | {"reuse_days": 1}, size=5)
        assert len(engine.searched) == 10


def test_an_engine_is_asked_gently_and_once_for_each_query():
    with running(elasticsearch) as engine:
        settings = first_stage(engine)
        del settings["requests_per_second"]
        started = time.monotonic()
        retrieve(settings, ["oak", "lamp", "oak"], locale=["us", "us", "es"])
        assert time.monotonic() - started > 0.14
        assert engine.searched == ["oak", "lamp"]
        assert "any query" in failure(settings, queries=["sofa"])


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"kind": "elastic"}, "elasticsearch"),
        ({"body": {"query": "%SearchText%"}}, "{{query}}"),
        ({"body": {"query": "{{qeury}}"}}, "qeury"),
        ({"body": '{"size": {{size}}}'}, "quotes"),
        ({"body": {"script": {"source": "'{{query}}'"}}}, "params"),
        ({"headers": {"X-Api-Key": KEY}}, "{{key}}"),
        ({"headers": {"X-Api-Key": "{{key}}"}}, "api_key_env"),
        ({"url": f"http://ann:{KEY.replace('/', '')}@127.0.0.1"}, "api_key_env"),
        ({"params": {"fq": {"!tag": None}}}, "quotes"),
        ({"id": "a.["}, "JMESPath"),
    ],
)
def test_a_faulty_plan_is_refused_before_anything_is_sent(changes, named):
    body = '{"query": {"match": {"title": "{{query}}"}}}'
    settings = {"kind": "opensearch", "url": "http://127.0.0.1", "index": "a", "body": body}
    retriever_settings(settings)
    with pytest.raises(UserError) as raised:
        retriever_settings(settings | changes)
    assert named in str(raised.value)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("q", ["{!dismax v={{query}}}", '_query_:"{!dismax}{{query}}"'])
def test_solr_refuses_a_place_where_a_query_could_escape(q):
    settings = {"kind": "solr", "url": "http://127.0.0.1", "collection": "a", "params": {"q": q}}
    with pytest.raises(UserError, match=r"v=\$qq"):
        retriever_settings(settings)
