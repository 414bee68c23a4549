"""What a shop gains is measured on what its search really returns."""

import json
from pathlib import Path

import ir_measures
import pandas as pd
import pytest

import esci_mlops
from tests.support.shops import GAINS, catalog, results, row_of, seeing, truth

PRODUCTION = seeing(1.5, seed=9)


def test_a_system_reorders_the_top_of_the_first_stage_and_nothing_else(app):
    pairs = truth(12)
    live = results(pairs, PRODUCTION, top=12).query("query != 'query 0'")
    asked = []

    def perfect(query, texts):
        asked.append(len(texts))
        return seeing(0)(query, texts)

    systems = {
        "perfect": {"function": perfect, "depth": [4, 8]},
        "flat": lambda q, texts: [0] * len(texts),
    }
    runs = esci_mlops.score(data=pairs, first_stage=live, depth=8, systems=systems)
    assert set(asked) == {4, 8}

    by_hand = live.merge(pairs).assign(gain=lambda rows: rows["label"].map(GAINS))
    qrels = {
        q: dict(
            zip(r["product_id"], (r["label"].map(GAINS) * 10).astype(int).tolist(), strict=True)
        )
        for q, r in pairs.groupby("query")
    }
    scores = runs.leaderboard.set_index("system")["ndcg_at_10"]
    for system, depth in {
        "production": 0,
        "flat": 0,
        "perfect/depth=4": 4,
        "perfect/depth=8": 8,
    }.items():
        score = 1000 * by_hand["gain"] * (by_hand["rank"] <= depth) - by_hand["rank"]
        run = by_hand.assign(query_id=by_hand["query"], doc_id=by_hand["product_id"], score=score)
        (expected,) = ir_measures.calc_aggregate([ir_measures.nDCG @ 10], qrels, run).values()
        assert scores[system] == pytest.approx(expected)

    findings = esci_mlops.compare()
    assert set(findings.tests["reference"]) == {"production"}
    assert findings.answers["default"].system == "perfect/depth=8"
    ceiling = findings.tables["ceiling"].iloc[0]
    assert ceiling[["depth", "best_reordering"]].tolist() == [
        8,
        pytest.approx(scores["perfect/depth=8"]),
    ]


def test_a_gain_on_the_judged_pool_is_not_offered_as_one_over_production(app):
    pairs = truth(30)
    pairs.to_csv("judged.csv", index=False)
    # Production orders its results perfectly, but retrieves the wrong half.
    retrieved = pairs[pairs.index % 2 == 0]
    results(retrieved, seeing(0.001)).to_csv("live.csv", index=False)
    esci_mlops.score(data="judged.csv", systems={"perfect": seeing(0)})
    app("score", "--data=judged.csv", "--systems=bm25")
    app("import", "--data=judged.csv", "--predictions=live.csv", "--name=production")
    findings = esci_mlops.compare(reference="production")
    assert row_of(findings, "perfect")["diff"] == pytest.approx(0)
    answer = findings.answers["default"]
    assert answer.system == "production"

    eval(answer.step.command, {"esci_mlops": esci_mlops, "FUNCTION": seeing(0)})
    findings = esci_mlops.compare()
    assert not findings.tests["cut_to_shared_pairs"].any()
    assert set(findings.tests["system"]) == {"bm25", "perfect"}
    assert findings.answers["default"].system == "production"


def test_with_only_productions_top_judged_a_better_reranker_is_not_called_worse(app):
    pairs = truth(40, products=30)
    live = results(pairs, PRODUCTION)
    judged = pairs.merge(live[live["rank"] <= 10]).drop(columns=["title", "rank"])
    esci_mlops.score(
        data=judged, catalog=catalog(pairs), first_stage=live, systems={"better": seeing(0.6)}
    )
    findings = esci_mlops.compare()
    assert (
        row_of(findings, "better")["diff"]
        < 0
        < row_of(findings, "better", "unjudged-skipped")["diff"]
    )
    answer = findings.answers["default"]
    assert (answer.system, answer.certainty, answer.gain) == (None, "none", None)
    assert "esci-mlops judge" in answer.next_step
    assert "worse" not in app("compare")

    assert esci_mlops.compare(unjudged="irrelevant").answers["default"].system == "production"
    answer = esci_mlops.compare(labels=pairs).answers["default"]
    assert (answer.system, answer.certainty) == ("better", "shown")
    positives = judged[judged["label"] == "Exact"]
    assert "unjudged-skipped" not in set(esci_mlops.compare(data=positives).tests["subset"])


def test_a_reranker_goes_out_of_date_with_its_first_stage_and_the_gate_sees_a_loss(app):
    pairs = truth(20)
    pairs.to_csv("judged.csv", index=False)
    live = results(pairs, seeing(0.3))
    esci_mlops.score(data="judged.csv", first_stage=live, depth=5, systems={"old": seeing(0)})
    gate = ["compare", "--reference=production@previous", "--fail-if-worse", "--out=out"]
    for name, status in (("same", 0), ("reversed", 3)):
        ranks = live["rank"] if name == "same" else 17 - live["rank"]
        live.assign(rank=ranks).to_csv("live.csv", index=False)
        app("score", "--data=judged.csv", "--first-stage=live.csv", "--systems=random")
        app(*gate, status=status)
        answer = json.loads(Path("out/answer.json").read_text())["locales"]["default"]
        assert (answer["headline"] == "production is worse than its previous run.") == bool(status)
        assert ("old" in set(pd.read_csv("out/tests.csv")["system"])) == (name == "same")
    assert json.loads(Path("out/answer.json").read_text())["format"] == 1


def test_results_without_text_are_refused_before_anything_is_scored(app):
    pairs = truth(5)
    with pytest.raises(esci_mlops.UserError, match="catalog="):
        esci_mlops.score(data=pairs[::2], first_stage=results(pairs, PRODUCTION), systems="bm25")
    assert "--first-stage" in app.fails("score", "--systems=bm25", "--depth=5")
    assert app.runs() == []


def test_a_ranking_that_equals_the_judged_pool_still_counts_in_full(app):
    pairs = truth(20)
    live = results(pairs, seeing(0.3))
    for name, ranking in [("production", live), ("production", live[live["rank"] <= 2])]:
        esci_mlops.import_(ranking, data=pairs, name=name)
    assert len(esci_mlops.compare(reference="production@previous").losses) == 1

    esci_mlops.import_(live, data=pairs, name="production")
    esci_mlops.import_(results(pairs[::2], seeing(0.001)), data=pairs, name="half")
    findings = esci_mlops.compare()
    assert findings.answers["default"].system == "production"
    assert findings.losses[["system", "reference"]].to_numpy().tolist() == [["half", "production"]]


def test_runs_on_pools_of_different_ages_are_all_cut_to_the_same_pairs(app):
    pairs = truth(20)
    esci_mlops.score(data=pairs[pairs.index % 16 < 6], systems={"perfect": seeing(0)})
    esci_mlops.score(data=pairs, systems={"bm25": {}, "noisy": seeing(0.8)})
    assert esci_mlops.compare().answers["default"].system == "perfect"


def test_a_reranker_stays_on_the_same_results_and_gets_no_credit_for_an_older_tail(app):
    pairs = truth(12)
    live = results(pairs, seeing(0.3)).query("rank != 2")
    for name in ("a", "b"):
        esci_mlops.score(data=pairs, first_stage=live, depth=4, systems={name: seeing(0)})
    assert set(esci_mlops.compare().tests["system"]) == {"a", "b"}
    worse = live.assign(rank=live["rank"].where(live["rank"] <= 4, 21 - live["rank"]))
    esci_mlops.import_(worse, data=pairs, name="production")
    with pytest.raises(esci_mlops.UserError, match="earlier results of production"):
        esci_mlops.compare()


def test_the_gate_does_not_pass_a_ranking_that_has_lost_a_locale(app):
    pairs = truth(4).assign(locale=["us", "es"] * 32)
    live = results(pairs, PRODUCTION).assign(locale=pairs["locale"])
    for ranking in (live, live.query("locale == 'us'")):
        esci_mlops.import_(ranking, data=pairs, name="production")
    assert "locale es" in app.fails("compare", "--reference=production@previous", "--fail-if-worse")
