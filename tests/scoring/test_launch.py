import json
from pathlib import Path

import pandas as pd
import pytest

from esci_mlops.core.usage import Prices, usd
from esci_mlops.systems import Hosting, Tariff, Usage
from tests.support.app import write_plan
from tests.support.models import save_tiny_encoder
from tests.support.tables import HEADER, small_shop, write


def encoder(model, **settings):
    return {"kind": "cross-encoder", "model": model, "device": "cpu", **settings}


def test_the_default_plan_gives_a_nested_run_for_each_system_and_locale(app):
    output = app("score", "--queries=10")
    launch = app.launch()
    runs = app.runs(**{"mlflow.parentRunId": launch.info.run_id})
    assert sorted(run.info.run_name for run in runs) == [
        *["bm25 es", "bm25 jp", "bm25 us", "minilm us"],
        *["multilingual es", "multilingual jp", "multilingual us"],
        *["random es", "random jp", "random us"],
    ]
    assert {run.info.status for run in [launch, *runs]} == {"FINISHED"}
    assert pd.read_parquet(app.artifact(launch, "judged.parquet"))["query"].nunique() == 30
    assert "model-labelled" in output
    board = output[output.index("us: 10 queries") :]
    assert board.index("minilm") < board.index("bm25") < board.index("random")


def test_a_run_holds_its_settings_data_predictions_measures_and_costs(app, tiny_classifier):
    app(
        "score", "--plan", write_plan(data=small_shop(), systems={"ours": encoder(tiny_classifier)})
    )
    run = app.run(system="ours", design="four-way", locale="us", condition="main")
    metrics, params = run.data.metrics, run.data.params
    assert set(metrics) >= {
        *["ndcg_at_10", "ndcg_at_10_hard", "ndcg_at_10_tie_averaged", "mrr", "tied_share"],
        *["accuracy", "macro_f1", "ece", "recall_exact", "recall_complement", "seconds_per_pair"],
    }
    assert (metrics["gpu_seconds"], metrics["billed_tokens"], metrics["queries"]) == (0, 0, 4)
    assert metrics["cpu_seconds"] > 0
    cost = metrics["cpu_seconds"] / 3600 * 0.05 / 4 * 1000
    assert metrics["usd_per_1k_queries"] == pytest.approx(cost)
    assert (params["max_length"], len(params["model_revision"])) == ("256", 64)
    assert run.data.tags["device"].startswith("CPU")

    (data,) = app.client.get_run(run.info.run_id).inputs.dataset_inputs
    assert {tag.key: tag.value for tag in data.tags}["sha256"] == run.data.tags["data_sha256"]
    predictions = app.predictions(system="ours")
    assert list(predictions) == [
        *["pair_id", "query_id", "product_id", "score"],
        *["p_exact", "p_substitute", "p_complement", "p_irrelevant"],
    ]
    queries = pd.read_csv(app.artifact(run, "per_query.csv"))
    assert queries["ndcg_at_10"].mean() == pytest.approx(metrics["ndcg_at_10"])
    assert "How does" in json.loads(app.artifact(run, "question.json").read_text())["instructions"]


def test_costs_reproduce_the_papers_checks():
    prices = Prices(usd_per_gpu_hour=2.5, usd_per_core_hour=0.05)
    jev = usd(Usage(billed_tokens=590.59) * 20_477, Hosting("api", tariff=Tariff(0.042)), prices)
    modernbert = usd(Usage(busy_seconds=0.0012149) * 20_477, Hosting("H100", gpus=1), prices)
    assert (round(jev, 4), round(modernbert, 5)) == (0.5079, 0.01728)


def test_random_is_the_same_every_time_and_averaged_over_twenty_seeds(app):
    for _ in range(2):
        app("score", "--systems=random", "--locales=us")
    first, second = (run.data.metrics["ndcg_at_10"] for run in app.runs(system="random"))
    assert first == second
    assert len(app.predictions(system="random").filter(like="score").T.drop_duplicates()) == 20


def test_answers_are_reused_until_the_text_the_settings_or_the_weights_change(app, tmp_path):
    model, data = save_tiny_encoder(tmp_path / "model"), small_shop()

    def scored(*options, **settings):
        plan = write_plan(data=data, systems={"ours": encoder(model, **settings)})
        app("score", "--plan", plan, *options)
        return app.run(system="ours").data.metrics

    first, again = scored(), scored(batch_tokens=64)
    assert (first["reused_pairs"], again["reused_pairs"]) == (0, first["pairs"])
    assert again["usd_per_1k_queries"] == first["usd_per_1k_queries"]
    assert "spent_cpu_seconds" not in app.launch().data.metrics

    rows = pd.read_csv(data)
    rows.loc[0, "title"] = "Edited"
    rows.to_csv(data, index=False)
    assert scored()["reused_pairs"] == first["pairs"] - 1
    assert scored("--fresh")["reused_pairs"] == 0
    assert scored(max_length=16)["reused_pairs"] == 0
    save_tiny_encoder(tmp_path / "model", seed=1)
    assert scored()["reused_pairs"] == 0


def test_four_way_scores_use_the_datas_gains(app, tiny_classifier):
    plan = write_plan(data=small_shop(), systems={"ours": encoder(tiny_classifier)})
    app("score", "--plan", plan, "--gains", "E=1,S=1,C=0,I=0")
    table = app.predictions(system="ours")
    assert table["score"].tolist() == pytest.approx(list(table["p_exact"] + table["p_substitute"]))


def test_every_problem_is_reported_before_any_run(app, tiny_ranker):
    systems = {
        "bm25": {"k2": 1},
        "lost": encoder("./nowhere"),
        "odd": {"kind": "bm26"},
        "gpu": encoder(tiny_ranker, device="cuda:9"),
        "random": {"designs": ["ordinal"]},
    }
    output = app.fails("score", "--plan", write_plan(systems=systems))
    for problem in ("'k2'", "no folder", "Did you mean 'bm25'", "needs a GPU", "no design ordinal"):
        assert problem in output
    assert "Unknown locale 'fr'" in app.fails("score", "--locales=fr")
    assert app.runs() == []


def test_one_system_failing_does_not_stop_the_others(app, tmp_path):
    model = save_tiny_encoder(tmp_path / "model")
    Path(model, "model.safetensors").write_text("damaged")
    output = app.fails(
        "score", "--plan", write_plan(systems={"broken": encoder(model), "bm25": {}})
    )
    assert "broken: Cannot load the model" in output
    assert [run.info.status for run in app.runs(system="broken")] == ["FAILED"]
    assert [run.info.status for run in app.runs(system="bm25")] == ["FINISHED"] * 3
    assert app.launch().info.status == "FAILED"


def test_users_text_stays_text(app):
    name = '[red]it\'s "mine" (EU) & co'
    data = write(HEADER + "=1+1,P1,E,x\n=1+1,P2,I,y\n!!!,P1,E,x\n水筒,P1,E,x\n")
    plan = write_plan(data=data, systems={name: {"kind": "bm25"}})
    assert name in app("score", "--plan", plan, "--experiment", "it's")
    run = app.run(system=name)
    assert app.client.get_experiment(run.info.experiment_id).name == "it's"
    assert run.data.metrics["tied_share"] == 0.5
    assert "=1+1" in set(app.predictions(system=name)["query_id"])
    queries = pd.read_csv(app.artifact(run, "per_query.csv"))
    assert queries["query"].tolist() == ["!!!", "'=1+1", "水筒"]


def test_a_long_prompt_is_kept_whole(app, tiny_qwen):
    system = {"kind": "qwen-reranker", "model": tiny_qwen, "instruction": "Judge it. " * 1000}
    app("score", "--plan", write_plan(queries={"us": 1}, candidates=2, systems={"ours": system}))
    assert (
        system["instruction"] in app.artifact(app.run(system="ours"), "question.json").read_text()
    )
