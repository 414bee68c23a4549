"""run.py and `mlflow run`, which stand between the user and the command."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from scripts.mlflow_run import numbered
from tests.support.app import ROOT, mlflow_run, wait_until, write_plan
from tests.support.service import decide

PASSWORD = "hunter2"
STUDY_STORE = f"-Pstudy_store=postgresql://ann:{PASSWORD}@127.0.0.1:1/optuna"


@pytest.fixture
def run_py(tmp_path):
    """A copy of the project whose .venv is this environment, and is taken to be up to date."""
    project = tmp_path / "project"
    shutil.copytree(ROOT / "scripts", project / "scripts")
    for name in ("run.py", "MLproject", "conda.yaml"):
        shutil.copy(ROOT / name, project)
    (programs := project / ".venv/bin").mkdir(parents=True)
    (programs / "uv").touch()
    (programs / "python").write_text(f'#!/bin/sh\n[ "$2" = uv ] || exec "{sys.executable}" "$@"\n')
    (programs / "python").chmod(0o755)
    return [sys.executable, project / "run.py"]


@pytest.mark.parametrize(("bare", "stop"), [(False, signal.SIGTERM), (True, signal.SIGKILL)])
def test_stopping_the_launcher_stops_the_spending(app, service, run_py, monkeypatch, bare, stop):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    service.reply = lambda request, _: time.sleep(0.05) or decide(request)
    plan = write_plan(data="demo", locales=["us"], systems={"jev": service.system(concurrency=2)})
    launcher = [sys.executable, "-m", "mlflow", "run", ROOT, "--env-manager=local", "-e"]
    command = [*(launcher if bare else run_py), "score", f"-Pplan={plan}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        wait_until(lambda: len(service.requests) > 4 or process.poll() is not None)
        process.send_signal(stop)
        sent = len(service.requests)
        output = process.stdout.read()  # It ends when the last child has.
    assert 4 < sent <= len(service.requests) < sent + 40, output
    assert {run.info.status for run in app.runs()} == {"KILLED"}
    assert b"''" not in output
    assert "''" not in app.launch().data.params.values()


def test_run_py_refuses_a_secret_before_anything_is_logged(run_py):
    result = subprocess.run([*run_py, "train", STUDY_STORE], capture_output=True, text=True)
    assert result.returncode == 1
    assert "ESCI_MLOPS_STUDY_STORE" in result.stderr
    assert PASSWORD not in result.stdout + result.stderr
    assert not Path("mlflow.db").exists()


def test_a_secret_that_a_bare_launch_has_logged_is_refused_and_erased(app):
    assert "ESCI_MLOPS_STUDY_STORE" in mlflow_run("train", STUDY_STORE, status=1)
    (run,) = app.runs()
    assert run.data.params == {"study_store": "postgresql://ann:***@127.0.0.1:1/optuna"}
    assert PASSWORD.encode() not in Path("mlflow.db").read_bytes()


def test_a_repeated_parameter_is_numbered():
    given = ["-e", "score", "-P", "data=a=1", "-Pdata=b", "--param-list=data=c", "--run-name=data"]
    passed = ["-P", "data=a=1", "-Pdata.2=b", "--param-list=data.3=c"]
    assert numbered(given) == ["-e", "score", *passed, "--run-name=data"]
