import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from esci_mlops._plumbing.environment import silence_libraries

silence_libraries()
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The other workers have the other cores.

ROOT = Path(__file__).parent.parent
pytest_plugins = [
    f"tests.support.{name}"
    for name in (
        "browser",
        "language_models",
        "models",
        "opensearch",
        "servers",
        "service",
        "training",
    )
]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    """The other tests expect a CPU's precision and costs, on a machine with a GPU too."""
    if config.option.markexpr != "gpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("Run `pytest -m gpu` on a machine with a GPU.")


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """Closing a model collects garbage, which would sweep every imported library each time."""
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder, store and answers, and none of the user's keys."""
    for name in list(os.environ):
        if name.startswith(("MLFLOW_EXPERIMENT", "MLFLOW_RUN_ID")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ESCI_MLOPS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("ESCI_MLOPS_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"No real judged data in {folder}; ESCI_MLOPS_TEST_DATA names another folder.")
    return folder


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Copying a store is far quicker than creating one."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    folder = tmp_path_factory.mktemp("store")
    SqlAlchemyStore(f"sqlite:///{folder}/mlflow.db", str(folder / "mlruns")).engine.dispose()
    return folder / "mlflow.db"


@pytest.fixture
def app(isolated, empty_database, tmp_path):
    from tests.support.app import App

    shutil.copy(empty_database, tmp_path / "mlflow.db")
    return App()
