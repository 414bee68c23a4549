import inspect
import os
import re
import shutil
from pathlib import Path
from typing import get_args, get_type_hints

import mlflow
import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import esci_mlops
from esci_mlops.cli import commands
from tests.support.app import ROOT
from tests.support.shops import seeing, truth
from tests.support.training import shop, write_recipe

# These only say what the command line does with the result.
OF_THE_TERMINAL = {"fail_if_worse"}


@pytest.mark.parametrize("name", commands.commands)
def test_every_option_is_a_typed_keyword_of_the_commands_function(name):
    function = inspect.unwrap(getattr(esci_mlops, "import_" if name == "import" else name))
    hints = get_type_hints(function)
    shared = get_type_hints(get_args(hints.pop("options"))[0]) if "options" in hints else {}
    options = {option.name for option in commands.commands[name].params}
    assert options - OF_THE_TERMINAL <= hints.keys() | shared.keys()


def test_the_notebook_in_the_docs_runs_and_prints_nothing(app):
    guide = (ROOT / "docs/python.md").read_text("utf-8").split("\n## Functions")[0]
    cells = map(nbformat.v4.new_code_cell, re.findall(r"```python\n(.*?)```", guide, re.DOTALL))
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=list(cells))).execute()
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    assert [output.output_type for output in outputs] == ["execute_result"] * 3, outputs
    leaderboard, report, system = (output.data for output in outputs)
    assert "<table" in leaderboard["text/html"]
    assert "<iframe" in report["text/html"]
    assert system["text/plain"] == "'mine'"
    assert set(pd.read_csv("results/tests.csv")["measure"]) == {"ndcg@5"}


def test_the_store_that_is_given_is_the_only_one_used(app, empty_database):
    Path("other").mkdir()
    store = f"sqlite:///{Path(shutil.copy(empty_database, 'other')).absolute()}"
    runs = esci_mlops.score(data=truth(4), systems={"a": seeing(0), "bm25": {}}, store=store)
    assert len(runs.predictions("a")) == 64
    assert set(esci_mlops.compare(runs).tests["system"]) == {"a"}
    assert app.runs() == []


def test_a_version_is_registered_in_the_store_that_is_given(app, empty_database, encoder):
    Path("other").mkdir()
    store = f"sqlite:///{Path(shutil.copy(empty_database, 'other')).absolute()}"
    ambient = os.environ["MLFLOW_TRACKING_URI"]
    training = esci_mlops.train(data=shop(), recipe=write_recipe(encoder), store=store)
    runs = esci_mlops.score(data=shop("new.csv", [99]), systems=training.model, store=store)
    assert runs.leaderboard["ndcg_at_10"].item() > 0.99
    assert os.environ["MLFLOW_TRACKING_URI"] == ambient == mlflow.get_tracking_uri()
    assert app.runs() == app.client.search_registered_models() == []
    with pytest.raises(esci_mlops.UserError, match="sqlite:///"):
        esci_mlops.compare(store=Path("mlflow.db"))


def test_one_failing_system_leaves_the_others_in_the_error(app):
    with pytest.raises(esci_mlops.IncompleteError) as raised:
        esci_mlops.score(data=truth(4), systems={"broken": lambda query, texts: [1], "bm25": {}})
    assert raised.value.done.leaderboard["system"].tolist() == ["bm25"]
    with pytest.raises(esci_mlops.UserError, match="measure"):
        esci_mlops.score(mesure="mrr")


def test_a_dataframe_reads_as_its_file_does(app):
    frame = truth(3).assign(product_id=range(10**17, 10**17 + 48), brand=[None, 7, "Acme"] * 16)
    frame.to_csv("judged.csv", index=False)
    with_lists = frame.assign(title=frame["title"].map(lambda title: [title])).set_index("query")
    runs = [
        esci_mlops.score(data=data, systems="bm25") for data in (with_lists, Path("judged.csv"))
    ]
    assert len({one.records[0].tags["data_sha256"] for one in runs}) == 1
