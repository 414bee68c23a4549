"""The project as MLflow launches it, in processes of its own."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.support.app import mlflow_run
from tests.support.browser import mlflow_ui
from tests.support.tables import small_shop


def test_real_queries_give_the_known_values_and_are_tested_against_bm25(app, real_data):
    data = real_data / "esci/esci_us_100q.parquet"
    mlflow_run("score", f"-Pdata={data}", "-Psystems=random,bm25-words,minilm")
    ndcg = {s: app.run(system=s).data.metrics["ndcg_at_10"] for s in ("bm25-words", "minilm")}
    assert ndcg == pytest.approx({"bm25-words": 0.62000, "minilm": 0.67653}, abs=5e-6)
    assert app.run(system="minilm").data.metrics["queries_hard"] == 82
    assert len(app.runs()) == 4

    mlflow_run("compare", "-Pout=results")
    tests = pd.read_csv("results/tests.csv").query("subset == 'all'").set_index("system")
    assert set(tests["reference"]) == {"bm25-words"}
    assert tests.loc["minilm", "diff"] == pytest.approx(0.67653 - 0.62000, abs=1e-5)
    assert tests["significant"].all()


def test_a_launch_from_another_folder_ends_in_links_that_show_its_runs(app, page, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    Path("my data").mkdir()
    data = small_shop("my data/año.csv")
    output = mlflow_run(
        "score",
        *["--experiment-name=shop", "-Pexperiment=other", f"-Pdata={data}"],
        *["-Psystems=random,bm25", "-Pbudget-usd=2e-5", "-Pfresh=true"],
    )
    shop = app.client.get_experiment_by_name("shop").experiment_id
    assert [(r.info.experiment_id, r.info.status) for r in app.runs()] == [(shop, "FINISHED")] * 3

    printed = dict(re.findall(r"^(Start MLflow|Runs table|Side by side): +(.+)$", output, re.M))
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.chdir("my data")
    with mlflow_ui(shlex.split(printed["Start MLflow"])) as served:
        for link in (printed["Runs table"], printed["Side by side"]):
            page.goto("about:blank")
            page.goto(served(link))
            for text in ("bm25 us", "random us", "ndcg_at_10"):
                page.get_by_text(text).locator("visible=true").first.wait_for()
