"""The study's released folder."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

from esci_mlops.core.errors import UserError
from esci_mlops.paper.files import released_files
from esci_mlops.paper.released import released_runs
from esci_mlops.workflows._released import released_imports
from esci_mlops.workflows.plans import load_plan
from tests.support.guides import commands_of
from tests.support.released import LABELS, answer, released_folder
from tests.support.tables import load, write

JEV = "study/results/main/raw/jev/esci_us/choice.jsonl"
GAINS = dict(zip(LABELS, [1, 0.1, 0.01, 0], strict=True))


def rankings(path="study", data="study"):
    files = released_files(Path(path).absolute())
    return list(released_runs(files, load(data), {}, load_plan(None).lineup.prices, []).values())


def test_the_documented_commands_give_the_papers_tables(app):
    released_folder()
    for command in commands_of("study.md", "The study's released files"):
        app(*command)

    main = [run for run in app.runs(condition="main") if run.data.tags["system"] != "bm25"]
    assert len(main) == 51
    tests = pd.read_csv("paper/tests.csv")
    against = tests[(tests["subset"] == "all") & (tests["reference"] != tests["system"])]
    assert against.groupby(["locale", "reference"]).size().to_dict() == {
        ("us", "bm25-words"): 26,
        ("us", "qwen-reranker"): 26,
        ("es", "bm25-words"): 11,
        ("es", "qwen-reranker"): 11,
        ("jp", "bm25-words"): 11,
        ("jp", "qwen-reranker"): 11,
        ("jp", "bm25"): 12,
    }
    assert ((tests["locale"] == "us") & (tests["reference"] == tests["system"])).sum() == 21
    tables = {file.stem.split("_")[1]: file for file in Path("paper").rglob("table_*.csv")}
    assert sorted(tables) == [*"12345678", "a1"]
    assert [len(pd.read_csv(tables[number])) for number in "2478"] == [27, 21, 16, 5]

    judged = pd.read_json("study/data/tasks/esci_us/test.jsonl", lines=True)
    rows = judged.merge(pd.read_json(JEV.replace("jev", "pplx"), lines=True))
    rows["score"] = [sum(GAINS[key] * p for key, p in probs.items()) for probs in rows["probs"]]
    queries = rows.groupby("query_id")
    expected = [ndcg_score([q["label"].map(GAINS)], [q["score"]], k=10) for _, q in queries]
    local = app.run(system="decider", design="four-way", locale="us", condition="main").data.metrics
    assert local["ndcg_at_10"] == pytest.approx(sum(expected) / len(expected))
    depth = queries.size().mean()
    assert local["usd_per_1k_queries"] == pytest.approx(0.25 * 2.5 / 3600 * depth * 1000)
    assert local["gpu_seconds"] == pytest.approx(0.25 * len(rows))
    jev = app.run(system="jev", design="yes-no", locale="us").data.metrics
    assert jev["usd_per_1k_queries"] == pytest.approx(600 * 0.042 / 1e6 * depth * 1000)
    assert (jev["billed_tokens"], jev["seconds_per_pair"]) == (600 * len(rows), 0.25)
    assert app.run(system="jev", condition="resend-2").data.metrics["queries"] == 5


def test_the_last_row_without_an_error_counts():
    released_folder(wanted=[("jev", "us", "choice")])
    first, second, third = load("study").judgements.by_locale["us"]["pair_id"][:3]
    rows = [
        answer(first, GAINS),
        answer(first, {"exact": 0.33, "substitute": 0.33, "complement": 0, "irrelevant": 0.33}),
        answer(first, None, error="timeout", latency_s=60),
        answer(second, {}, error="429"),
        answer(third, dict.fromkeys(LABELS, 0) | {"exact": 1}, input_tokens=None),
    ]
    write("".join(rows), JEV)
    (jev,) = rankings()
    assert jev.predictions["pair_id"].tolist() == [first, third]
    assert jev.predictions["score"].tolist() == [0.366666667, 1]
    assert jev.record.metrics["billed_tokens"] == 600 * len(load("study").pool.by_locale["us"])


def test_a_part_of_the_folder_and_files_that_the_study_does_not_report():
    wanted = [("pplx_api", "es", "choice"), ("jev", "us", "choice"), ("newer", "us", "choice")]
    released_folder(wanted=wanted)
    keys = [str(one.key) for one in rankings()]
    assert keys == ["jev four-way us", "decider-api four-way es"]
    imports = released_imports(
        released_files(Path("study")), load_plan(None, {"data": "study"}), Path()
    )
    assert "newer/esci_us" in imports[0].notes[0]
    assert len(rankings(JEV)) == len(rankings("study/results/main/raw/jev")) == 1
    Path("study/data/tasks/esci_es/test.jsonl").rename("test.jsonl")
    assert [one.key.system for one in rankings(data="test.jsonl")] == ["decider-api"]


def test_what_is_refused(app):
    released_folder(wanted=[("jev", "us", "choice")])
    with pytest.raises(UserError, match=r"'esci-\d+' matches none in demo, which has"):
        rankings(data="demo")
    assert "--name" in app.fails("import", "--predictions=study", "--name=theirs")
    Path("empty").mkdir()
    assert "results/main/raw" in app.fails("import", "--predictions=empty")
    write(answer("esci-1", {"exact": 0.2, "substitute": 0.1}), JEV)
    with pytest.raises(UserError, match="row 1 has no error, and no probabilities"):
        rankings()
    write(answer("esci-1", {"exact": 1})[:-9], JEV)
    with pytest.raises(UserError, match="Download it again"):
        rankings()
