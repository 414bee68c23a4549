"""The project as others get it: built, installed from git, or launched from a git URL."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from esci_mlops.store._ui import _is_listening
from tests.support.app import ROOT, free_port, mlflow_run, wait_until
from tests.support.tables import small_shop

UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.fixture
def repository(tmp_path):
    """The working tree, as a repository of its own."""
    folder = tmp_path / "served" / "project"
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "dist", "mlruns", "mlflow.db*")
    shutil.copytree(ROOT, folder, ignore=unwanted)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True)
    return folder


def test_the_wheel_is_one_package_with_the_editable_files_inside(tmp_path):
    subprocess.run([*UV, "build", "--wheel", "-o", tmp_path], cwd=ROOT, check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"esci_mlops"}
    for file in ("experiments/paper.yaml", "training/cpu.yaml", "registry/model.py"):
        assert f"esci_mlops/_bundled/{file}" in names


def test_an_install_from_git_scores_the_demo_and_reports(app, repository, tmp_path):
    install = ["pip", "install", "--no-deps", "--target=site", f"--python={sys.executable}"]
    subprocess.run([*UV, *install, f"git+{repository.as_uri()}"], check=True)
    shutil.rmtree(repository)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    where = [sys.executable, "-c", "import esci_mlops; print(esci_mlops.__file__)"]
    assert str(tmp_path) in subprocess.check_output(where, env=environment, text=True)
    for arguments in (["score", "--plan=demo", "--locales=es"], ["compare", "--out=out"]):
        subprocess.run(["site/bin/esci-mlops", *arguments], env=environment, check=True)
    assert "bm25" in Path("out/report.html").read_text("utf-8")


def test_a_launch_from_a_git_url_reads_the_callers_files(app, repository):
    port = free_port()
    options = ["--export-all", f"--base-path={repository.parent}", f"--port={port}"]
    with subprocess.Popen(["git", "daemon", "--listen=127.0.0.1", *options]) as daemon:
        try:
            wait_until(lambda: _is_listening(port))
            url = f"git://127.0.0.1:{port}/project"
            mlflow_run("score", f"-Pdata={small_shop()}", "-Psystems=bm25", project=url)
        finally:
            daemon.terminate()
    assert app.launch().data.tags["mlflow.source.name"] == url
    assert app.run(system="bm25").info.status == "FINISHED"
