from pathlib import Path

import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

from esci_mlops.comparison._families import families
from esci_mlops.core.runs import RunKey, RunRecord
from tests.support.app import write_plan
from tests.support.tables import small_shop

BASELINES = "--systems=random,bm25,bm25-words"


def compared(app, *options):
    output = app("compare", "--out=out", *options)
    return pd.read_csv("out/tests.csv"), output


def test_differences_are_paired_by_query_and_adjusted_within_each_family(app):
    app("score", BASELINES)
    tests, _ = compared(app)
    assert list(tests) == [
        *["family", "locale", "subset", "reference", "reference_design", "system", "design"],
        *["queries", "diff", "ci_low", "ci_high", "p", "p_holm", "significant"],
        *["measure", "effective_queries", "traffic_share", "cut_to_shared_pairs"],
    ]
    assert (len(tests), tests["family"].nunique(), set(tests["reference"])) == (12, 6, {"bm25"})
    for row in tests.itertuples():
        ours, theirs = (
            app.run(system=s, locale=row.locale).data.metrics for s in (row.system, "bm25")
        )
        suffix = "_hard" if row.subset == "hard" else ""
        assert row.diff == pytest.approx(
            ours[f"ndcg_at_10{suffix}"] - theirs[f"ndcg_at_10{suffix}"]
        )
        assert row.queries == ours[f"queries{suffix}"]
    for _, family in tests.groupby("family"):
        rejected, adjusted, *_ = multipletests(family["p"], method="holm")
        assert family["p_holm"].tolist() == pytest.approx(adjusted)
        assert family["significant"].tolist() == rejected.tolist()
    logged = app.artifact(app.launch("compare"), "tests.csv")
    assert logged.read_bytes() == Path("out/tests.csv").read_bytes()

    liberal, _ = compared(app, "--test=bootstrap")
    assert (liberal["p"] <= tests["p"]).all()
    assert (liberal["p"] < tests["p"]).any()


def test_runs_on_other_data_are_left_out_and_listed(app):
    data = small_shop()
    app("score", "--systems=bm25,bm25-words", "--locales=us")
    app("score", "--data", data, "--systems=bm25-words,random", "--gains=E=3,S=2,C=1,I=0")
    app("score", "--data", data, "--systems=bm25")
    app("score", "--data", data, "--systems=bm25,random")
    tests, output = compared(app)
    assert set(tests["system"]) == {"random", "bm25-words"}
    for reason in ("2 runs on other data (demo)", "2 runs replaced"):
        assert reason in output

    Path(data).unlink()
    assert compared(app)[0].equals(tests)
    first, *_, last = (run.info.run_id for run in app.runs(system="bm25"))
    assert "is on other data" in app.fails("compare", f"--runs={first},{last}")


def test_locales_scored_in_separate_launches_are_all_compared(app):
    app("score", BASELINES, "--locales=es")
    app("score", BASELINES, "--locales=jp")
    assert set(compared(app)[0]["locale"]) == {"es", "jp"}


def test_a_failed_run_is_never_compared(app):
    app("score", BASELINES, "--locales=es")
    app.client.set_terminated(app.run(system="random").info.run_id, "FAILED")
    tests, output = compared(app)
    assert set(tests["system"]) == {"bm25-words"}
    assert "1 run with status FAILED: random es" in output


def test_a_run_does_not_differ_from_its_copy(app):
    launches = []
    for _ in range(2):
        app("score", "--systems=bm25", "--locales=us")
        launches.append(app.launch().info.run_id)
    tests, _ = compared(app, "--runs", ",".join(launches))
    assert tests[["diff", "ci_low", "ci_high", "p"]].to_numpy().tolist() == [[0, 0, 0, 1]] * 2


def test_references_are_the_users_else_the_plans_else_the_cheapest(app, tiny_ranker):
    systems = {"random": {}, "model": {"kind": "cross-encoder", "model": tiny_ranker}}
    app("score", "--plan", write_plan(data=small_shop(), systems=systems))
    assert set(compared(app)[0]["reference"]) == {"random"}
    app("score", "--plan", write_plan(data=small_shop(), systems=systems, references=["model"]))
    assert set(compared(app)[0]["reference"]) == {"model"}
    assert compared(app, "--reference=random,model")[0]["family"].nunique() == 4
    assert "Did you mean 'model'" in app.fails("compare", "--reference=modle")


def test_the_studys_families():
    def run(system, design="none", **tags):
        key = RunKey(system, design, "jp")
        return RunRecord(key, tags=tags)

    runs = [run("jev", design) for design in ("yes-no", "ordinal", "four-way")]
    runs += [run("bm25-words"), run("bm25", supplementary="true")]
    found = families(runs, ["bm25-words", "bm25", "jev:ordinal"])
    assert [len(family.comparisons) for family in found] == [3, 4, 3, 3]
    assert [(a.key.design, b.key.design) for a, b in found[-1].comparisons] == [
        ("four-way", "ordinal"),
        ("four-way", "yes-no"),
        ("ordinal", "yes-no"),
    ]


def test_nothing_to_compare_is_explained(app):
    assert "Run `score` first" in app.fails("compare")
    assert "no run 'abc'" in app.fails("compare", "--runs=abc")
    app("score", "--systems=bm25", "--locales=es")
    assert "Score it first" in app.fails("compare", "--data", small_shop())
    app.client.set_tag(app.run(system="bm25").info.run_id, "esci_mlops.format", "99")
    assert "later esci-mlops" in app.fails("compare")


def test_a_run_that_seems_to_be_missing_is_accounted_for(app):
    data = small_shop()
    app("score", "--data", data, "--systems=random")
    rows = pd.read_csv(data)
    rows.assign(title=rows["title"] + " from another shop").to_csv(data, index=False)
    plan = write_plan(data=data, systems=["bm25", "bm25-words"], references=["prodution"])
    app("score", "--plan", plan, "--systems=bm25")
    for options in ([], ["--reference=random"]):
        assert "Left out 1 run on other data (judged.csv): random" in app.fails("compare", *options)
    app("score", "--plan", plan)
    assert "reference 'prodution', which has no finished run" in app("compare")


def test_data_options_come_with_the_data_or_from_a_plan(app):
    plan = write_plan(data=small_shop(), fields=["title"], systems=["bm25", "random"])
    app("score", "--plan", plan)
    assert "--queries says how to read --data" in app.fails("compare", "--queries=3")
    assert set(compared(app, "--data=judged.csv")[0]["system"]) == {"random"}
    assert set(compared(app, "--plan", plan)[0]["system"]) == {"random"}
