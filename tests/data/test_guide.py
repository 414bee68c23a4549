"""docs/own-data.md, as a reader would follow it."""

import json
import re
import shutil
from pathlib import Path

import openpyxl
import pandas as pd

from esci_mlops._plumbing.environment import bundled
from esci_mlops.workflows.plans import load_plan
from tests.support import formats
from tests.support.app import ROOT
from tests.support.guides import commands_of, file_of
from tests.support.tables import small_shop, write

DEMO_SHOP = bundled("experiments") / "demo-shop"
RATINGS = {"Exact": 3, "Substitute": 2, "Complement": 1, "Irrelevant": 0}


def follow(app, heading):
    return [app(*command) for command in commands_of("own-data.md", heading)]


def answer():
    (only,) = json.loads(Path("report/answer.json").read_text())["locales"].values()
    return only["system"], only["certainty"]


def test_from_a_quepid_export_to_a_recommendation(app, tiny_ranker):
    """The search shows its worst results first, and the shop has judged only its top ten."""
    labels = pd.read_csv(small_shop("shop.csv", queries=40))
    labels = pd.concat([labels, pd.read_csv(DEMO_SHOP / "more-labels.csv")])
    labels["label"] = labels["label"].map(RATINGS)
    live = pd.read_csv(DEMO_SHOP / "live.csv").merge(labels[["query", "product_id", "label"]])
    live["position"] = live.groupby("query")["position"].rank(ascending=False).astype(int)
    live.drop(columns="label").rename(columns={"product_id": "docid"}).to_csv(
        "live.csv", index=False
    )
    judged = live[live["position"] <= 10].merge(pd.read_csv(DEMO_SHOP / "catalog.csv"))
    Path(formats.quepid_basic(judged)["data"]).rename("judgements.csv")
    shutil.copy(DEMO_SHOP / "catalog.csv", "catalog.csv")
    # A tiny model stands in for the preset's, so that the test needs no download.
    plan = file_of("own-data.md", "shop.yaml")
    write(plan.replace("minilm: {", f"minilm: {{model: {tiny_ranker}, "), "shop.yaml")

    (estimated,) = follow(app, "2. Check what is read")
    assert "Gains: 3=7,2=3,1=1,0=0" in estimated
    assert "Skipped 1 row without a label" in estimated

    follow(app, "3. Score and compare")
    tests = pd.read_csv("report/tests.csv")
    assert set(tests["reference"]) == {"production"}
    assert tests["system"].nunique() == 3
    assert answer() == (None, "none")

    ask, compare_again = commands_of("own-data.md", "4. Judge what is missing")
    app(*ask)
    book = openpyxl.load_workbook("to-judge.xlsx")
    known = labels.set_index(["query", "product_id"])["label"]
    header, *rows = book.active.rows
    for row in rows:
        cells = dict(zip((cell.value for cell in header), row, strict=True))
        cells["label"].value = int(known[cells["query"].value, cells["product_id"].value])
    book.save("to-judge.xlsx")
    app(*compare_again)
    assert answer()[0] == "bm25"


def test_the_engines_in_the_guides_are_valid_plans():
    pages = "".join(
        (ROOT / "docs" / page).read_text() for page in ("own-data.md", "first-stages.md")
    )
    plans = re.findall(r"```yaml\n(first_stage:\n.*?)```", pages, re.DOTALL)
    kinds = [load_plan(write(plan, "plan.yaml")).first_stage.first_stage.kind for plan in plans]
    assert kinds == ["opensearch", "opensearch", "solr", "json"]


def test_the_demo_shop_has_unjudged_results_and_the_labels_for_them(app):
    app("score", "--plan=demo-shop", "--systems=bm25")
    assert 0.5 < app.run(system="production").data.metrics["judged_share"] < 0.8

    app("compare", "--labels", DEMO_SHOP / "more-labels.csv", "--out=report")
    assert answer()[0] == "production"
