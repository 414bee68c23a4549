import math
from itertools import chain, permutations, product

import ir_measures
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import dcg_score, ndcg_score

from esci_mlops.core.measures import Measure
from esci_mlops.metrics import JudgedQueries
from tests.support.tables import (
    judged,
    per_query,
    predicted,
    ranking_metrics,
)

candidates = st.lists(
    st.tuples(st.sampled_from("ESCI"), st.integers(0, 5)), min_size=2, max_size=25
)
queries = st.lists(candidates, min_size=1, max_size=5)


def tables(drawn):
    pairs = judged(**{f"q{n}": [label for label, _ in rows] for n, rows in enumerate(drawn)})
    return pairs, predicted(pairs, [float(score) for rows in drawn for _, score in rows])


def measured(pairs, predictions=None, ties="average"):
    predictions = predicted(pairs) if predictions is None else predictions
    return ranking_metrics(per_query(pairs, predictions, ties))


THEIRS = {
    "ndcg@10": ir_measures.nDCG @ 10,
    "ndcg@3": ir_measures.nDCG @ 3,
    "sdcg@5": ir_measures.SDCG(max_rel=100) @ 5,
    "p@4": ir_measures.P(rel=100) @ 4,
    "recall@3": ir_measures.R(rel=100) @ 3,
    "mrr": ir_measures.RR(rel=100),
    "map": ir_measures.AP(rel=100),
    "map@3": ir_measures.AP(rel=100) @ 3,
}
MEASURES = [Measure.parse(name) for name in THEIRS]


def by_ir_measures(pairs, orders):
    """The mean over some orders of each query's products, which may be unjudged."""
    qrels, run = {}, {}
    for query, rankings in orders.items():
        rows = pairs[pairs["query_id"] == query]
        for number, ranking in enumerate(rankings):
            qrels[f"{query} {number}"] = {
                p: round(g * 100) for p, g in zip(rows["product_id"], rows["gain"], strict=True)
            }
            run[f"{query} {number}"] = {product: -float(at) for at, product in enumerate(ranking)}
    names = {theirs: Measure.parse(ours).column for ours, theirs in THEIRS.items()}
    trec = [measure for measure in names if measure.NAME != "SDCG"]
    found = [
        (m.query_id.split()[0], names[m.measure], m.value)
        for m in ir_measures.iter_calc(trec, qrels, run)
    ]
    # ir-measures computes SDCG only through a further package, so this one is by its definition.
    for name, scores in run.items():
        gains = [qrels[name].get(product, 0) / 100 for product in scores][:5]
        page = dcg_score([[1] * 5], [range(5)])
        found.append(
            (
                name.split()[0],
                "sdcg_at_5",
                dcg_score([[*gains, 0, 0]], [range(len(gains) + 2, 0, -1)]) / page,
            )
        )
    return pd.DataFrame(found).pivot_table(2, 0, 1)


@given(queries, st.sampled_from(["irrelevant", "skip"]))
def test_every_measure_agrees_with_trec_eval_with_unjudged_and_unretrieved(drawn, unjudged):
    pairs, predictions = tables(drawn)
    predictions = predictions[predictions.index % 5 != 4].sample(frac=1, random_state=0)
    pairs = pairs[(pairs.index % 3 != 1) | ~pairs["query_id"].duplicated()]
    ours = (
        JudgedQueries(pairs, 1).measure(predictions, MEASURES, "id", unjudged).set_index("query_id")
    )
    if unjudged == "skip":
        predictions = predictions[predictions["pair_id"].isin(pairs["pair_id"])]
    ordered = predictions.sort_values(["score", "pair_id"], ascending=[False, True])
    orders = {query: [rows["product_id"]] for query, rows in ordered.groupby("query_id")}
    theirs = by_ir_measures(pairs, orders)
    assert ours.loc[theirs.index, theirs.columns].fillna(0).to_numpy() == pytest.approx(
        theirs.to_numpy()
    )


@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from("ESI"), st.integers(0, 2)), min_size=1, max_size=5),
        min_size=1,
        max_size=2,
    )
)
def test_ties_give_the_mean_of_trec_eval_over_every_tied_order(drawn):
    pairs, predictions = tables(drawn)
    orders = {}
    for query, rows in predictions.groupby("query_id"):
        groups = [permutations(tied["product_id"]) for _, tied in rows.groupby(-rows["score"])]
        orders[query] = [list(chain(*parts)) for parts in product(*groups)]
    theirs = by_ir_measures(pairs, orders)
    ours = JudgedQueries(pairs, 1).measure(predictions, MEASURES).set_index("query_id")
    assert ours[theirs.columns].fillna(0).to_numpy() == pytest.approx(theirs.to_numpy())


@given(
    st.lists(
        st.tuples(
            st.permutations("EESCII"), st.permutations([0, 1, 1, 2, 3, 3]), st.integers(1, 999)
        ),
        min_size=2,
        max_size=6,
    )
)
def test_a_mean_by_traffic_agrees_with_scikit_learn(drawn):
    pairs, predictions = tables(
        [list(zip(labels, scores, strict=True)) for labels, scores, _ in drawn]
    )
    searches = [weight for *_, weight in drawn]
    ours = ranking_metrics(per_query(pairs, predictions).assign(searches=searches))
    gains, scores = (
        column.to_numpy().reshape(-1, 6) for column in (pairs["gain"], predictions["score"])
    )
    assert ours["ndcg_at_10_weighted"] == pytest.approx(
        ndcg_score(gains, scores, k=10, sample_weight=searches)
    )


@given(queries)
def test_tie_averaged_ndcg_agrees_with_scikit_learn(drawn):
    pairs, predictions = tables(drawn)
    ours = per_query(pairs, predictions)["ndcg_at_10"].fillna(0)
    theirs = [
        ndcg_score([rows["gain"]], [predictions.loc[rows.index, "score"]], k=10)
        for _, rows in pairs.groupby("query_id")
    ]
    assert ours.tolist() == pytest.approx(theirs)


@pytest.mark.parametrize("rows", [[0, 1], [1, 0]])
def test_ties_fall_to_the_pair_id_whatever_the_row_order(rows):
    pairs = judged(q="IE").iloc[rows]
    metrics = measured(pairs, predicted(pairs, [0.5, 0.5]), "id")
    assert metrics["ndcg_at_10"] == pytest.approx(0.6309, abs=5e-5)
    assert measured(pairs, predicted(pairs, [0.5, 0.5]))["ndcg_at_10"] == pytest.approx(
        0.8155, abs=5e-5
    )
    assert metrics["tied_share"] == 1


def test_pair_ids_are_ordered_as_text():
    pairs = judged(q="IE").assign(pair_id=["esci-9", "esci-10"])
    assert measured(pairs, predicted(pairs, [1, 1]), "id")["ndcg_at_10"] == 1


def test_equal_scores_in_different_queries_are_no_tie():
    pairs = judged(a="EI", b="EII")
    assert measured(pairs, predicted(pairs, [2, 1, 1, 0, 0]))["tied_share"] == 2 / 5


@pytest.mark.parametrize(("ranked", "ndcg"), [("SE", 0.6876), ("CSE", 0.5366)])
def test_fractional_gains_are_neither_truncated_nor_swapped(ranked, ndcg):
    assert measured(judged(q=ranked))["ndcg_at_10"] == pytest.approx(ndcg, abs=5e-5)


def test_the_ideal_ranking_includes_what_was_not_retrieved():
    pairs = judged(q="EE")
    assert measured(pairs, predicted(pairs[:1]))["ndcg_at_10"] == pytest.approx(0.6131, abs=5e-5)


def test_an_unjudged_result_takes_a_rank_and_a_missing_query_scores_zero():
    pairs = judged(a="E", b="E")
    predictions = pd.DataFrame({"query_id": "a", "pair_id": ["stranger", "a-000"], "score": [2, 1]})
    predictions["product_id"] = predictions["pair_id"]
    values = per_query(pairs, predictions)
    assert values["ndcg_at_10"].tolist() == pytest.approx([1 / math.log2(3), 0])
    assert values["mrr"].tolist() == [0.5, 0]


def test_queries_with_nothing_relevant_are_left_out():
    assert measured(judged(q1="EI", q2="II", q3="SI")) == {
        "ndcg_at_10": 1,
        "ndcg_at_10_hard": 1,
        "mrr_hard": 1,
        "mrr": 1,
        "tied_share": 0,
        "unjudged_share": 0,
        "queries": 3,
        "queries_hard": 1,
        "pairs": 6,
    }


def test_values_are_averaged_over_seeds():
    pairs = judged(q="EI")
    assert measured(pairs, predicted(pairs, [1, 0], score_2=[0, 1]))["mrr"] == 0.75
