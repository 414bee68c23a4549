"""A plain file of results, or a TREC run."""

import json

import ir_measures
import pandas as pd
import pytest

import esci_mlops
from esci_mlops.core.errors import UserError
from esci_mlops.data import DataSpec
from esci_mlops.data.rankings.settings import RankingSpec
from esci_mlops.workflows.import_ import _of_a_file
from tests.support.app import mlflow_run, write_plan
from tests.support.formats import document
from tests.support.tables import (
    HEADER,
    per_query,
    read,
    small_shop,
    write,
)

JUDGED = HEADER + "desk,007,E,a\ndesk,P2,E,b\ndesk,P3,I,c\nlamp,P4,E,d\nlamp,P5,S,e\n"
COLUMNS = "query,product_id,score\n"


def rank(text, judged=JUDGED, notes=None, **options):
    file = write(text, "run.txt") if isinstance(text, str) else document(text)
    spec = RankingSpec(predictions=file, **options)
    return _of_a_file(spec, read(judged), DataSpec(), [] if notes is None else notes)


def ndcg(*arguments, **options):
    collection, (run,) = rank(*arguments, **options)
    return per_query(collection.judged, run.predictions)["ndcg_at_10"].round(4).tolist()


def test_the_ideal_ranking_holds_what_was_not_retrieved():
    assert ndcg(COLUMNS + "desk,007,1\n") == [0.6131, 0]


@pytest.mark.parametrize(
    "text",
    [
        COLUMNS + "lamp,P5,2.5\nlamp,P4,-1e-3\n",
        "\ufeffMay\r\nSearch Term;SKU;Score\r\n;;\r\nlamp;P5;2,5\r\n lamp ; P4 ;−0,001\r\ndesk;;",
        "lamp Q0 P5 1 2.5 prod\n\nlamp\tQ0\tP4\t2\t  0.1\tprod",
        "query,sku,position\nlamp,P4,2\nlamp,P5,1\n",
        "query,sku,position,score\nlamp,P4,2,0\nlamp,P5,1,0\n",
        "query_id,query,sku,score\n17,lamp,P5,2\n17,lamp,P4,1\n",
        "Case ID,Query Text,Doc ID,Doc Position,score\r\n1,lamp,P5,1,3\r\n1,lamp,P4,2,4",
        "pair_id,score\nlamp:P5,2\nlamp:P4,1\n",
        "query,sku,p_yes\nlamp,P5,0.9\nlamp,P4,0.1\n",
        "# run of 4 May x\n#old\nlamp Q0 P5 7 2.5 prod more\n# end\nlamp Q0 P4 9 0.1 prod",
        "lamp\tP5\t1\nlamp\tP4\t2\n",
        "lamp\tP4\t0.5\nlamp\tP5\t12\n",
        "lamp\tP4\t2\t0.5\nlamp\tP5\t1\t12\n",
        "lamp Q0 P5 1\nlamp Q0 P4 2\n",
        ",qid,docid,docno,rank,score,query\n0,1,17,P5,0,9.5,lamp\n1,1,4,P4,1,3.5,lamp\n",
        "query,docid,rating\nsofa\nlamp,P5,\nlamp,P4,3.0",
    ],
)
def test_each_way_to_write_a_ranking(text):
    assert ndcg(text) == [0, 0.6876]


IDS = ["P5", "P4"]
EVALUATED = {"searchText": "lamp", "documentIds": IDS, "metrics": [{"metric": "NDCG", "value": 1}]}
SNAPSHOT = {
    "docs": {
        "8": [{"id": "P9", "rated_only": True}, {"id": "P5"}, {"id": "P4"}],
        "9": [{"id": "X"}],
    },
    "queries": [{"query_id": 8, "query_text": "lamp", "ratings": {"P4": 3}}],
}
IN_JSON = {
    "ranx": {"lamp": {"P4": 1e-3, "P5": 2}, "desk": {}},
    "wrapped": {"model": "m", "results": {"lamp": IDS}},
    "snapshot": SNAPSHOT,
    "snapshots": {"snapshots": [SNAPSHOT]},
    "evaluation": {"type": "POINTWISE_EVALUATION", "evaluationResultList": [EVALUATED]},
    "evaluation as hits": {"hits": {"hits": [{"_id": "e1", "_source": EVALUATED}]}},
    "hits by query": [{"query": "lamp", "hits": [{"_id": one, "_score": 1} for one in IDS]}],
    "_rank_eval": {
        "metric_score": 1,
        "details": {"lamp": {"hits": [{"hit": {"_id": one}} for one in IDS]}},
    },
}


@pytest.mark.parametrize("layout", IN_JSON)
def test_each_layout_in_json(layout):
    assert ndcg(IN_JSON[layout]) == [0, 0.6876]


def test_a_file_of_two_systems_is_read_one_at_a_time():
    shots = [
        {"searchConfigurationId": n, "docIds": IDS[::step]} for n, step in [("a", 1), ("b", -1)]
    ]
    pairwise = {
        "type": "PAIRWISE_COMPARISON",
        "results": [{"queryText": "lamp", "snapshots": shots}],
    }
    with pytest.raises(UserError, match=r"'a', 'b'.*`name=`"):
        rank(pairwise)
    assert [ndcg(pairwise, name=name)[1] for name in "ab"] == [0.6876, 1]


@pytest.mark.parametrize(
    "text", ["lamp 0 P5 1.0\nlamp 0 P4 1.0\n", "query,sku,x\nlamp,P5,1\nlamp,P4,2"]
)
def test_row_order_is_not_assumed_beside_a_number_that_might_give_another(text):
    with pytest.raises(UserError, match="order_by=row"):
        rank(text)
    assert ndcg(text, order_by="row") == [0, 0.6876]


def test_a_skipped_place_holds_an_unlisted_result():
    text = "query,sku,position\nlamp,P4,7\nlamp,P5,3\ndesk,P2,11\n"
    listed = "".join(f"lamp,{one},{n}\n" for n, one in enumerate(["a", "b", "P5", *"cde", "P4"], 1))
    assert ndcg(text) == ndcg("query,sku,position\n" + listed) == [0, 0.3606]
    assert ndcg(text, rank_gaps="close") == ndcg(text, judged_only=True) == [0.6131, 0.6876]


def test_a_reranker_moves_a_first_stages_results_only_among_their_places():
    sent = []

    def by_text(query, texts):
        sent.extend(texts)
        return [text == "d" for text in texts]

    live = pd.DataFrame({"query": "lamp", "sku": ["P5", "P4", "007"], "rank": [3, 7, 40]})
    judged = write(HEADER + "lamp,P4,E,d\nlamp,P5,S,e\nlamp,007,I,f\n")
    runs = esci_mlops.score(data=judged, first_stage=live, systems={"mine": by_text})
    scores = runs.leaderboard.set_index("system")["ndcg_at_10"].round(4)
    assert (scores["production"], scores["mine"], set(sent)) == (0.3606, 0.5017, {"d", "e"})


def test_a_file_with_ranks_keeps_its_order_and_one_without_averages_its_ties():
    text = "query,sku,rank,score\nlamp,P5,1,4\nlamp,P4,2,5\nlamp,P9,3,1\n"
    assert ndcg(text) == [0, 0.6876]
    assert ndcg(text, order_by="score") == [0, 1]
    assert ndcg("lamp Q0 P4 2 5 x\nlamp Q0 P5 1 5 x\n") == [0, 0.6876]
    assert ndcg(COLUMNS + "lamp,P4,5\nlamp,P5,5\n") == [0, 0.8438]


def test_unjudged_results_count_as_irrelevant_unless_left_out():
    text = COLUMNS + "lamp,P9,3\nlamp,P4,2\nlamp,P5,1\nsofa,P1,1\n"
    assert ndcg(text) == [0, 0.6405]
    assert ndcg(text, judged_only=True) == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COLUMNS + "desk,P2,2\ndesk,P3,1\ndesk,P2,2\n", "lines 2 and 4 .* 'desk' .* 'P2'"),
        ("q1 Q0 P2 1 2 a\n", "line 1: the query_id 'q1' matches none in judged.csv, .* 'desk'"),
        (COLUMNS + "desk,sku-2,1\n", "'sku-2' matches none in judged.csv, which has '007'"),
        (COLUMNS + "desk,P2,2\ndesk,7,1\n", "line 3: the product_id '7' .* has '007'"),
        (COLUMNS + "desk,P2,2\nLamp,P4,1\n", "line 3: the query 'Lamp' .* has 'lamp'"),
        (COLUMNS + "desk,P4,2\n", "has no judged pair"),
        (COLUMNS + "desk,P2,nan\n", "line 2: the score 'nan' is not a finite number"),
        (COLUMNS + "desk,P2,1\ndesk,P3,\n", "line 3: the score ''"),
        (COLUMNS + 'desk,P2,"1,234"\ndesk,P3,1.5\n', "decimals or thousands"),
        (COLUMNS + "desk,,1\n", "line 2 has a result but no product_id"),
        (COLUMNS, "holds no result"),
        ("query,sku,Punkte\ndesk,P2,1\n", "prediction_columns=score=HEADER"),
        ("query,sku,p_yes\ndesk,P2,1.5\n", "line 2: .* not probabilities"),
        ("query,sku,p_exact\ndesk,P2,1\n", "no column p_substitute"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        rank(text)


def test_ids_that_really_differ_only_in_case_are_not_taken_for_a_mistake():
    judged = HEADER + "q,a1,E,x\nq,A1,I,x\nq,b2,I,x\n"
    assert ndcg(COLUMNS + "q,a1,2\nq,B2,1\n", judged) == [1]


def test_results_under_a_lookalike_of_a_judged_query_are_pointed_out():
    notes = []
    rank(COLUMNS + "lamp,P4,1\nsofa,P1,1\nLamp,P5,1\n", notes=notes)
    assert "2 queries" in notes[-1]
    assert "such as 'Lamp' (the judged one is 'lamp')" in notes[-1]


def test_each_locale_gets_its_own_run():
    judged = "locale," + HEADER + "us,tv,P1,E,x\nes,tv,P1,E,x\njp,水筒,P1,E,x\n"
    notes = []
    _, rankings = rank("locale," + COLUMNS + "US,tv,P1,1\nes,tv,P1,1\n", judged, notes)
    assert [ranking.key.locale for ranking in rankings] == ["es", "us"]
    assert "No run for the locale jp" in notes[-1]
    with pytest.raises(UserError, match=r"'tv' stands for more than one .* Add a locale column"):
        rank(COLUMNS + "tv,P1,1\n", judged)


def test_what_is_missing_and_unjudged_is_said_and_logged(app):
    write(JUDGED)
    file = write(COLUMNS + "desk,P9,3\ndesk,007,2\nsofa,P1,1\n", "live search.csv")
    said = app("import", "--data=judged.csv", "--predictions", file, "--usd-per-1k-queries=0.2")
    assert "1 judged query missing from the ranking, scored as 0: 'lamp'" in said
    assert "50.0% of the results are unjudged" in said
    assert "the results of 1 query" in said
    metrics = app.run(system="live search", design="none").data.metrics
    expected = {
        "queries": 2,
        "queries_missing": 1,
        "unjudged_share": 0.5,
        "usd_per_1k_queries": 0.2,
    }
    assert expected.items() <= metrics.items()
    assert app.predictions(system="live search")["product_id"].tolist() == ["007", "P9", "P1"]
    assert "lamp" in app.artifact(app.launch("import"), "imported.json").read_text()


def test_a_refused_file_leaves_no_run(app):
    app.fails("import", "--predictions", write(COLUMNS + "desk,P2,2\n"))
    assert app.runs() == []


def test_a_run_imported_from_its_own_predictions_is_the_same_system(app):
    plan = write_plan(data=small_shop(), candidates=6, exact_from="S", systems=["bm25"])
    app("freeze", "--plan", plan)
    app("score", "--plan", plan)
    copy = app.artifact(app.run(system="bm25"), "predictions.parquet")
    app("import", "--plan", plan, "--predictions", copy, "--name", "copy")
    app("compare", "--data=judged.csv", "--candidates=6", "--out=out")
    test = pd.read_csv("out/tests.csv").iloc[0]
    assert (test["system"], test["diff"], test["p"]) == ("copy", 0, 1)
    assert app.run(system="copy").data.tags["freeze_status"] == "added afterwards"
    assert json.loads(app.artifact(app.launch(), "judged.json").read_text())["thresholds"][0] == "S"


def test_trec_evals_own_files_give_its_own_ndcg(app, real_data):
    qrels, run = (real_data / "trec_eval" / name for name in ("qrels.rel_level", "results.test"))
    said = mlflow_run("import", "-P", f"data={qrels}", "-P", f"predictions={run}")
    assert "Skipped 304 rows that TREC marks unjudged" in said
    imported = app.run(system="results")
    ours = pd.read_csv(app.artifact(imported, "per_query.csv"))["ndcg_at_10"].tolist()
    lines = map(str.split, (real_data / "trec_eval/out.test.aql").read_text().splitlines())
    *theirs, mean = (float(value) for name, _, value in lines if name == "ndcg_cut_10")
    assert ours == pytest.approx(theirs, abs=5e-5)
    assert imported.data.metrics["ndcg_at_10"] == pytest.approx(mean, abs=5e-5)
    (exact,) = ir_measures.calc_aggregate(
        [ir_measures.nDCG @ 10],
        ir_measures.read_trec_qrels(str(qrels)),
        ir_measures.read_trec_run(str(run)),
    ).values()
    assert imported.data.metrics["ndcg_at_10"] == pytest.approx(exact, abs=1e-9)
