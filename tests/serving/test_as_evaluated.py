"""From a run or a registered version to a search engine's request."""

import gc
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil

import esci_mlops
from esci_mlops.core.study import ESCI_GAINS
from esci_mlops.serving import _server
from esci_mlops.systems import Scorer
from tests.support.app import wait_until, write_plan
from tests.support.rerankers import client_of
from tests.support.training import save_base, shop

AWKWARD = [
    {"title": ' 3/4"\u00a0oak\x1c \\ desk', "brand": 3, "bullets": ["a\n\n b", "", "c\r", "d"]},
    {"title": "😀" * 1300, "Material": ["oak", "steel"]},
    {"title": "x" * 1199 + " y", "Material": "oak"},
    {"title": "Desk", "brand": " ", "Material": 1.5},
]


def steps_of(setup):
    found = re.findall(r"^(PUT|POST) (\S+)\n(\{.*)?", setup.replace("INDEX", "served"), re.M)
    return [(method, path, json.loads(body or "null")) for method, path, body in found]


def run_order(app, system, query_id):
    rows = app.predictions(system=system).query("query_id == @query_id")
    return rows.sort_values(["score", "place"], ascending=[False, True])["product_id"].tolist()


def test_the_printed_setup_makes_both_engines_reproduce_the_runs_ranking(
    app, opensearch, real_data, tiny_ranker
):
    real = pd.read_parquet(real_data / "esci/esci_us_100q.parquet")
    real = real[real["query_id"].isin(real["query_id"].unique()[:3])]
    names = {"product_title": "title", "product_brand": "brand", "product_bullet_point": "bullets"}
    table = real.drop_duplicates("product_id").set_index("product_id").rename(columns=names)
    products = json.loads(table[[*names.values()]].to_json(orient="index"))
    products |= {f"odd{n}": product for n, product in enumerate(AWKWARD)}
    Path("catalog.json").write_text(json.dumps([{"id": i, **p} for i, p in products.items()]))
    opensearch.index(
        "served", products, mappings={"dynamic": False, "properties": {"title": {"type": "text"}}}
    )

    def hits(query, size):
        odd = {"ids": {"values": ["odd0", "odd1", "odd2", "odd3"], "boost": 99}}
        body = {"size": size, "query": {"bool": {"should": [{"match": {"title": query}}, odd]}}}
        return opensearch.post("/served/_search", json=body).json()["hits"]["hits"]

    queries = dict(zip(real["query_id"].astype(str), real["query"], strict=True))
    results = [(q, h["_id"], n) for q in queries.values() for n, h in enumerate(hits(q, 20), 1)]
    pd.DataFrame(results, columns=["query", "product_id", "rank"]).to_csv("first.csv", index=False)
    real[["query_id", "query", "product_id", "esci_label"]].to_csv("judged.csv", index=False)
    system = {"kind": "cross-encoder", "model": tiny_ranker, "precision": "int8"}
    plan = write_plan(data="judged.csv", catalog="catalog.json", systems={"tiny": system})
    options = ["--first-stage=first.csv", "--depth=12", "--fields=title,brand,bullets,material"]
    app("score", "--plan", plan, *options)

    with esci_mlops.serve(system="tiny", plan=plan, port=0) as server, client_of(server) as client:
        *ingest, _, connector, _, _, search, endpoint, retriever = steps_of(server.setup)
        for method, path, body in ingest:
            opensearch.request(method, path, json=body).raise_for_status()
        (action,), service = connector[2]["actions"], endpoint[2]["service_settings"]
        reranker = retriever[2]["retriever"]["text_similarity_reranker"]
        assert search[2]["size"] == reranker["rank_window_size"] == 12

        for query_id, query in queries.items():
            ids = [product for q, product, rank in results if q == query and rank <= 12]
            found = opensearch.post("/served/_mget", json={"ids": ids}).json()["docs"]
            texts = json.dumps([hit["_source"][reranker["field"]] for hit in found])
            bodies = {
                action["url"]: action["request_body"]
                .replace("${parameters.query}", json.dumps(query)[1:-1])
                .replace("${parameters.documents}", texts),
                service["url"]: service["request"]
                .replace("${query}", json.dumps(query))
                .replace("${input}", texts),
                "/rerank": json.dumps({"query": query, "documents": [products[i] for i in ids]}),
            }
            replies = [
                client.post(url, content=body).json()["results"] for url, body in bodies.items()
            ]
            assert replies[0] == replies[1] == replies[2]
            assert all(type(result["relevance_score"]) is float for result in replies[0])
            assert [ids[r["index"]] for r in replies[0]] == run_order(app, "tiny", query_id)[:12]


def test_a_promotion_and_a_rollback_under_load_lose_no_search_and_free_the_old_version(
    app, train, monkeypatch
):
    monkeypatch.setattr(_server, "POLL_SECONDS", 0.05)
    train(poor=True)
    app("promote", "--override=The first.")
    train()
    looks = ["unrelated w1", "perfect w2", "accessory w3", "similar w4"]
    search = {"query": "query 99", "documents": [{"title": title} for title in looks]}
    seen, done = [], threading.Event()

    def keep_searching():
        with client_of(server) as client:
            while not done.wait(0.005):
                reply = client.post("/v2/rerank", json=search).raise_for_status().json()
                seen.append((reply["model"], tuple(result["index"] for result in reply["results"])))

    def after(command, version):
        app(*command)
        wait_until(lambda: server.version == version or any(c.done() for c in callers))
        count = len(seen) + 40
        wait_until(lambda: len(seen) > count or any(c.done() for c in callers))
        gc.collect()
        scorers = sum(issubclass(type(one), Scorer) for one in gc.get_objects())
        return psutil.Process().memory_info().rss, scorers

    with esci_mlops.serve(system="models:/reranker@champion", port=0) as server:
        with ThreadPoolExecutor(3) as pool:
            callers = [pool.submit(keep_searching) for _ in range(3)]
            try:
                memory, scorers = after(["promote"], "models:/reranker/2")
                later_memory, later_scorers = after(["rollback"], "models:/reranker/1")
            finally:
                done.set()
        assert [caller.exception() for caller in callers] == [None] * 3
    assert len(set(seen)) == 2
    assert dict(seen)["models:/reranker/2"][0] == 1
    assert later_scorers == scorers
    assert later_memory - memory < 20 * 2**20


def test_classes_are_exported_with_the_gains_of_their_latest_run(app, tmp_path):
    model = save_base(tmp_path / "model", ["irrelevant", "complement", "substitute", "exact"])
    config = json.loads(Path(model, "config.json").read_text()) | {"gains": ESCI_GAINS}
    Path(model, "config.json").write_text(json.dumps(config))
    systems = {"tiny": {"kind": "cross-encoder", "model": model}}
    plan = write_plan(data=shop(queries=[0]), systems=systems)
    app("score", "--plan", plan, "--gains=E=1,S=0.8,C=0.5,I=0")
    app("export", "--system=tiny", "--plan", plan, "--out=out")
    record = json.loads(Path("out/export.json").read_text())
    assert record["gains"] == {"exact": 1, "substitute": 0.8, "complement": 0.5, "irrelevant": 0}


def test_a_cascade_is_served_in_its_runs_order_and_a_changed_preset_needs_its_plan(
    app, tiny_ranker, tiny_classifier
):
    systems = {
        "minilm": {"model": tiny_ranker, "max_length": 16},
        "classes": {"kind": "cross-encoder", "model": tiny_classifier},
        "both": {"kind": "cascade", "first": "minilm", "second": "classes", "top_k": 4},
    }
    plan = write_plan(data=shop(queries=[0]), systems=systems)
    app("score", "--plan", plan)
    products = pd.read_csv("shop.csv").fillna("")
    search = {"query": "query 0", "documents": products.to_dict("records")}
    with esci_mlops.serve(system="both", plan=plan, port=0) as server, client_of(server) as client:
        results = client.post("/v1/rerank", json=search).json()["results"]
    run = app.predictions(system="both").sort_values("score", ascending=False)
    assert [products["product_id"][r["index"]] for r in results] == run["product_id"].tolist()

    refusal = app.fails("serve", "--system=minilm", "--port=0")
    assert "max_length was 16" in refusal
    assert "--plan" in refusal


def test_the_command_prints_the_setup_and_ends_quietly_on_an_interrupt(
    app, tiny_ranker, monkeypatch
):
    def ask_then_interrupt(server):
        with client_of(server) as client:
            assert client.get("/health").json()["fields"] == ["title", "size"]
        raise KeyboardInterrupt

    monkeypatch.setattr(_server.Server, "wait", ask_then_interrupt)
    plan = write_plan(systems={"tiny": {"kind": "cross-encoder", "model": tiny_ranker}})
    options = ["--system=tiny", "--plan", plan, "--port=0", "--fields=title,size", "--depth=7"]
    assert steps_of(app("serve", *options))[-3][2]["size"] == 7
