"""`train --folds`, and what `promote` makes of its evidence."""

import pandas as pd
import pytest

from esci_mlops.training.fitting import Fitting
from tests.support.training import aliases, first_stage, provenance, shop


def evidence(app, command, name):
    return pd.read_csv(app.artifact(app.launch(command), name), index_col="reference")


def test_folds_measure_every_query_by_a_model_and_a_search_that_never_saw_it(
    app, train, reranker, monkeypatch
):
    shown, run = [], Fitting.run

    def watched(self, training, validation, report):
        shown.append([set(examples.pairs["query"]) for examples in (training, validation)])
        run(self, training, validation, report)

    monkeypatch.setattr(Fitting, "run", watched)
    search = {"learning_rate": [0.01, 0.02]}
    train("--folds=2", "--trials=1", first_stage(shop()), base=reranker, search=search)
    splits = pd.read_csv(app.artifact(app.launch("train"), "splits.csv")).query("split == 'test'")
    assert sorted(splits["query"]) == sorted(set(pd.read_csv("shop.csv")["query"]))
    assert len(shown) == 6  # A trial and a training for each fold, and for the version.
    for number, (training, validation) in enumerate(shown[:4]):
        assert not (training | validation) & set(splits[splits["fold"] == number // 2 + 1]["query"])
    assert len(shown[-1][0]) == len(provenance("models:/reranker/1").seen_queries) == 40

    tests = evidence(app, "train", "test.csv")
    assert tests["queries"].to_dict() == {"base": 40, "bm25": 40, "production": 40}
    app("promote", "--data=shop.csv", "--first-stage=results.csv")
    assert aliases(app) == {"champion": 1}
    assert app.launch("promote").data.tags["evidence"] == "cross-validated"
    gains = evidence(app, "promote", "evidence.csv")["diff"].to_dict()
    assert gains == pytest.approx(tests["diff"].to_dict())


def test_against_a_champion_only_queries_that_are_new_to_it_count(app, train):
    train(poor=True)
    app("promote", "--override=It is the first.")
    train("--folds=2")
    assert "newly judged queries" in app.fails("promote")
    train("--folds=2", data=shop("more.csv", range(55)))
    app("promote")
    assert evidence(app, "promote", "evidence.csv")["queries"].tolist() == [15]
    assert aliases(app) == {"champion": 3}
    app("promote", "--version=2", "--override=There is no evidence.")
    assert app.launch("promote").data.tags["verdict"] == "undecided"


def test_a_search_chooses_among_the_bases_and_lengths_that_are_fast_enough(
    app, train, encoder, reranker, monkeypatch
):
    search = {"base": [encoder, reranker], "max_length": [8, 16]}
    assert "is within 0.001 ms" in train("--max-latency-ms=0.001", search=search, status=1)
    assert not app.runs()

    def by_length(self, learner, searches):
        return learner.recipe.max_length

    monkeypatch.setattr("esci_mlops.workflows._students.Students._latency", by_length)
    train("--max-latency-ms=10", "--trials=2", search=search, seed=1)
    trials = [run.data for run in app.runs() if "trial" in run.data.tags]
    assert {(one.params["base"], one.params["max_length"]) for one in trials} == {
        (encoder, "8"),
        (reranker, "8"),
    }
    made, best = provenance("models:/reranker/1"), max(trials, key=lambda t: t.metrics["objective"])
    assert (made.base["model"], made.recipe["max_length"]) == (best.params["base"], 8)
