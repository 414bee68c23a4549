"""What `compare` concludes, from runs whose rankings are known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import esci_mlops
from esci_mlops.core.designs import NONE
from esci_mlops.core.predictions import predictions_table
from esci_mlops.core.runs import RunKey
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.store import OpenRun, Store, log_freeze
from tests.support.app import write_plan
from tests.support.runs import logging_runs
from tests.support.tables import HEADER, small_shop, write

WRONG = 1 / np.log2(3)  # A query's nDCG@10 when its one Exact comes second.


def log_runs(queries, **systems):
    """Each system is its cost, the numbers of the queries that it gets wrong, and its tags."""
    rows = [
        (f"q{n:03}", product, label, f"{label} {n}", "head" if n < 10 else "tail")
        for n in range(queries)
        for product, label in (("a", "Exact"), ("b", "Irrelevant"))
    ]
    columns = ["query", "product_id", "label", "title", "Traffic Band"]
    pd.DataFrame(rows, columns=columns).to_csv("judged.csv", index=False)
    collection = load_collection(DataSpec(data="judged.csv"))
    pairs = collection.judgements.table
    with logging_runs(Store(), collection) as log:
        for name, (cost, wrong, *tags) in systems.items():
            score = pairs["is_exact"] ^ np.isin(np.arange(len(pairs)) // 2, wrong)
            predictions = predictions_table(pairs, score.to_numpy(float)[:, None], NONE)
            key = RunKey(name, "none", "default")
            log(key, predictions, metrics={"usd_per_1k_queries": cost}, tags=dict(*tags))


def answer(**options):
    found = esci_mlops.compare(out="out", **options).answers["default"]
    return found.system, found.certainty


def table(name):
    return pd.read_csv(f"out/tables/{name}.csv")


def test_the_cheapest_system_shown_to_be_close_enough_is_recommended(app):
    log_runs(
        400,
        best=(2, []),
        close=(0.5, [7]),
        doubtful=(0.1, range(8)),
        poor=(0.01, range(200)),
        unpriced=(np.nan, []),
    )
    assert answer() == ("close", "shown")
    verdicts = table("recommendation").set_index("system")
    assert verdicts["verdict"][["best", "doubtful", "poor"]].tolist() == [
        "within the margin",
        "cannot tell",
        "outside the margin",
    ]
    assert verdicts.loc["doubtful", "queries_needed"] > 400
    assert json.loads(app.launch("compare").data.tags["recommended"]) == {"default": "close"}

    assert answer(margin=0.05) == ("doubtful", "shown")
    for margin in ("-0.01", "nan", "5", "wide"):
        assert "margin" in app.fails("compare", f"--margin={margin}")


@pytest.mark.parametrize(
    ("queries", "expected"), [(1, (None, "none")), (12, ("cheap", "best-bet"))]
)
def test_few_queries_give_a_best_bet_and_too_few_give_none(app, queries, expected):
    log_runs(queries, dear=(2, [1]), cheap=(0.5, [0, 2]))
    assert answer() == expected
    written = json.loads(Path("out/answer.json").read_text())
    assert written["format"] == 1
    assert (
        written["locales"]["default"]["system"],
        written["locales"]["default"]["certainty"],
    ) == expected
    assert "esci-mlops score" in written["locales"]["default"]["next_step"]


def test_wins_losses_and_slices_name_the_right_queries(app):
    log_runs(40, bm25=(0, range(10)), ours=(1, [0, 30, 31]))
    app("compare", "--out=out", "--slices=traffic band")
    outcome = table("wins_and_losses").iloc[0]
    assert outcome[["wins", "ties", "losses", "losses_most_on"]].tolist() == [9, 29, 2, "q030"]

    first = table("side_by_side").query("rank == 1").set_index("query")
    assert list(first.index) == ["q001", "q002", "q003", "q004", "q005", "q030", "q031"]
    assert first.loc["q030", ["title", "reference_title"]].tolist() == ["Irrelevant 30", "Exact 30"]

    slices = table("slices").query("system == 'ours'").set_index("slice")
    expected = {"head": 0.9 * (1 - WRONG), "tail": -2 / 30 * (1 - WRONG)}
    assert slices["diff"].to_dict() == pytest.approx(expected)
    assert slices["significant"].to_dict() == {"head": True, "tail": False}
    assert "Traffic Band" in app.fails("compare", "--slices=brand")

    Path("out/tables/mine.csv").write_text("kept")
    app("compare", "--out=out")
    assert {path.stem for path in Path("out/tables").iterdir()} == {
        *["recommendation", "table_1_data", "table_2_ranking", "table_6_cost"],
        *["wins_and_losses", "queries", "side_by_side", "mine"],
    }


def test_the_report_says_what_differs_from_the_freeze(app):
    freeze = app.client.create_run("0").info.run_id
    frozen = {"runs": {"bm25 default": {}, "dropped default": {}}}
    log_freeze(OpenRun(app.client, freeze), frozen, ["bm25"], [], scored_before=2)
    log_runs(
        12,
        bm25=(0, range(9), {"freeze": freeze, "freeze_status": "as frozen"}),
        late=(1, [], {"freeze": freeze, "freeze_status": "added afterwards"}),
        edited=(1, [1], {"freeze": freeze, "freeze_status": "changed: prompts"}),
        stray=(1, [2]),
    )
    app("compare", "--out=out", "--reference=bm25,late", "--gains=E=2,I=0")
    page = Path("out/report.html").read_text()
    for words in (
        "As frozen: 1 of 4 runs",
        "2 runs on this data came before the freeze",
        "Not scored under this freeze: stray",
        "Frozen, but not in this comparison: dropped default.",
        "Chosen as a reference afterwards: late.",
        "The gains were chosen afterwards",
        ">added afterwards<",
        "changed: prompts",
    ):
        assert words in page
    assert "for Irrelevant was chosen afterwards" in app("compare", "--exact-from=I")


def test_lost_predictions_are_named(app):
    log_runs(3, bm25=(0, []), ours=(1, []))
    folder = Path(app.run(system="ours").info.artifact_uri.removeprefix("file://"))
    (folder / "predictions.parquet").write_text("damaged")
    assert "Cannot read the predictions of ours" in app.fails("compare")


@pytest.fixture
def plan(tiny_classifier):
    systems = {
        "bm25": {},
        "model": {"kind": "cross-encoder", "model": tiny_classifier},
        "top-3": {"kind": "cascade", "first": "bm25", "second": "model", "top_k": 3},
    }
    return write_plan(data=small_shop(queries=8), systems=systems)


def test_other_gains_give_what_scoring_under_them_would(app, plan):
    gains = "--gains=Exact=0.2,Substitute=0.1,Complement=1,Irrelevant=0"
    app("score", "--plan", plan)
    launch = app.launch().info.run_id
    app("compare", "--out=out", gains)
    reranked = table("table_2_ranking").set_index("system")
    assert "keeps the order" in reranked.loc["top-3", "caveats"]
    stored_order = app.predictions(system="model")["score"].rank()

    app("score", "--plan", plan, gains)
    assert not app.predictions(system="model")["score"].rank().equals(stored_order)
    for system in ("bm25", "model"):
        rescored = app.run(system=system).data.metrics["ndcg_at_10"]
        assert reranked.loc[system, "ndcg_at_10"] == pytest.approx(rescored)
    app("compare", "--out=out", gains, f"--runs={launch}")
    assert table("table_2_ranking").set_index("system").equals(reranked)


def test_a_cascade_is_in_the_holm_family_and_on_the_frontier(app, plan):
    app("score", "--plan", plan)
    app.client.log_metric(app.run(system="top-3").info.run_id, "usd_per_1k_queries", 0, step=1)
    app("compare", "--out=out")
    family = pd.read_csv("out/tests.csv").query("subset == 'all'")
    assert set(family["system"]) == {"model", "top-3"}
    assert family["p_holm"].min() == pytest.approx(min(2 * family["p"].min(), 1))
    assert table("table_6_cost").set_index("system").loc["top-3", "frontier"]


@pytest.mark.parametrize("own_score", [True, False])
def test_an_import_is_ranked_anew_only_if_its_score_was_the_expected_gain(app, own_score):
    write(HEADER + "q,a,E,x\nq,b,I,y\n")
    results = pd.DataFrame({"query": "q", "product_id": ["a", "b"], "p_complement": 0})
    results = results.assign(p_exact=[0.3, 0.1], p_substitute=[0, 0.9], p_irrelevant=[0.7, 0])
    results.assign(**{"score": [2, 1]} if own_score else {}).to_csv("ours.csv", index=False)
    app("score", "--data=judged.csv", "--systems=bm25")
    app("import", "--data=judged.csv", "--predictions=ours.csv")
    other_gains = ("--gains=E=1,S=0.5,C=0.1,I=0", 1 if own_score else WRONG)
    for option, ndcg in [("--exact-from=S", 1), other_gains]:
        app("compare", "--out=out", option)
        ranking = table("table_2_ranking").set_index("system")
        assert ranking.loc["ours", "ndcg_at_10"] == pytest.approx(ndcg)


def test_random_order_is_never_recommended(app):
    write(HEADER + "".join(f"q{n},a,{'ES'[n % 2]},x\n" for n in range(300)) + "q0,b,I,x\n")
    app("score", "--data=judged.csv", "--systems=bm25,random")
    output = app("compare", "--out=out")
    assert "cannot tell any system from chance" in output
    assert "On 299 of 300 queries every product has the same gain" in output
    assert not table("recommendation")["recommended"].any()


def test_a_column_that_differs_within_a_query_is_refused_as_a_slice_with_an_example(app):
    write(HEADER.strip() + ",dept\nq,a,E,x,Home\nq,b,I,y,Garden\n")
    app("score", "--data=judged.csv", "--systems=bm25,random")
    assert "the query 'q' has 'Home' and 'Garden'" in app.fails("compare", "--slices=dept")
