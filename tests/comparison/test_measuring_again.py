"""Scoring is paid for once. Labels, measures, traffic and the rule for ties are chosen later."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

import esci_mlops
from tests.support.app import write_plan
from tests.support.shops import GAINS, results, row_of, seeing, truth

SYSTEMS = {"good": seeing(0.3), "poor": seeing(3, seed=1)}


def by_scikit_learn(pairs, system, k=10, weights=None):
    gains = pairs["label"].map(GAINS).to_numpy().reshape(-1, 16)
    scores = np.reshape(system("", pairs["title"].tolist()), (-1, 16))
    return ndcg_score(gains, scores, k=k, sample_weight=weights)


def difference(pairs, **options):
    good, poor = (by_scikit_learn(pairs, system, **options) for system in SYSTEMS.values())
    return pytest.approx(good - poor)


def test_new_labels_and_a_grown_file_measure_the_stored_runs_again(app):
    pairs = truth(22)
    first = pairs[:320]
    first.to_csv("judged.csv", index=False)
    esci_mlops.score(data="judged.csv", systems={"good": SYSTEMS["good"]})
    esci_mlops.import_(results(pairs, SYSTEMS["poor"]), data="judged.csv", name="poor")
    scored = len(app.runs(command="score"))

    corrected = pairs.assign(label=pairs["label"].mask(pairs.index % 7 == 0, "Exact"))
    corrected[:320:7].drop(columns="title").to_csv("more.csv", index=False)
    first[:1].to_csv("undone.csv", index=False)
    app("compare", "--labels=more.csv", "--labels=undone.csv", "--reference=poor", "--out=out")
    now = pd.concat([first[:1], corrected[1:320]])
    assert pd.read_csv("out/tests.csv")["diff"][0] == difference(now)

    # It gains two queries, ids of its own and an edited title, and is saved under another name.
    grown = corrected.assign(query_id=corrected["query"].str[6:])
    grown.loc[0, "title"] += " (new)"
    grown.to_csv("grown.csv", index=False)
    findings = esci_mlops.compare(data="grown.csv", reference="poor")
    assert row_of(findings, "good")[["queries", "diff"]].tolist() == [
        20,
        difference(corrected[:320]),
    ]
    imported = findings.tables["table_2_ranking"].set_index("system").loc["poor", "ndcg_at_10"]
    assert imported == pytest.approx(by_scikit_learn(corrected, SYSTEMS["poor"]))
    assert len(app.runs(command="score")) == scored


def test_a_trial_on_a_few_queries_neither_shrinks_nor_replaces_a_whole_run(app):
    truth(12).to_csv("judged.csv", index=False)
    esci_mlops.score(data="judged.csv", systems=SYSTEMS)
    esci_mlops.score(data="judged.csv", systems={"good": seeing(0), "trial": seeing(0)}, queries=2)
    tests = esci_mlops.compare(data="judged.csv", reference="poor").tests
    assert set(zip(tests["system"], tests["queries"], strict=True)) == {("good", 12)}


def test_an_import_keeps_the_labels_and_limits_of_the_launch_before_it(app):
    pairs = truth(12)
    live = results(pairs, SYSTEMS["poor"])
    options = {"data": pairs[::2], "catalog": pairs[["product_id", "title"]]}
    esci_mlops.score(**options, first_stage=live, labels=pairs, systems=SYSTEMS, max_latency_ms=900)
    before = row_of(esci_mlops.compare(), "good")["diff"]
    esci_mlops.import_(live, **options, name="production", ties="average")
    findings = esci_mlops.compare()
    assert row_of(findings, "good")["diff"] == before
    assert findings.report.comparison.limits.max_latency_ms == 900


def test_the_measure_and_the_traffic_decide_every_figure(app):
    pairs = truth(20)
    searches = 1000 // np.arange(1, 21)
    traffic = pd.DataFrame({"Search Term": pairs["query"].unique(), "searches": searches})
    traffic["Search Term"] = traffic["Search Term"].str.upper()
    traffic["band"] = ["head"] * 5 + ["tail"] * 15
    traffic.loc[20] = ["never judged", searches.sum(), "head"]
    traffic.to_csv("traffic.csv", index=False)
    runs = esci_mlops.score(
        data=pairs, systems=SYSTEMS, measure="ndcg@5,p@3", traffic="traffic.csv"
    )
    best = runs.leaderboard.iloc[0]
    assert best["system"] == "good"
    assert best["ndcg_at_5_weighted"] == pytest.approx(
        by_scikit_learn(pairs, SYSTEMS["good"], 5, searches)
    )

    findings = esci_mlops.compare(runs, reference="poor")
    assert findings.tests.query("subset == 'all'")["measure"].tolist() == ["ndcg@5", "p@3"]
    weighted = row_of(findings, "good")
    assert weighted["diff"] == difference(pairs, k=5, weights=searches)
    assert row_of(findings, "good", "unweighted")["diff"] == difference(pairs, k=5)
    assert weighted["traffic_share"] == 0.5
    assert weighted["effective_queries"] == pytest.approx(
        searches.sum() ** 2 / (searches @ searches)
    )
    head = findings.tables["slices"].query("system == 'good' and slice == 'head'").iloc[0]
    assert head["diff"] == difference(pairs[:80], k=5, weights=searches[:5])
    output = app("compare", "--measure=ndcg@2", "--reference=poor")
    assert all(word in output for word in ("nDCG@2", "head", "tail"))
    assert "ndcg@K" in app.fails("compare", "--measure=ndcg")


def test_constant_scores_gain_nothing_from_ids_that_run_in_order_of_relevance(app):
    pairs = truth(20).sort_values(
        ["query", "label"], key=lambda c: -c.map(GAINS) if c.name == "label" else c
    )
    pairs["product_id"] = [f"P{number:04}" for number in range(len(pairs))]

    def constant(query, texts):
        return [1] * len(texts)

    cascade = {"kind": "cascade", "first": "constant", "second": "good", "top_k": 3}
    runs = esci_mlops.score(
        data=pairs, systems={"constant": constant, "good": SYSTEMS["good"], "top": cascade}
    )
    scores = runs.leaderboard.set_index("system")["ndcg_at_10"]
    assert scores["constant"] == pytest.approx(by_scikit_learn(pairs, constant))
    assert scores["top"] < scores["good"] - 0.1
    for ties, expected in (("average", scores["constant"]), ("id", 1)):
        table = esci_mlops.compare(runs, ties=ties).tables["table_2_ranking"].set_index("system")
        assert table.loc["constant", "ndcg_at_10"] == pytest.approx(expected)


def test_runs_of_one_name_with_other_settings_are_not_one_system(app):
    for settings, locales in (({"k1": 1.5}, "es,jp"), ({"k1": 0.1}, "es")):
        plan = write_plan(systems={"ours": {"kind": "bm25", **settings}, "random": {}})
        app("score", "--plan", plan, "--locales", locales)
    app("compare", "--out=out", "--reference=random")
    names = pd.read_csv("out/tests.csv").groupby("locale")["system"].first()
    earlier = app.run(system="ours", locale="jp").info.run_id[:8]
    assert names.to_dict() == {"es": "ours", "jp": f"ours#{earlier}"}
