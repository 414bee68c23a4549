"""What the study's authors released after the paper, and reruns beside it."""

import ir_measures
import pandas as pd
import pytest

import esci_mlops
from tests.support.guides import commands_of
from tests.support.released import LABELS, released_folder, write_predictions, write_task

GAINS = dict(zip(LABELS, [100, 10, 1, 0], strict=True))
FURTHER = [
    "gemma_readout1/esci_us/choice",
    "qwen_reranker8b_esci/esci_us/noul",
    "modernbert/esci_us/choice",
    "modernbert_nfull_s0/esci_us/choice",
    "jev/esci_us/repeat1",
    "jev/wands/choice",
    "clef/wands/choice",
    "clef/esci_us_retrieval/choice",
]


@pytest.fixture
def judged():
    """Twelve queries of eight products. Two of each have the same text, and it ends in a space."""
    pairs = pd.DataFrame({"example_id": range(96)})
    return pairs.assign(
        id="esci-" + pairs["example_id"].astype(str),
        locale="us",
        query_id=pairs.index // 8,
        query=[f"oak  desk {n // 8}" for n in pairs.index],
        product_id=[f"B{n:03}" for n in pairs.index],
        title=[f"Desk {n // 2}" for n in pairs.index],
        product_text=[f"Desk {n // 2} Brand: Acme " for n in pairs.index],
        label=[LABELS[n * n // 3 % 4] for n in pairs.index],
    )


def test_both_rounds_and_every_task(app, judged):
    paper = [
        ("jev", "us", "choice"),
        ("gemma_readout", "us", "choice"),
        ("modernbert", "us", "choice"),
    ]
    released_folder(wanted=[*paper, ("jev", "us", "repeat1")], judged=judged)
    write_task("study", "wands", judged.assign(id="wands-" + judged["example_id"].astype(str)))
    # Each query but the last retrieves five of its own products and three of the next one's.
    own = judged[judged.index % 8 < 5].assign(judged=True)
    strays = judged[judged.index % 8 >= 5].assign(judged=False, label="irrelevant")
    found = pd.concat([own, strays.assign(query_id=strays["query_id"] - 1)]).query(
        "0 <= query_id < 11"
    )
    found["bm25_rank"] = found.groupby("query_id").cumcount(ascending=False) + 1
    found["id"] = "ret-" + found["query_id"].astype(str) + "-" + found["product_id"]
    write_task("study", "esci_us_retrieval", found, "judged", "product_id", "bm25_rank")
    for name in FURTHER:
        write_predictions(f"study/results/round1/raw/{name}.jsonl")

    assert "esci_us_retrieval" in app("import", "--predictions=study", "--experiment=paper")
    tables = esci_mlops.compare(experiment="paper").tables
    papers = {"jev", "gemma-readout", "modernbert"}
    assert set(tables["table_2_ranking"]["system"]) == papers | {
        *["gemma-readout-single-pass", "qwen-reranker-8b-esci"],
        *["modernbert-n50000-s0", "modernbert-nfull-s0"],
    }
    assert set(tables["tests"]["system"]) <= papers
    assert set(tables["table_7_stability"]["condition"]) == {"resend-1", "drift"}

    for command in commands_of("study.md", "The authors' further conditions"):
        app(*command)
    path = "study/results/round1/raw/clef/esci_us_retrieval/choice.jsonl"
    found = found.merge(pd.read_json(path, lines=True), on="id")
    scores = {
        "clef": [sum(GAINS[label] * p for label, p in row.items()) for row in found["probs"]],
        "bm25-top-40": -found["bm25_rank"].astype(float),
    }
    names = {"query_id": "str", "product_id": "str"}
    qrels = judged.astype(names).assign(
        doc_id=judged["product_id"], relevance=judged["label"].map(GAINS)
    )
    ours = pd.read_csv("retrieval/tables/table_2_ranking.csv").set_index("system")["ndcg_at_10"]
    for system, score in scores.items():
        run = found.astype(names).assign(doc_id=found["product_id"], score=score)
        (expected,) = ir_measures.calc_aggregate([ir_measures.nDCG @ 10], qrels, run).values()
        assert ours[system] == pytest.approx(expected)


@pytest.mark.parametrize("last", ["released", "rerun"])
def test_a_rerun_on_esci_stands_beside_the_released_run(app, judged, last):
    released_folder(wanted=[("clef", "us", "choice"), ("jev", "us", "choice")], judged=judged)
    theirs = pd.read_json("study/results/main/raw/clef/esci_us/choice.jsonl", lines=True)
    rerun = judged.merge(theirs, on="id")
    rerun["score"] = [sum(GAINS[label] * p for label, p in row.items()) for row in rerun["probs"]]
    rerun["query"] = rerun["query"].str.replace("  ", " ")
    esci = rerun[["example_id", "locale", "query_id", "query", "product_id", "title", "label"]]
    imports = {
        "released": lambda: esci_mlops.import_("study"),
        "rerun": lambda: esci_mlops.import_(
            rerun[["query_id", "product_id", "score"]], name="clef", data=esci
        ),
    }
    for name in sorted(imports, key=last.__eq__):
        imports[name]()
    tests = esci_mlops.compare(reference="clef").tests.query("subset == 'all'").set_index("system")
    assert tests.loc["clef-released", ["queries", "diff"]].tolist() == [12, 0]
    assert tests.loc["jev", "diff"] != 0
