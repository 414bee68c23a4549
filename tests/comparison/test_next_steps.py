"""The step that an answer suggests can be run, and asks the question that was asked."""

import shlex
import shutil
from pathlib import Path

import httpx
import pandas as pd
import pytest

import esci_mlops
from tests.support.shops import catalog, results, seeing, truth


def answer_to(runs, **options):
    return esci_mlops.compare(runs, **options).answers["default"]


def traffic(searches):
    return pd.DataFrame(
        {"query": [f"query {n}" for n in range(len(searches))], "searches": searches}
    )


def sharp(query, texts):
    return seeing(0)(query, texts)


def test_it_keeps_the_limits_and_the_way_that_the_data_is_read(app):
    truth(40).to_csv("judged.csv", index=False)
    options = {"data": "judged.csv", "merge": "lowest", "max_latency_ms": 1e-6}
    runs = esci_mlops.score(systems={"one": seeing(1), "other": seeing(2)}, **options)
    step = answer_to(runs).next_step
    assert "--merge lowest --max-latency-ms 1e-06" in step
    assert "--plan shortlist" in step
    assert "--systems" not in step


def test_it_keeps_the_measure_and_the_traffic_that_compare_was_given(app):
    truth(6).to_csv("judged.csv", index=False)
    traffic(range(1, 7)).to_csv("traffic.csv", index=False)
    runs = esci_mlops.score(data="judged.csv", systems={"bm25": {}, "bm25-words": {}})
    step = answer_to(runs, measure="p@5", traffic="traffic.csv", margin=0.02).step
    app(*shlex.split(step.command)[1:])
    assert "p_at_5_weighted" in app.run(system="bm25").data.metrics


def test_after_dataframes_it_is_a_call_that_finds_the_same_store(app, empty_database):
    Path("other").mkdir()
    store = f"sqlite:///{Path(shutil.copy(empty_database, 'other')).absolute()}"
    runs = esci_mlops.score(data=truth(6), systems={"bm25": {}, "mine": sharp}, store=store)
    again = eval(answer_to(runs).step.command, globals() | {"DATA": truth(20)})
    assert again.leaderboard["system"].tolist() == ["mine", "bm25"]
    assert app.runs() == []

    with eval(answer_to(again).step.command.replace("(", "(port=0, ", 1)) as server:
        search = {"query": "query 0", "documents": ["Irrelevant 0 1", "Exact 0 2"]}
        reply = httpx.post(f"{server.url}/v1/rerank", json=search, trust_env=False)
    assert [result["index"] for result in reply.json()["results"]] == [1, 0]


def test_bm25_is_not_sent_to_a_server_that_would_refuse_it(app):
    pairs = truth(30)
    pairs["query"] = "Exact " + pairs["query"].str.replace(" ", "")
    answer = answer_to(esci_mlops.score(data=pairs, systems="bm25,random"))
    assert answer.system == "bm25"
    assert answer.step.command == "esci_mlops.score(data=DATA, plan='shortlist')"


def test_a_shop_with_many_queries_is_not_told_to_judge_fewer(app):
    runs = esci_mlops.score(data=truth(60), systems={"bm25": {}, "mine": sharp})
    answer = answer_to(runs, traffic=traffic([10**7] + [1] * 59))
    assert answer.certainty == "none"
    assert "busy queries" in answer.step.words


def test_a_lead_is_called_luck_or_not_only_where_it_was_tested(app):
    free = {"kind": "function", "function": seeing(9), "usd_per_1k_searches": 0}
    runs = esci_mlops.score(
        data=truth(30), systems={"fair": seeing(1), "mine": sharp, "free": free}
    )
    findings = esci_mlops.compare(runs, reference="fair")
    answer, test = findings.answers["default"], findings.tests.query("system == 'mine'").iloc[0]
    assert answer.gain > test["diff"] + 0.1
    assert f"Its lead of {test['diff']:.3f} over fair is more than luck" in answer.sentences[0]


def test_scoring_again_takes_in_the_systems_of_earlier_launches(app):
    truth(6).to_csv("judged.csv", index=False)
    app("score", "--data=judged.csv", "--systems=bm25-words,random")
    app("score", "--data=judged.csv", "--systems=bm25")
    assert answer_to(None).step.command.endswith("--systems bm25,bm25-words,random")


def test_no_more_queries_are_asked_for_than_the_traffic_has(app):
    pairs = truth(30)
    searches = traffic([1] * 30).assign(aisle=["home", "garden"] * 15)
    options = {"first_stage": results(pairs, seeing(1)), "catalog": catalog(pairs), "labels": pairs}
    options |= {"traffic": searches, "systems": {"close": seeing(0.9, seed=1)}}
    some = esci_mlops.compare(esci_mlops.score(traffic_queries=20, **options))
    assert "traffic_queries=30" in some.answers["default"].step.command
    shares = some.tables["slices"].query("system == 'close'")["traffic_share"]
    assert shares.sum() <= 1 + 1e-9
    whole = answer_to(esci_mlops.score(traffic_queries=30, **options))
    assert not whole.step.command.startswith("esci_mlops.score")


def test_labels_whose_ids_a_spreadsheet_cut_short_are_refused(app):
    pairs = truth(4).assign(product_id=[f"4006381333{n:03}" for n in range(64)])
    runs = esci_mlops.score(data=pairs, systems="bm25,random")
    with pytest.raises(esci_mlops.UserError, match="cut short"):
        esci_mlops.compare(runs, labels=pairs.assign(product_id="4.00638E+12"), merge="majority")
