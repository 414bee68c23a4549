"""A store is where it is given, and stands on its own wherever its folder goes."""

import shutil
from pathlib import Path

import mlflow
import pytest

from esci_mlops.store import Registry, Store
from tests.support.app import App
from tests.support.tables import small_shop


@pytest.fixture
def enter(isolated, monkeypatch):
    def enter(folder, database="mlflow.db"):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path(database).absolute()}")
        return App()

    return enter


def files(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize("database", ["mlflow.db", "stores/runs.db"])
def test_a_copy_leaves_the_original_alone_and_a_renamed_folder_compares(enter, tmp_path, database):
    first, copy, renamed = (tmp_path / name for name in ("first", "a copy", "año #2"))
    (first / "stores").mkdir(parents=True)
    app = enter(first, database)
    app("score", "--data", small_shop(), "--systems=random,bm25", "--experiment=shop")
    before = files(first)

    shutil.copytree(first, copy)
    app = enter(copy, database)
    for experiment in ("shop", "Default"):
        app("score", "--data", small_shop(), "--systems=bm25", "--experiment", experiment)
    assert files(first) == before

    shutil.rmtree(first)
    enter(copy.rename(renamed), database)("compare", "--experiment=shop")
    assert not first.exists()
    assert not copy.exists()


def test_a_database_copied_alone_reads_the_old_files_and_writes_its_own(enter, tmp_path):
    first, copy = tmp_path / "first", tmp_path / "copy"
    first.mkdir()
    copy.mkdir()
    enter(first)("score", "--data", small_shop(), "--systems=random,bm25")
    before = files(first)
    shutil.copy("mlflow.db", copy)
    enter(copy)("compare")
    assert files(first) == before


def test_artifacts_that_are_kept_apart_on_purpose_stay_there(app, tmp_path):
    (tmp_path / "disk").mkdir()
    app.client.create_experiment("apart", str(tmp_path / "disk/mlruns/1"))
    for _ in range(2):
        app("score", "--data", small_shop(), "--systems=bm25", "--experiment=apart")
    assert len(list(Path("disk").rglob("predictions.parquet"))) == 2


def test_a_given_store_owes_nothing_to_the_ambient_one_and_changes_none(app, train, monkeypatch):
    train()
    given = Store().uri
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.setenv(name, "sqlite:///ambient.db")
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)

    store = Store("other", given)
    assert Registry(store).resolve("models:/reranker@challenger").checkpoint.is_dir()
    with store.launch("score", {}) as launch:
        launch.log_json("plan.json", {})
    assert not Path("ambient.db").exists()
    assert mlflow.get_tracking_uri() == mlflow.get_registry_uri() == "sqlite:///ambient.db"
    assert mlflow.active_run() is mlflow.get_active_model_id() is None
