"""What release 0.1.0 stored, unpacked in another folder and used through the command line."""

import json
import subprocess
import sys
import tarfile
import threading
from pathlib import Path
from tempfile import gettempdir

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from sklearn.metrics import ndcg_score

from tests.compatibility.make_store import PORT, reply
from tests.support.app import App
from tests.support.service import Handler, Service, ThreadingHTTPServer
from tests.support.training import aliases

CHAMPION = "models:/shop@champion"
SYSTEMS = {"random", "bm25", "tiny", "top-3", "verified", "unverified", "hosted"}


@pytest.fixture
def app(isolated):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(filter="data")
    return App()


@pytest.fixture
def endpoints():
    with FileLock(Path(gettempdir(), f"esci-mlops-port-{PORT}.lock")), Service() as service:
        service.server_close()
        ThreadingHTTPServer.__init__(service, ("127.0.0.1", PORT), Handler)
        service.reply = reply
        threading.Thread(target=service.serve_forever, args=[0.02], daemon=True).start()
        yield service
        service.shutdown()


def differences(folder):
    tests = pd.read_csv(f"{folder}/tests.csv").query("subset == 'all' and reference == 'bm25'")
    return tests.set_index(["locale", "system"])["diff"].sort_index()


def scores(app, run):
    """In the order of judged.csv, whose product ids sort as its rows do."""
    table = pd.read_parquet(app.artifact(run, "predictions.parquet"))
    return table.sort_values(["query_id", "product_id"])["score"].tolist()


def stored_run(app, system):
    return app.run(system=system, locale="us", command="score", **{"esci_mlops.format": "1"})


def test_its_runs_compare_as_they_did_and_under_more_labels(app):
    before = differences("results")
    assert {system for _, system in before.index} == SYSTEMS - {"bm25"} | {"production", CHAMPION}
    app("compare", "--out=results", "--ties=id")
    now = differences("results")
    # Production also returned unjudged products, so it is now compared on the shared pairs alone.
    pd.testing.assert_series_equal(*(one.drop("production", level=1) for one in (now, before)))

    # Each query's first product, and all that only production returned, now count as irrelevant.
    judged = pd.read_csv("judged.csv")
    unjudged = pd.read_csv("live.csv").query("product_id.str.endswith('new')")
    more = pd.concat([judged.groupby("query").head(1), unjudged]).assign(label="I")
    more[["locale", "query", "product_id", "label"]].to_csv("more.csv", index=False)
    app("compare", "--out=results", "--labels=more.csv")
    relabelled = differences("results")
    assert relabelled.index.equals(before.index)

    judged.loc[judged.groupby("query").head(1).index, "label"] = "I"
    us = judged.query("locale == 'us'")
    gains = us["label"].map({"E": 1, "S": 0.1, "C": 0.01, "I": 0}).to_numpy().reshape(12, 8)
    tiny, bm25 = (
        ndcg_score(gains, np.reshape(scores(app, stored_run(app, system)), (12, 8)), k=10)
        for system in ("tiny", "bm25")
    )
    assert relabelled["us", "tiny"] == pytest.approx(tiny - bm25)


def test_its_answers_are_reused_and_its_freeze_holds(app, endpoints):
    freeze = app.launch("freeze").info.run_id
    app("score", "--plan=plan.yaml")

    asked = [request["model"] for request in endpoints.requests]
    assert "judge-1.2.3" not in asked
    # An unverified version is probed, which takes a few of its 192 pairs or 24 searches.
    assert asked.count("judge-latest") <= 24
    assert asked.count("ranker") <= 8
    runs = app.runs(**{"mlflow.parentRunId": app.launch().info.run_id})
    assert len(runs) == 2 * len(SYSTEMS)
    for run in runs:
        tags = run.data.tags
        assert (tags["freeze"], tags["freeze_status"]) == (freeze, "changed: code")
        # A cascade now settles ties in its first stage by lot.
        if tags["locale"] == "us" and tags["system"] != "top-3":
            assert scores(app, run) == pytest.approx(scores(app, stored_run(app, tags["system"])))
    assert app.run(system="tiny").data.metrics["reused_pairs"] == 96


def test_its_search_resumes_with_the_trial_that_was_killed(app):
    def rates():
        return [
            run.data.params["learning_rate"] for run in app.runs()[::-1] if "trial" in run.data.tags
        ]

    assert len(rates()) == 2
    app("train", "--recipe=recipe.yaml", "--data=train.csv", "--trials=3", "--name=searched")
    first, killed, repeated, last = rates()
    assert killed == repeated
    assert len({first, killed, last}) == 3
    assert aliases(app, "searched") == {"challenger": 1}


def test_its_models_score_are_a_base_and_are_promoted_and_rolled_back(app):
    for system in (CHAMPION, "models:/shop/1"):
        app("score", "--data=judged.csv", "--systems", system, "--fresh")
        now, stored = app.run(system=system, locale="us"), stored_run(app, system)
        assert now.info.run_id != stored.info.run_id
        assert scores(app, now) == pytest.approx(scores(app, stored), abs=1e-5)

    recipe = ["--recipe=recipe.yaml", "--data=train.csv", "--trials=0", "--epochs=1"]
    app("train", *recipe, "--base", CHAMPION, "--learning-rate=1e-9")
    assert app.launch("train").data.metrics["test_ndcg_at_10"] > 0.95
    app("promote", "--name=shop", "--override=It is the same.")
    assert aliases(app, "shop") == {"champion": 3}
    for earlier in (2, 1):
        app("rollback", "--name=shop")
        assert aliases(app, "shop") == {"champion": earlier}
    app("promote", "--name=shop", "--version=2", "--data=judged.csv", "--override=Once more.")
    assert aliases(app, "shop") == {"champion": 2}


# A version bundles the package as it was. The second load finds today's package imported instead.
LOAD = """
import json, sys, mlflow, pandas
rows = pandas.read_csv("judged.csv").query("locale == 'us'")
def scores(uri):
    return mlflow.pyfunc.load_model(uri).predict(rows)["score"].tolist()
path = list(sys.path)
found = {"bundled": scores("models:/shop@champion"), "file": sys.modules["esci_mlops"].__file__}
sys.path[:] = path
for name in [name for name in sys.modules if name.partition(".")[0] == "esci_mlops"]:
    del sys.modules[name]
import esci_mlops.data, esci_mlops.systems
found["beside"] = scores("models:/shop/1")
import esci_mlops.workflows.score
print(json.dumps(found))
"""


def test_its_models_serve_with_their_own_code_and_beside_todays(app):
    app("score", "--data=judged.csv", "--systems=random")  # Any command sees that it has moved.
    found = json.loads(subprocess.check_output([sys.executable, "-c", LOAD]))
    assert Path(found["file"]).is_relative_to(Path("mlruns").absolute())
    for how, system in {"bundled": CHAMPION, "beside": "models:/shop/1"}.items():
        assert found[how] == pytest.approx(scores(app, stored_run(app, system)), abs=1e-5)
