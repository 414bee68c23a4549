"""Stores that a team shares: a tracking server on PostgreSQL, and one SQLite file."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pandas as pd
import psutil
import pytest

from esci_mlops.training import load_recipe
from esci_mlops.training.trials import SharedTrials
from esci_mlops.workflows._tuning import Tuner
from tests.support.app import App, command_line, free_port, missing, required_module, write_plan
from tests.support.servers import serving
from tests.support.service import decide
from tests.support.tables import small_shop
from tests.support.training import aliases, shop, write_recipe


@pytest.fixture(scope="module")
def postgres():
    required_module("psycopg2", "python3 run.py install postgres")
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")), shutil.which("pg_ctl")]
    if not (control := next(filter(None, found), None)):
        missing("PostgreSQL is not installed.")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # It refuses to be root.
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments):
            command = [control, "--silent", f"--pgdata={folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        pg_ctl("initdb", "--options=--username=team --encoding=UTF8 --no-sync")
        pg_ctl("start", f"--log={folder}/log", f"--options=-h 127.0.0.1 -p {port} -k '' -F")
        yield f"postgresql+psycopg2://team@127.0.0.1:{port}/"
        pg_ctl("stop", "--mode=immediate")


@contextmanager
def tracking_server(postgres, folder, port):
    """Its artifacts lie in a folder of its own, and reach clients only through it."""
    options = [
        f"--backend-store-uri={postgres}postgres",
        f"--artifacts-destination={folder}",
        "--workers=1",
    ]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with serving(command, Path("server.log"), port, env=environment):
        yield next(p for p in psutil.Process().children() if "server" in p.cmdline())


def test_every_command_works_through_a_server_that_goes_away_midway(
    postgres, service, encoder, tmp_path, monkeypatch
):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr(sys, "path", list(sys.path))  # Loading a model puts its code first.
    plan = write_plan(data=small_shop(), systems={"jev": service.system(), "bm25": {}})

    with tracking_server(postgres, tmp_path / "served", port) as server:

        def answer_and_kill_the_server(request, handler):
            if handler.number == 10:
                for process in [*server.children(recursive=True), server]:
                    process.kill()
            return decide(request)

        service.reply = answer_and_kill_the_server
        cut = subprocess.run(command_line("score", "--plan", plan), capture_output=True, text=True)
    assert cut.returncode == 1
    assert "run the same command again" in cut.stderr
    assert "Traceback" not in cut.stderr

    with tracking_server(postgres, tmp_path / "served", port):
        app = App()
        app("score", "--plan", plan)
        assert len(service.requests) == app.run(system="jev").data.metrics["pairs"]
        assert Counter(run.info.status for run in app.runs()) == {"KILLED": 2, "FINISHED": 3}
        assert app.launch().info.artifact_uri.startswith("mlflow-artifacts:")
        app("compare", "--out=out")
        assert set(pd.read_csv("out/tests.csv")["system"]) == {"jev"}

        recipe = write_recipe(encoder, search={"learning_rate": [0.01, 0.02]})
        train = ["train", "--recipe", recipe, "--data", shop(), "--trials=1"]
        assert "of its own" in app.fails(*train, f"--study-store={postgres}postgres")
        app(*train)
        app("promote")
        assert aliases(app)["champion"] == 1
        monkeypatch.setattr(mlflow.tracking._tracking_service.utils, "_tracking_uri", None)
        model = mlflow.pyfunc.load_model("models:/reranker@champion")
        scores = model.predict(pd.DataFrame({"query": "a", "title": ["perfect", "unrelated"]}))
        assert scores["score"].is_monotonic_decreasing


def test_hosts_share_the_trials_of_one_study(app, postgres, encoder, tmp_path, monkeypatch):
    """The second host has a folder of its own, and starts while the first is in a trial."""
    search = {"learning_rate": {"low": 1e-3, "high": 0.02, "log": True}}
    recipe = write_recipe(encoder, search=search)
    train = ["train", "--recipe", recipe, "--data", shop(), "--trials=4"]
    monkeypatch.setenv("ESCI_MLOPS_STUDY_STORE", f"{postgres}template1")
    fit, second = Tuner._fit, []

    def let_the_second_host_run(*arguments):
        elsewhere = os.environ | {"ESCI_MLOPS_HOME": str(tmp_path / "second")}
        second.append(subprocess.check_output(command_line(*train), env=elsewhere, text=True))
        return fit(*arguments)

    monkeypatch.setattr(Tuner, "_fit", let_the_second_host_run)
    assert "Registered models:/reranker/1" in app(*train)
    assert ["Another process will register" in output for output in second] == [True]
    trials = [run for run in app.runs() if "trial" in run.data.tags]
    assert len({run.data.params["learning_rate"] for run in trials}) == len(trials) == 4
    assert sorted(Counter(run.data.tags["mlflow.parentRunId"] for run in trials).values()) == [1, 3]


def test_a_trial_whose_host_has_fallen_silent_is_run_again(encoder, tmp_path):
    recipe = load_recipe(write_recipe(encoder, search={"epochs": [1, 2]}, trials=1))
    theirs, ours = (SharedTrials(recipe, tmp_path, None, fresh=False) for _ in range(2))
    with closing(theirs.owed_trials()) as trials:
        lost = next(trials)
        epochs = lost.suggest_categorical("epochs", [1, 2])
        lost.set_user_attr("process", "1@another-host")
    assert list(ours.owed_trials()) == []
    with closing(sqlite3.connect(tmp_path / "study.db")) as database, database:
        database.execute("UPDATE trial_heartbeats SET heartbeat = datetime('now', '-400 seconds')")
    with closing(ours.owed_trials()) as trials:
        assert next(trials).params == {"epochs": epochs}
        # Lost a second time, it counts as tried.
        assert list(trials) == []


def test_four_launches_at_once_on_a_new_sqlite_store_all_finish():
    command = command_line("score", "--systems=bm25,random", "--locales=es", "--experiment=new")
    launches = [subprocess.Popen(command) for _ in range(4)]
    assert [launch.wait() for launch in launches] == [0] * 4
    assert Counter(run.info.status for run in App().runs()) == {"FINISHED": 12}
