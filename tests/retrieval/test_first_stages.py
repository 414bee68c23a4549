"""Engines and BM25 as the first stage of whole commands."""

import math
from pathlib import Path

import ir_measures
import pandas as pd
import pytest
import tenacity

from esci_mlops._plumbing import pacing
from tests.support.app import write_plan
from tests.support.engines import elasticsearch, first_stage, running
from tests.support.service import KEY
from tests.support.shops import GAINS, truth
from tests.support.tables import write
from tests.support.training import aliases, shop

RATINGS = {"E": 3, "S": 2, "C": 1, "I": 0}


def per_query(app, system):
    table = pd.read_csv(
        app.artifact(app.run(system=system), "per_query.csv"), dtype={"query_id": str}
    )
    return table.set_index("query_id")["ndcg_at_10"].to_dict()


def shorter_first(query, texts):
    return [-len(text) for text in texts]


def test_opensearchs_results_and_their_reranking_measure_as_elsewhere(app, opensearch, real_data):
    """The judgements hold no text, so the systems read the hits."""
    import esci_mlops

    rows = pd.read_parquet(real_data / "esci/esci_us_100q.parquet")
    rows["rating"] = rows["esci_label"].str[0].map(RATINGS)
    rows[["query", "product_id", "rating"]].to_csv("judged.csv", index=False)
    titles = dict(
        zip(rows["product_id"], rows["product_title"].str.split().str.join(" "), strict=True)
    )
    opensearch.index("esci", {product: {"name": title} for product, title in titles.items()})
    engine = {"kind": "opensearch", "url": opensearch.url, "index": "esci", "fields": ["name"]}
    engine |= {"body": {"query": {"match": {"name": "{{query}}"}}}, "size": 30}

    esci_mlops.score(
        data="judged.csv",
        gains="exponential",
        first_stage=engine | {"requests_per_second": 1000},
        depth=20,
        systems={"shorter": shorter_first},
    )

    requests = [
        {
            "id": query,
            "request": {"query": {"match": {"name": query}}},
            "ratings": [
                {"_index": "esci", "_id": product, "rating": rating}
                for product, rating in zip(its["product_id"], its["rating"], strict=True)
            ],
        }
        for query, its in rows.groupby("query")
    ]

    def rank_eval(k):
        body = {"requests": requests, "metric": {"dcg": {"k": k, "normalize": True}}}
        return opensearch.post("/esci/_rank_eval", json=body).json()["details"]

    def best(query, count):
        gains = sorted(2 ** rows.loc[rows["query"] == query, "rating"] - 1, reverse=True)
        return sum(gain / math.log2(place) for place, gain in enumerate(gains[:count], 2))

    # With fewer than ten results, `_rank_eval` shortens the ideal ranking too.
    expected = {
        query: its["metric_score"] * best(query, len(its["hits"])) / best(query, 10)
        for query, its in rank_eval(10).items()
    }
    assert len(expected) == 100
    assert per_query(app, "production") == pytest.approx(expected, abs=1e-9)

    by_hand = {}
    for query, its in rank_eval(30).items():
        found = [hit["hit"]["_id"] for hit in its["hits"]]
        order = sorted(found[:20], key=lambda product: len(titles[product])) + found[20:]
        by_hand[query] = {product: -float(place) for place, product in enumerate(order)}
    qrels = rows.assign(
        query_id=rows["query"], doc_id=rows["product_id"], relevance=2 ** rows["rating"] - 1
    )
    theirs = ir_measures.iter_calc([ir_measures.nDCG @ 10], qrels, by_hand)
    assert per_query(app, "shorter") == pytest.approx(
        {m.query_id: m.value for m in theirs}, abs=1e-9
    )


def test_an_engine_is_asked_only_to_score_and_its_results_stay_with_the_launch(app, monkeypatch):
    monkeypatch.setattr(pacing, "BACKOFF", tenacity.wait_none())
    write("query,docid,rating\noak desk,007,3\noak desk,P3,0\nlamp,P3,3\nsofa,P9,3\n")

    def plan(**changes):
        stage = first_stage(engine, **{"fields": ["title", "brand"], **changes})
        return "--plan", write_plan(data="judged.csv", first_stage=stage, systems={"bm25": {}})

    with running(elasticsearch) as engine:
        app("score", *plan(), "--dry-run")
        app("freeze", *plan())
        monkeypatch.setenv("MY_KEY", KEY)
        assert "--catalog" in app.fails("score", *plan(fields=[]))
        assert not engine.searched
        assert "'007'" in app.fails("score", *plan(id="sku"))

        engine.searched.clear()
        engine.fault = lambda reply: (502, "") if len(engine.searched) > 1 else None
        app.fails("score", *plan(attempts=1))
        assert not app.runs(command="score")
        engine.fault = lambda reply: None
        app("score", *plan(attempts=1))
        assert engine.searched == ["lamp", "oak desk", "oak desk", "sofa"]

        production = app.run(system="production")
        assert per_query(app, "production") == pytest.approx(
            {"oak desk": 1, "lamp": 0.6309, "sofa": 0}, abs=1e-4
        )
        assert production.data.params["engine"] == "elasticsearch"
        assert app.run(system="bm25").data.tags["freeze_status"] == "as frozen"
        ranked, launch = app.predictions(system="bm25"), app.launch()

        app("score", *plan())
        assert len(engine.searched) == 7

    app("score", *plan(), "--first-stage", f"runs:/{launch.info.run_id}")
    assert (
        app.run(system="production").data.tags["searched_at"] == production.data.tags["searched_at"]
    )
    pd.testing.assert_frame_equal(app.predictions(system="bm25"), ranked)
    assert app.run(system="bm25").data.params["fields"] == "title,brand"


def test_bm25_searches_all_of_the_catalogue_that_a_folder_brings(app):
    Path("beir/qrels").mkdir(parents=True)
    write("query-id\tcorpus-id\tscore\nb\t1\t1\na\t3\t1\n", "beir/qrels/test.tsv")
    queries = pd.DataFrame({"_id": ["a", "b"], "text": ["lamp", "oak desk"]})
    titles = ["Oak writing desk", "Oak desk", "Lamp", "Sofa"]
    corpus = pd.DataFrame({"_id": list("1234"), "title": titles, "text": "New"})
    for name, table in {"queries": queries, "corpus": corpus}.items():
        table.to_json(f"beir/{name}.jsonl", orient="records", lines=True)

    app("score", "--data=beir", "--first-stage=bm25", "--systems=random")

    found = app.predictions(system="bm25-retrieval").sort_values(["query_id", "place"])
    assert found["product_id"].tolist() == ["3", "2", "1"]
    assert app.run(system="random").data.tags["first_stage"] == "bm25-retrieval"


def test_training_and_promotion_rank_what_an_engine_returns(app, train):
    def everything(engine, request):
        engine.searched.append(request.params["q"])
        return 200, rows[rows["query"] == request.params["q"]][["product_id"]].to_dict("records")

    rows = pd.read_csv(shop())
    with running(everything) as engine:
        stage = {"kind": "json", "url": engine.url, "params": {"q": "{{query}}"}, "hits": "@"}
        plan = write_plan(first_stage=stage | {"id": "product_id", "requests_per_second": 1000})
        train("--plan", plan)
        assert len(engine.searched) == 40
        app("promote", "--plan", plan)

    held_out = app.run(system="production", command="promote").data.metrics["queries"]
    assert len(engine.searched) == 40 + held_out
    assert aliases(app)["champion"]


def test_a_file_without_ranks_gains_nothing_from_rows_that_run_in_order_of_relevance(app):
    import esci_mlops

    sheet = truth(30).assign(gain=lambda pairs: pairs["label"].map(GAINS))
    sheet = sheet.sort_values(["query", "gain"], ascending=False).drop(columns="gain")

    def production(scores, **options):
        stage = sheet[["query", "product_id"]].assign(score=scores)
        runs = esci_mlops.score(data=sheet, first_stage=stage, systems="random", **options)
        return runs.leaderboard.set_index("system")["ndcg_at_10"]["production"]

    with pytest.raises(esci_mlops.UserError, match="order_by=row"):
        production(1.0)
    assert production(1.0, order_by="row") == pytest.approx(1)
    # Rows that follow their scores are an export, whose ties stand as they were served.
    assert production([*([2.0] * 15), 1.0] * 30) == pytest.approx(1)
    assert production([1.0, *([2.0] * 15)] * 30) < 0.7
