"""A registered version outside this process, with only its own files to go on."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import httpx
import mlflow
import pandas as pd
import pytest

from tests.support.servers import serving
from tests.support.training import shop

VERSION = "models:/reranker@challenger"


def scored(app):
    """New pairs, and what `score` makes of them, in the same order."""
    pairs = pd.read_csv(shop("new.csv", range(50, 53)))
    app("score", "--data=new.csv", "--systems", VERSION)
    return pairs, app.predictions(system=VERSION).filter(regex="^(score|p_)")


def mlflow_server(*arguments):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return serving([sys.executable, "-m", "mlflow", *arguments], Path("log"), env=environment)


def test_served_scores_equal_scored_ones(app, train):
    pd.read_csv(shop()).assign(bullets=["w2", ""] * 160).to_csv("shop.csv", index=False)
    train(data="shop.csv")
    pairs, expected = scored(app)
    with mlflow_server("models", "serve", "-m", VERSION, "--env-manager=local") as address:

        def served(rows):
            body = {"dataframe_records": json.loads(rows.to_json(orient="records"))}
            reply = httpx.post(f"{address}/invocations", json=body, timeout=60)
            assert reply.is_success, reply.text
            return pd.DataFrame(reply.json()["predictions"], index=rows.index)

        unbranded = pairs[pairs["brand"].isna()]
        for rows in (pairs, unbranded, unbranded[["query", "title"]], pairs[:1]):
            pd.testing.assert_frame_equal(served(rows), expected.loc[rows.index], atol=1e-5)

        def sent(**row):
            body = {"dataframe_records": [{"query": "query", "title": "similar"} | row]}
            reply = httpx.post(f"{address}/invocations", json=body, timeout=60)
            return (
                reply.json()["predictions"][0]["score"] if reply.is_success else reply.status_code
            )

        as_in_a_file = sent(bullets="perfect\nw1")
        assert as_in_a_file != sent()
        assert sent(bullets=["perfect", "w1"]) == as_in_a_file
        assert sent(query=501) == sent(query="501")
        assert sent(title={"text": "perfect"}) == 400


def test_a_version_builds_its_text_from_the_fields_that_it_was_trained_on(app, train, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))  # Loading a model puts its code first.
    for name, queries in {"own.csv": range(40), "new.csv": range(50, 53)}.items():
        rows = pd.read_csv(shop(name, queries))
        rows = rows.assign(Material=rows["title"].str.split().str[2], description="w5 w6")
        rows.to_csv(name, index=False)
    train(fields := "--fields=title,Material,description", data="own.csv")
    app("score", "--data=new.csv", fields, "--systems", VERSION)
    model = mlflow.pyfunc.load_model(app.client.get_model_version_download_uri("reranker", "1"))
    assert model.metadata.get_input_schema().input_names()[1:] == fields[9:].split(",")
    expected = app.predictions(system=VERSION)["score"].tolist()
    assert model.predict(rows)["score"].tolist() == pytest.approx(expected, abs=1e-5)


# As on a host that has neither this package nor Triton.
ELSEWHERE = """
import builtins, json, os, sys
sys.modules["triton"] = None
sys.path[:] = [one for one in sys.path if not os.path.exists(f"{one}/esci_mlops/__init__.py")]
imported, plain_import = set(), builtins.__import__
def watched(name, scope=None, *rest, **options):
    if (scope or {}).get("__name__", "").startswith("esci_mlops"):
        imported.add(name.partition(".")[0])
    return plain_import(name, scope, *rest, **options)
builtins.__import__ = watched
import mlflow, pandas
model = mlflow.pyfunc.load_model("copy")
model.predict(model.input_example)
model.predict(pandas.read_csv("new.csv")).to_csv("answers.csv", index=False)
print(json.dumps([sys.modules["esci_mlops"].__file__, list(imported)]))
"""


def test_a_version_scores_with_no_checkout_store_base_hub_or_compiler(app, train, encoder):
    # Checkpoints saved on a GPU by Transformers 4 ask for compilation in this way.
    config = Path(shutil.copytree(encoder, "base"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"reference_compile": True}))
    train(base="./base")
    _, expected = scored(app)
    shutil.move(app.client.get_model_version_download_uri("reranker", "1"), "copy")
    shutil.rmtree("base")

    bare = {"PATH": "", "HOME": str(Path.cwd()), "HF_HUB_OFFLINE": "1"}
    bare |= {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_DIS")}
    output = subprocess.check_output([sys.executable, "-c", ELSEWHERE], env=bare, text=True)
    package, imported = json.loads(output)
    assert Path(package).absolute().is_relative_to(Path("copy").absolute())
    pd.testing.assert_frame_equal(pd.read_csv("answers.csv"), expected, atol=1e-5)

    assert Path("copy/artifacts/checkpoint/model.safetensors").exists()
    assert not [path for path in Path("copy").rglob("*") if path.suffix in (".pkl", ".bin", ".pt")]
    pinned = set(re.findall(r"^([\w-]+)==[\d.]+", Path("copy/requirements.txt").read_text(), re.M))
    providers = packages_distributions()
    for module in set(imported) - sys.stdlib_module_names - {"esci_mlops"}:
        assert pinned & {re.sub("[_.]", "-", name.lower()) for name in providers[module]}, module


def test_a_tracking_server_keeps_the_files_and_they_are_fetched_once(app, train, monkeypatch):
    store = f"--backend-store-uri={os.environ['MLFLOW_TRACKING_URI']}"
    with mlflow_server("server", store, "--workers=1") as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        train("--experiment=remote")
        app("promote", "--experiment=remote")
        shutil.rmtree("mlartifacts")
        new = shop("new.csv", range(50, 53))
        app("score", "--data", new, "--systems=models:/reranker/1", "--experiment=remote")
    assert app.run(command="score", locale="us").data.metrics["ndcg_at_10"] > 0.99


def test_a_version_from_a_later_release_asks_for_an_upgrade(app, train):
    train()
    folder = app.client.get_model_version_download_uri("reranker", "1")
    Path(folder, "artifacts/provenance.json").write_text('{"format": 3}')
    assert "Upgrade" in app.fails("score", "--systems", VERSION)
