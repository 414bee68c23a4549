"""The `train` command on a real store, with a tiny ModernBERT."""

import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import torch

from esci_mlops.training.fitting import Fitting
from tests.support.app import command_line, mlflow_run, wait_until
from tests.support.training import aliases, provenance, save_base, shop, write_recipe

SEARCH = {"learning_rate": {"low": 1e-4, "high": 0.02, "log": True}}


def curve(app, run, name):
    return [(m.step, m.value) for m in app.client.get_metric_history(run.info.run_id, name)]


def trials(app):
    found = [run for run in app.runs() if "trial" in run.data.tags]
    return sorted(found, key=lambda run: int(run.data.tags["trial"]))


def on_step(monkeypatch, action):
    """Call `action(fitting, step)` before each step of training."""
    take_step = Fitting.step

    def step(self, batch, number):
        action(self, number)
        return take_step(self, batch, number)

    monkeypatch.setattr(Fitting, "step", step)


def test_the_reported_figure_is_that_of_scoring_the_version_on_unseen_queries(app, train):
    assert "Registered models:/reranker/1 as @challenger" in train()
    launch, made = app.launch("train"), provenance("models:/reranker@challenger")
    splits = pd.read_csv(app.artifact(launch, "splits.csv"))
    assert len(made.seen_queries) == (splits["split"] != "test").sum() == 28

    app("score", "--data=shop.csv", "--systems=models:/reranker/1", "--leave-out-seen")
    scored = app.run(system="models:/reranker/1")
    assert set(app.predictions(system="models:/reranker/1")["query_id"]) == set(
        splits.query("split == 'test'")["query"]
    )
    for name in ("ndcg_at_10", "accuracy", "ece"):
        assert launch.data.metrics[f"test_{name}"] == pytest.approx(scored.data.metrics[name])
    assert made.metrics["test_ndcg_at_10"] > 0.99 > made.metrics["test_ndcg_at_10_of_bm25"]
    assert made.cost["usd"] == pytest.approx(made.cost["cpu_seconds"] * 0.05 / 3600)
    assert made.cost["usd"] > made.cost["gpu_seconds"] == 0
    assert len(made.base["revision"]) == len(made.data_sha256["us"]) == 64


def test_three_trials_under_mlflow_run_are_three_children_and_one_is_pruned(app, encoder):
    Path("my data").mkdir()
    # The learning rate is fixed by its option; a long warm-up is what makes a trial poor.
    search = {"learning_rate": [1], "warmup": [0, 1], "batch_size": [8, 200]}
    own = {"warmup": 0, "batch_size": 8, "epochs": 3}
    recipe = write_recipe(encoder, hyperparameters=own, search=search, seed=9)
    options = [f"-Pdata={shop('my data/año.csv')}", f"-Precipe={recipe}", "-Plearning_rate=2e-3"]
    printed = mlflow_run("train", *options, "-Ptrials=3", "--experiment-name=shop")
    assert "esci-mlops promote --name reranker" in printed

    launch, children = app.launch("train"), trials(app)
    assert [run.info.status for run in app.runs()] == ["FINISHED"] * 4
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {launch.info.run_id}
    assert [run.data.tags["trial_state"] for run in children] == ["complete", "complete", "pruned"]
    assert [len(curve(app, run, "train_loss")) for run in children] == [3, 3, 1]
    assert launch.data.params["final.learning_rate"] == "0.002"
    assert launch.data.metrics["usd"] > sum(run.data.metrics["usd"] for run in children) > 0
    best = max(children, key=lambda run: run.data.metrics["objective"])
    assert launch.data.metrics["objective"] == best.data.metrics["objective"]
    for plot in ("optimisation_history.png", "parameter_importances.png"):
        assert app.artifact(launch, plot).read_bytes().startswith(b"\x89PNG")
    assert provenance("models:/reranker/1").data == "año.csv"


def test_a_nan_trial_fails_alone_and_nothing_from_it_is_registered(app, train):
    own = {"learning_rate": 1e30, "warmup": 0}
    train("--trials=3", hyperparameters=own, search={"learning_rate": [1e30, 0.01]}, seed=1)
    nan, *others = trials(app)
    assert (nan.info.status, nan.data.tags["trial_state"]) == ("FAILED", "fail")
    assert "not finite" in nan.data.tags["error"]
    assert len(others) == 2
    (version,) = app.client.search_model_versions()
    assert version.run_id == app.launch("train").info.run_id
    assert provenance("models:/reranker/1").recipe["hyperparameters"]["learning_rate"] == 0.01


def test_a_trial_out_of_memory_fails_alone(app, train, monkeypatch):
    on_step(monkeypatch, lambda *_: len(trials(app)) == 1 and torch.empty(2**60, dtype=torch.int8))
    train("--trials=2", search=SEARCH)
    assert [run.info.status for run in trials(app)] == ["FAILED", "FINISHED"]
    assert "out of memory" in trials(app)[0].data.tags["error"]


def test_if_every_trial_fails_nothing_is_registered(app, train):
    output = train("--trials=2", search={"learning_rate": [1e30]}, status=1)
    assert "Every trial failed" in output
    assert not app.client.search_registered_models()


def test_a_model_that_returns_the_label_prior_is_not_registered(app, train, tmp_path):
    blind = save_base(tmp_path / "blind", edit=lambda model: model.head.norm.weight.zero_())
    assert "collapsed to the label prior" in train(base=blind, poor=True, status=1)
    assert "collapsed" in app.launch("train").data.tags["error"]
    assert not app.client.search_registered_models()


def test_the_same_command_resumes_a_killed_search(app, encoder):
    recipe = write_recipe(encoder, search=SEARCH, patience=None, hyperparameters={"epochs": 6})
    arguments = ["train", "--data", shop(), "--recipe", recipe, "--trials=3"]
    with subprocess.Popen(command_line(*arguments), stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: any(run.data.metrics for run in trials(app)[1:]))
        process.kill()
    assert "Resuming the search after 1 trial" in app(*arguments)

    runs = trials(app)
    assert [run.info.status for run in runs] == ["FINISHED", "KILLED", "FINISHED", "FINISHED"]
    rates = [run.data.params["learning_rate"] for run in runs]
    assert rates[1] == rates[2]
    assert len(set(rates)) == 3


def test_a_finished_search_is_reused_only_on_the_same_data(app, train):
    for options, data, total in [
        ([], shop(), 1),
        ([], "shop.csv", 1),
        (["--fresh"], "shop.csv", 2),
        ([], shop("more.csv", range(41)), 3),
    ]:
        train("--trials=1", *options, data=data, search=SEARCH)
        assert len(trials(app)) == total


def test_an_interrupted_training_resumes_to_the_same_model(app, train, monkeypatch):
    steps = []

    def interrupt_once(fitting, step):
        steps.append(step)
        if len(steps) == 9:
            raise KeyboardInterrupt

    on_step(monkeypatch, interrupt_once)
    train(checkpoint_minutes=0, status=1)
    assert "Resuming after step 8" in train()
    assert steps == [*range(1, 10), *range(9, 13)]
    assert not list(Path("home").rglob("*.pt"))
    train()

    uninterrupted, resumed, _ = app.runs(command="train")
    assert curve(app, resumed, "train_loss") == curve(app, uninterrupted, "train_loss")
    assert resumed.data.metrics["test_ece"] == uninterrupted.data.metrics["test_ece"]


def test_other_labels_are_the_classes_and_the_version_keeps_their_gains(app, train):
    train("--gains=exponential", data=shop(labels="320"))
    app("score", "--data", shop("new.csv", range(50, 55), "320"), "--systems=models:/reranker/1")
    scored = app.predictions(system="models:/reranker/1")
    assert scored["score"].tolist() == pytest.approx(
        (7 * scored["p_3"] + 3 * scored["p_2"]).tolist()
    )
    assert app.run(system="models:/reranker/1").data.metrics["accuracy"] > 0.9
    app("score", "--data=new.csv", "--systems=models:/reranker/1", "--gains=linear")
    rescored = app.predictions(system="models:/reranker/1")["score"]
    assert rescored.tolist() == pytest.approx((3 * scored["p_3"] + 2 * scored["p_2"]).tolist())


def test_a_retrained_version_starts_from_its_parent_and_inherits_what_that_saw(app, train):
    train()
    train("--base=models:/reranker@challenger", data=shop("new.csv", range(50, 70)), poor=True)
    parent, child = provenance("models:/reranker/1"), provenance("models:/reranker/2")
    assert child.base["model"] == "models:/reranker/1"
    assert child.metrics["test_accuracy"] > 0.9
    assert set(child.seen_queries) > set(parent.seen_queries)
    assert "saw 28 of these 40" in app.fails(
        "score", "--data=shop.csv", "--systems=models:/reranker/2"
    )
    assert aliases(app) == {"challenger": 2}


def test_the_paper_recipe_registers_as_modernbert(app, encoder):
    app("train", "--recipe=paper", "--data", shop(), "--base", encoder, "--learning-rate=0.01")
    made = provenance("models:/modernbert/latest")
    assert (made.metrics["kept_epoch"], made.metrics["temperature"]) == (2, 1)
    assert (
        json.loads(app.artifact(app.launch("train"), "recipe.json").read_text())["head"] == "fresh"
    )


@pytest.mark.parametrize(
    ("base", "message"),
    [("./nowhere", "no folder"), (".", "no config.json"), ("models:/x/1", "no registered model")],
)
def test_an_unusable_base_is_refused_before_any_run(app, base, message):
    assert message in app.fails("train", "--data", shop(), "--base", base)
    assert not app.runs()
