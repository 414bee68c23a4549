"""Versions that are trained and promoted on a shop's own fields, measure and first stage."""

import json

import pandas as pd
import pytest

from tests.support.app import write_plan
from tests.support.training import aliases, first_stage, provenance, shop

FIRST, SECOND = "models:/reranker/1", "models:/reranker/2"


def with_material(name, queries):
    """The word that gives the label away is in `material`, and the title has none."""
    rows = pd.read_csv(shop(name, queries))
    words = rows["title"].str.partition(" ")
    rows.assign(material=words[0], title=words[2]).to_csv(name, index=False)
    return name


def test_each_version_reads_the_text_that_it_was_trained_on(app, train):
    train("--fields=title,material", data=with_material("own.csv", range(40)))
    app("promote")
    train(data=with_material("later.csv", range(40, 80)))
    app.fails("promote")
    assert app.launch("promote").data.tags["verdict"] == "refused"

    app("score", "--data", with_material("new.csv", range(80, 85)), f"--systems={FIRST},{SECOND}")
    for command in ("promote", "score"):
        first, second = (app.run(system=one, command=command).data for one in (FIRST, SECOND))
        assert first.metrics["ndcg_at_10"] > 0.99 > second.metrics["ndcg_at_10"]
        assert first.params["fields"] == "title,material" != second.params["fields"]
    lacking = shop("lacking.csv", range(80, 85))
    for command in (["score", "--systems", FIRST], ["promote"]):
        assert "has no material" in app.fails(*command, "--data", lacking)


def test_a_plans_measure_labels_and_traffic_reach_training_and_promotion(app, train):
    rows = pd.read_csv(shop())
    rows[rows["product_id"] == "P0"].assign(product_id="P9").to_csv("more.csv", index=False)
    traffic = pd.DataFrame({"query": rows["query"].unique(), "searches": range(20, 60)})
    traffic.to_csv("traffic.csv", index=False)
    # Nothing that the plan says of its own systems binds a promotion.
    others = {"systems": {"jev": {}}, "locales": ["jp"], "conditions": ["reversed"]}
    plan = write_plan(labels="more.csv", traffic="traffic.csv", measure="p@2,mrr", **others)
    train("--plan", plan)
    metrics = app.launch("train").data.metrics
    assert metrics["objective"] == metrics["validation_p_at_2"]
    assert sum(metrics[f"{part}_pairs"] for part in ("train", "validation", "test")) == 360
    assert provenance(FIRST).recipe["measure"] == ["p@2", "mrr"]

    app("promote")
    (test,) = pd.read_csv(app.artifact(app.launch("promote"), "evidence.csv")).to_dict("records")
    assert (test["measure"], test["p_at_2"]) == (
        "p@2",
        pytest.approx(metrics["test_p_at_2_weighted"]),
    )
    assert test["reference_p_at_2"] == pytest.approx(
        app.run(system="bm25").data.metrics["p_at_2_weighted"]
    )
    train(poor=True)
    app.fails(
        "promote", "--plan", plan, "--data", shop("new.csv", range(30, 70)), "--leave-out-seen"
    )
    assert {run.data.tags.get("system") for run in app.runs()} == {None, FIRST, SECOND, "bm25"}


def test_unjudged_results_teach_nothing_and_leave_a_promotion_open(app, train):
    results = first_stage(shop(), unjudged=3)
    train(results)
    launch = app.launch("train")
    assert launch.data.metrics["train_pairs"] == 22 * 8
    assert "production" in set(pd.read_csv(app.artifact(launch, "test.csv"))["reference"])

    app.fails("promote")
    scores = app.predictions(system=FIRST)
    assert scores.loc[scores["product_id"].str.startswith("N"), "p_exact"].mean() > 0.8
    tests = pd.read_csv(app.artifact(app.launch("promote"), "evidence.csv"))
    assert set(tests.query("reference == 'production'")["unjudged"]) == {"irrelevant", "skip"}
    assert json.loads(app.artifact(app.launch("promote"), "verdict.json").read_text())[
        "needs_labels"
    ]

    shown = pd.read_csv("results.csv").query("product_id.str.startswith('N')")
    shown[["query", "product_id"]].assign(label="E").to_csv("sheet.csv", index=False)
    app("promote", "--labels=sheet.csv")
    assert aliases(app) == {"champion": 1}


def test_only_the_tests_with_a_version_leave_out_what_it_saw(app, train):
    train()
    app("score", "--data=shop.csv", f"--systems=bm25,random,{FIRST}", "--leave-out-seen")
    traffic = pd.DataFrame({"query": pd.read_csv("shop.csv")["query"].unique(), "searches": 1})
    traffic.assign(aisle=["home", "garden"] * 20).to_csv("traffic.csv", index=False)
    app("compare", "--reference=bm25", "--traffic=traffic.csv", "--out=report")
    tests = pd.read_csv("report/tests.csv").query("subset == 'all' and reference == 'bm25'")
    assert tests.set_index("system")["queries"].to_dict() == {FIRST: 12, "random": 40}
    sliced = pd.read_csv("report/tables/slices.csv").groupby("system")[["queries", "traffic_share"]]
    assert sliced.sum().loc[[FIRST, "random"]].to_numpy().ravel() == pytest.approx([12, 0.3, 40, 1])
