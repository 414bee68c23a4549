"""From runs to a sheet, and from the filled sheet to a verdict."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import dcg_score

import esci_mlops
from tests.support.service import decide
from tests.support.shops import GAINS, catalog, results, row_of, seeing, truth

PAIRS = truth(60)
LIVE, GOOD = seeing(3, seed=1), seeing(0.3)


def filled(sheet):
    sheet = pd.read_csv(sheet) if isinstance(sheet, str) else sheet
    return sheet.drop(columns="label").merge(PAIRS.drop(columns="title"), how="left")


def scored(queries=60, **systems):
    """With no judgements at all."""
    pd.DataFrame({"query": PAIRS["query"].unique(), "searches": 5}).to_csv("log.csv", index=False)
    return esci_mlops.score(
        first_stage=results(PAIRS, LIVE),
        catalog=catalog(PAIRS),
        traffic="log.csv",
        traffic_queries=queries,
        systems=systems or {"good": GOOD},
    )


def true_gain():
    gains = PAIRS["label"].map(GAINS).to_numpy().reshape(-1, 16)
    good, live = (np.reshape(one("", PAIRS["title"].tolist()), (-1, 16)) for one in (GOOD, LIVE))
    page = (1 / np.log2(np.arange(10) + 2)).sum()
    return (dcg_score(gains, good, k=10) - dcg_score(gains, live, k=10)) / page


def covers(test):
    return test["ci_low"] < true_gain() < test["ci_high"]


def width(test):
    return test["ci_high"] - test["ci_low"]


def command_in(text):
    return shlex.split(text[text.rindex("esci-mlops ") :].splitlines()[0])[1:]


def test_when_every_pair_fits_the_printed_steps_end_in_an_ordinary_verdict(app):
    pairs = PAIRS[: 16 * 20]
    live = results(pairs, LIVE)
    top = pairs.merge(live[live["rank"] <= 5]).drop(columns="rank")
    esci_mlops.score(data=top, first_stage=live, catalog=catalog(pairs), systems={"good": GOOD})
    printed = app(*command_in(esci_mlops.compare().answers["default"].next_step))
    sheet = pd.read_excel("to-judge.xlsx", engine="openpyxl")
    both = pd.concat(results(pairs, one, top=10) for one in (LIVE, GOOD))
    assert set(sheet["product_id"]) == set(both["product_id"]) - set(top["product_id"])
    assert sheet["label"].isna().all()
    assert not sheet["query"].is_monotonic_increasing

    sheet = filled(sheet)
    sheet.loc[::10, "label"] = "unratable"
    sheet.to_excel("to-judge.xlsx", index=False)
    app(*command_in(printed), "--out=out")
    assert set(pd.read_csv("out/tests.csv")["measure"]) == {"ndcg@10"}
    answer = json.loads(Path("out/answer.json").read_text())["locales"]["default"]
    assert (answer["system"], answer["certainty"]) == ("good", "shown")
    assert "to-judge.xlsx" in app.fails("judge", "--pairs=5", "--out=to-judge.xlsx")
    assert esci_mlops.judge(pairs=5, labels="to-judge.xlsx").sheet.empty


def test_a_shop_without_judgements_gets_a_verdict_from_rounds_of_a_sample(app):
    runs = scored()
    assert runs.leaderboard.set_index("system").loc["good", "latency_p95_ms"] > 0
    assert command_in(runs.next_step)[0] == command_in(app.fails("compare"))[0] == "judge"
    esci_mlops.judge(pairs=200)  # Nobody fills this one in.
    first = esci_mlops.judge(pairs=200, out="first.csv")
    assert (len(first.sheet), list(first.sheet)) == (200, [*pd.read_csv("first.csv")])
    sheet = filled("first.csv")

    few = esci_mlops.compare(labels=sheet[:20])
    assert (few.answers["default"].certainty, few.tests["significant"].any()) == ("none", False)

    half = row_of(esci_mlops.compare(labels=sheet[:100]), "good")
    findings = esci_mlops.compare(labels=sheet.sort_values("title"))
    whole = row_of(findings, "good")
    assert (whole["measure"], findings.answers["default"].certainty) == ("sdcg@10", "shown")
    assert covers(half)
    assert covers(whole)

    # A rater who sorts the sheet, or skips what is irrelevant, leaves no fair sample.
    partial = esci_mlops.compare(labels=sheet[sheet["label"] != "Irrelevant"])
    assert covers(row_of(partial, "good"))
    assert partial.report.comparison.collection.sample.table["skipped"].sum() > 40

    drawn = esci_mlops.judge(pairs=150, labels=sheet)
    second = filled(drawn.sheet)
    assert not set(second["product_id"]) & set(sheet["product_id"])
    both = row_of(esci_mlops.compare(labels=[sheet, second]), "good")
    assert covers(both)
    assert drawn.forecasts[0].precision == pytest.approx(width(both) / 2, rel=0.5)
    assert width(both) < width(whole) < width(half)
    second.to_csv("second.csv", index=False)
    lacking = esci_mlops.compare(labels="second.csv").answers["default"]
    assert lacking.certainty == "none"
    assert lacking.step.command == "esci-mlops compare --labels first.csv --labels second.csv"


def test_a_system_that_came_after_the_draw_has_no_verdict_until_it_is_topped_up(app):
    scored()
    filled(esci_mlops.judge(pairs=200).sheet).to_csv("first.csv", index=False)
    scored(later=seeing(0.5, seed=2))
    findings = esci_mlops.compare(labels="first.csv", out="out")
    assert findings.answers["default"].certainty == "none"
    assert np.isnan(row_of(findings, "later")[["diff", "p"]].astype(float)).all()
    assert row_of(findings, "good")["significant"]

    step = command_in(findings.answers["default"].next_step)
    app(*step[: step.index("--pairs")], "--pairs=200", "--out=second.csv")
    filled("second.csv").to_csv("second.csv", index=False)
    findings = esci_mlops.compare(labels=["first.csv", "second.csv"])
    assert row_of(findings, "later")[["measure", "significant"]].tolist() == ["sdcg@10", True]


def test_an_assistant_gives_a_first_look_and_then_only_narrows_the_interval(app, service):
    def knowing(request, handler):
        reply, label = decide(request), request["state"].split("Product: ")[1].split()[0].lower()
        (answer,) = reply["answers"].values()
        answer["probabilities"] = {
            key: 0.1 + 0.6 * (key == label) for key in answer["probabilities"]
        }
        return reply

    service.reply, jev = knowing, {"jev": service.system()}
    scored(20, good=GOOD, **jev)
    asked = len(service.requests)
    assert esci_mlops.judge(pairs=0, assistant=jev, dry_run=True).launch_id is None
    look = esci_mlops.judge(pairs=0, assistant=jev).first_look
    assert len(service.requests) == asked  # It has answered these as a system.
    for findings in (look, esci_mlops.compare()):
        answer = findings.answers["default"]
        assert (answer.certainty, findings.tests["significant"].any()) == ("best-bet", False)
        assert "model-labelled" in answer.headline
        assert set(findings.tests["labels"]) == {"model-labelled"}
        assert any("jev is judged by its own model" in line for line in answer.caveats)

    sheet = filled(esci_mlops.judge(pairs=120).sheet)
    second_rater = sheet[:30].assign(
        rater="b", label=sheet["label"][:30].replace("Substitute", "Exact")
    )
    findings = esci_mlops.compare(labels=pd.concat([sheet.assign(rater="a"), second_rater]))
    assert "model-labelled" not in findings.answers["default"].headline
    agreement = findings.tables["agreement"]
    assert agreement["pairs"].tolist() == [120, 30]
    assert agreement["same_label"].tolist() == [1, (sheet["label"][:30] != "Substitute").mean()]


def test_a_local_model_assists_and_one_without_probabilities_is_refused(app, tiny_classifier):
    scored(5)
    assert "bm25" in app.fails("judge", "--pairs=20", "--assistant=bm25")
    tiny = {"tiny": {"kind": "cross-encoder", "model": str(tiny_classifier)}}
    assert len(esci_mlops.judge(pairs=20, assistant=tiny).sheet) == 20
    guesses = pd.read_parquet(app.artifact(app.launch("judge"), "draw/guesses.parquet"))
    assert guesses["guess"].between(0, 1).all()
    assert len(guesses) >= 50
