"""Run by test_ray.py, inside its namespaces."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from esci_mlops.scoring.cluster import _scorer
from tests.support.app import write_plan
from tests.support.tables import small_shop

ADDRESS = "--ray-address=127.0.0.1:6379"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    """Two GPUs in name only: Ray places replicas by them, and each falls back to the CPU."""
    assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == ["lo"]
    resources = ["--num-cpus=2", "--num-gpus=2", "--object-store-memory=200000000"]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = ["--head", "--node-ip-address=127.0.0.1", "--include-dashboard=false"]
        command = [Path(sys.executable).with_name("ray"), "start", f"--temp-dir={folder}"]
        no_real_cards = os.environ | {"CUDA_VISIBLE_DEVICES": "98,99"}
        subprocess.run([*command, *options, *resources], check=True, cwd=folder, env=no_real_cards)
        yield


def replicas():
    return [p for p in psutil.process_iter(["name"]) if p.info["name"].startswith("ray::Replica")]


def test_predictions_equal_the_local_ones_though_a_worker_is_killed(app, monkeypatch):
    model = {"kind": "cross-encoder", "model": os.environ["TINY_CLASSIFIER"]}
    plan = write_plan(systems={"ours": model, "bm25": {}}, locales=["us"])
    app("score", "--plan", plan)
    local = app.predictions(system="ours")

    answer, usages, killed = _scorer._Replicated.answer, [], []

    def answer_and_kill_the_workers_once(scorer, pairs, design):
        answers = answer(scorer, pairs, design)
        usages.append(answers.usage)
        if not killed:
            killed.extend(replicas())
            for worker in killed:
                worker.kill()
        return answers

    monkeypatch.setattr(_scorer._Replicated, "answer", answer_and_kill_the_workers_once)
    app("score", "--plan", plan, "--fresh", ADDRESS)
    assert killed
    spread = app.predictions(system="ours")
    assert spread["score"].tolist() == pytest.approx(local["score"].tolist(), abs=1e-6)
    metrics = app.run(system="ours").data.metrics
    assert len(usages) > 1
    assert metrics["cpu_seconds"] == pytest.approx(sum(usage.cpu_seconds for usage in usages))

    app("score", "--plan", plan)
    assert app.run(system="ours").data.metrics["reused_pairs"] == len(local)


def test_one_budget_and_one_rate_limit_hold_for_the_whole_cluster(app, service):
    plan = write_plan(data=small_shop(), systems={"jev": service.system(requests_per_second=50)})
    assert "above the budget" in app.fails("score", "--plan", plan, "--budget-usd=1e-5", ADDRESS)
    app("score", "--plan", plan, ADDRESS)
    assert service.arrivals[-1] - service.arrivals[0] >= (len(service.arrivals) - 2) / 50
