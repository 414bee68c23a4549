"""`train --teacher`, with a loopback decision service or functions as teachers."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import spearmanr

import esci_mlops
from esci_mlops.core.designs import FOUR_WAY, NONE
from esci_mlops.core.queries import query_hashes
from esci_mlops.training.losses import margin_loss
from esci_mlops.training.teaching import agreement, consensus, on_an_open_scale
from tests.support.app import command_line, write_plan
from tests.support.service import decide
from tests.support.training import (
    LOOKS,
    aliases,
    first_stage,
    provenance,
    save_base,
    shop,
    write_recipe,
)

STUDENT = "models:/reranker/1"
CLASSES = dict(zip(LOOKS.values(), FOUR_WAY.keys, strict=True))


def knowingly(request):
    """The decision service's reply, from a model that knows what the shop's words mean."""
    reply, meant = decide(request), CLASSES[request["state"].split("Product: ")[1].split()[0]]
    (answer,) = reply["answers"].values()
    answer["probabilities"] = {key: 0.97 if key == meant else 0.01 for key in FOUR_WAY.keys}
    return reply


def knowing(query, texts):
    return [-10 * list(CLASSES).index(text.split()[0]) for text in texts]


def test_a_killed_teaching_pays_once_and_its_student_is_promoted_and_served(
    app, service, encoder, monkeypatch
):
    def reply(request, handler):
        if handler.number == 150:
            return os.kill(process.pid, signal.SIGKILL)
        return knowingly(request)

    service.reply = reply
    plan = write_plan(
        systems={"jev": service.system(concurrency=1)}, teacher="jev", searches_per_month=1e6
    )
    recipe = write_recipe(encoder, learn_from_labels=False)
    train = ["train", "--plan", plan, "--recipe", recipe, "--data", shop(), first_stage(unjudged=1)]
    train.append("--depth=9")
    assert "360" in app(*train, "--dry-run")
    assert "above the budget" in app.fails(*train, "--budget-usd=0.0001")
    assert (service.requests, app.runs()) == ([], [])

    with subprocess.Popen(command_line(*train), stdout=subprocess.DEVNULL) as process:
        assert process.wait() == -signal.SIGKILL
    app(*train)
    asked = pd.Series([request["state"] for request in service.requests])
    assert (asked.nunique(), len(asked)) == (360, 361)  # The one in flight is asked again.

    made, launch = provenance(STUDENT), app.launch("train")
    price = made.teachers["jev"]["usd_per_million_tokens"] * 500 / 1e6
    assert made.cost["teaching_usd"] == pytest.approx(360 * price)
    assert launch.data.metrics["spent_usd"] == pytest.approx(211 * price)
    systems = pd.read_csv(app.artifact(launch, "systems.csv"), index_col="system")
    assert systems.loc["teacher", "usd_per_month"] == pytest.approx(1e6 * 9 * price)
    assert (systems.loc[["trained", "teacher"], "latency_p95_ms"] > 0).all()
    assert made.metrics["test_teacher_agreement"] > 0.6 > systems.loc["bm25", "teacher_agreement"]

    app("promote", "--unjudged=skip")
    assert aliases(app) == {"champion": 1}
    monkeypatch.setattr(sys, "path", list(sys.path))  # Loading a model puts its code first.
    served = mlflow.pyfunc.load_model("models:/reranker@champion")
    answers = served.predict(pd.DataFrame({"query": "new", "title": ["unrelated", "perfect"]}))
    assert list(answers) == ["score"]
    assert answers["score"].is_monotonic_increasing
    app(*train, "--epochs=1", "--fresh")
    assert len(service.requests) == 361


def test_a_student_learns_from_labels_and_from_the_mean_of_its_teachers(app, encoder):
    asked = []

    def other(query, texts):
        asked.extend(texts)
        return [score / 1000 for score in knowing(query, texts)]

    # At this depth, the first stage misses half of the judged pairs.
    options = {"data": shop(), "first_stage": "results.csv", "depth": 4}
    first_stage()
    teachers = {"knowing": knowing, "other": other}
    training = esci_mlops.train(recipe=write_recipe(encoder), teacher=teachers, **options)
    made = provenance(STUDENT)
    assert (list(made.teachers), made.cost["teaching_pairs"]) == (["knowing", "other"], 320)
    assert list(made.gains) == FOUR_WAY.keys
    quality = training.systems.set_index("system")["ndcg_at_10"]
    assert quality["trained"] == pytest.approx(quality["teacher"], abs=0.01)
    assert quality["trained"] > quality["production"]


def test_without_labels_a_part_of_the_traffic_is_kept_for_people_to_judge(app):
    first_stage(shop(queries=range(120)))
    truth = pd.read_csv("shop.csv")
    traffic = pd.DataFrame({"query": truth["query"].unique(), "searches": 10})
    recipe = write_recipe(save_base("base", ["LABEL_0"]), hyperparameters={"epochs": 1})
    options = {"recipe": recipe, "first_stage": "results.csv", "teacher": {"knowing": knowing}}
    training = esci_mlops.train(traffic=traffic, experiment="shop", **options)
    assert training.evidence.empty
    agreed = training.systems.set_index("system")["teacher_agreement"]
    assert agreed["trained"] > 0.8 > agreed["production"]
    lead = "test_teacher_agreement_over_base"
    assert training.metrics[f"{lead}.diff"] == pytest.approx(agreed["trained"] - agreed["base"])
    assert training.metrics[f"{lead}.ci_low"] > 0
    assert "validation_teacher_agreement" in app.launch("train").data.metrics
    assert not [name for name in training.metrics if "ndcg" in name]

    Path("sheet.csv").write_text("Someone's labels")
    judge = shlex.split(app.fails("promote", "--experiment=shop").partition("esci-mlops judge")[2])
    promote = shlex.split(app("judge", *judge).partition("Next: esci-mlops")[2].splitlines()[0])
    sheet = pd.read_csv("sheet-2.csv").drop(columns="label")
    assert not query_hashes(sheet["query"]).isin(provenance(STUDENT).seen_queries).any()
    sheet.merge(truth[["query", "product_id", "label"]]).to_csv("sheet-2.csv", index=False)
    app(*promote)
    assert app.launch("promote").info.experiment_id == app.launch("train").info.experiment_id
    assert aliases(app) == {"champion": 1}


def test_a_teacher_without_a_preference_is_refused(app, encoder):
    teacher = {"flat": lambda query, texts: [0.5] * len(texts)}
    with pytest.raises(esci_mlops.UserError, match="nothing to learn"):
        esci_mlops.train(recipe=write_recipe(encoder), data=shop(), teacher=teacher)


def test_the_margin_loss_is_half_the_mean_squared_error_of_a_querys_margins():
    chance = np.random.default_rng(0)
    scores, targets, queries = chance.normal(size=7), chance.normal(size=7), np.arange(7) // 4
    targets[1] = np.nan
    errors = (scores - targets)[[0, 2, 3]], (scores - targets)[4:]
    expected = sum(((one[:, None] - one) ** 2).sum() / (2 * len(one)) for one in errors)
    loss = margin_loss(torch.tensor(scores), torch.tensor(targets), queries)
    assert loss.item() == pytest.approx(expected)


def test_teachers_have_an_equal_say_whatever_their_scales():
    chance = np.random.default_rng(0)
    pairs = pd.DataFrame({"locale": "us", "query_id": np.arange(60) // 20})
    first, second = (pd.Series(chance.normal(size=60)) for _ in range(2))
    as_probability = on_an_open_scale(1 / (1 + np.exp(-first)), NONE)
    mean = consensus(pairs, [as_probability, 100 * second + 1000 * pairs["query_id"]])
    np.testing.assert_allclose(mean, consensus(pairs, [first, second]), atol=0.02)

    pairs = pairs.assign(score=first.round(), teacher=mean)
    expected = [spearmanr(its["score"], its["teacher"])[0] for _, its in pairs.groupby("query_id")]
    np.testing.assert_allclose(agreement(pairs), expected)
