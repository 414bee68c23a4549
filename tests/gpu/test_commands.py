"""Training, scoring and serving on a real GPU, as a user drives them."""

import os
import subprocess

import httpx
import pandas as pd
import pytest

from esci_mlops.training.fitting import Fitting
from tests.support.app import command_line
from tests.support.servers import serving
from tests.support.training import provenance, shop

pytestmark = pytest.mark.gpu

VERSION = "models:/reranker/1"


def test_a_version_trained_on_a_gpu_is_costed_as_such_and_scores_without_one(app, train):
    train("--trials=2", search={"rank_weight": [0, 1]})
    made = provenance(VERSION)
    assert made.metrics["test_ndcg_at_10"] > 0.99
    assert made.cost["usd"] == pytest.approx(made.cost["gpu_seconds"] * 2.5 / 3600)
    assert made.cost["usd"] > 0

    score = ["score", "--data=shop.csv", f"--systems={VERSION}", "--leave-out-seen"]
    app(*score)
    subprocess.run(command_line(*score), env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True)
    on_cpu, on_gpu = (run.data.metrics for run in app.runs(system=VERSION))
    assert on_gpu["gpu_seconds"] > 0 == on_cpu["gpu_seconds"]
    assert on_gpu["search_gpus"] == 1
    assert on_gpu["ndcg_at_10"] == pytest.approx(on_cpu["ndcg_at_10"], abs=0.01)


def test_an_interrupted_training_resumes(train, monkeypatch):
    take_step, taken = Fitting.step, []

    def step(self, batch, number):
        taken.append(number)
        if len(taken) == 5:
            raise KeyboardInterrupt
        return take_step(self, batch, number)

    monkeypatch.setattr(Fitting, "step", step)
    train(checkpoint_minutes=0, status=1)
    train(checkpoint_minutes=0)
    assert taken[:7] == [1, 2, 3, 4, 5, 5, 6]
    assert provenance(VERSION).metrics["test_ndcg_at_10"] > 0.99


def test_a_served_search_gets_the_scores_that_were_evaluated(app, train, tmp_path):
    train()
    app("score", "--data", shop("new.csv", [99]), f"--systems={VERSION}")
    evaluated = app.predictions(system=VERSION).set_index("product_id")["score"]
    products = pd.read_csv("new.csv", keep_default_na=False)
    search = {"query": "query 99", "documents": products[["title", "brand"]].to_dict("records")}
    with serving(command_line("serve", "--system", VERSION), tmp_path / "log") as address:
        results = httpx.post(f"{address}/v1/rerank", json=search, trust_env=False).json()["results"]
    served = {products["product_id"][one["index"]]: one["relevance_score"] for one in results}
    assert served == pytest.approx(evaluated.to_dict(), abs=0.02)
