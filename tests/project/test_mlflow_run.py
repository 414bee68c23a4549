"""The project as MLflow launches it, in processes of its own."""

from pathlib import Path

import pandas as pd
import pytest

from tests.support.app import mlflow_run
from tests.support.tables import small_shop


def test_real_queries_give_the_known_values_and_are_tested_against_bm25(app, real_data):
    data = real_data / "esci/esci_us_100q.parquet"
    mlflow_run("score", f"-Pdata={data}", "-Psystems=random,bm25-words", "-Pties=id")
    bm25, random = (app.run(system=name).data.metrics for name in ("bm25-words", "random"))
    assert bm25["ndcg_at_10"] == pytest.approx(0.62000, abs=5e-6)
    assert bm25["queries_hard"] == 82
    assert len(app.runs()) == 3

    mlflow_run("compare", "-Pout=results")
    tests = pd.read_csv("results/tests.csv").query("subset == 'all'").set_index("system")
    assert set(tests["reference"]) == {"bm25-words"}
    assert tests.loc["random", "diff"] == pytest.approx(random["ndcg_at_10"] - 0.62000, abs=1e-5)
    assert tests["significant"].all()


def test_a_launch_from_another_folder_reads_the_callers_files(app, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    Path("my data").mkdir()
    data = small_shop("my data/año.csv")
    mlflow_run(
        "score",
        *["--experiment-name=shop", "-Pexperiment=other", f"-Pdata={data}", "-Pcatalog="],
        *["-Psystems=random,bm25", "-Pbudget-usd=2e-5", "-Pfresh=true"],
    )
    shop = app.client.get_experiment_by_name("shop").experiment_id
    assert [(r.info.experiment_id, r.info.status) for r in app.runs()] == [(shop, "FINISHED")] * 3
    assert app.launch().info.run_name == "score año.csv"
