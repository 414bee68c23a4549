from collections import Counter

import pytest

from esci_mlops.data import load_collection
from esci_mlops.store import Store
from esci_mlops.workflows._planning import Planner
from esci_mlops.workflows.plans import load_plan
from tests.support.app import write_plan


def jobs_of(name, classifier):
    plan = load_plan(name, {"data": "demo"})
    if "modernbert" in plan.lineup.systems:
        plan.lineup.systems["modernbert"].settings["model"] = classifier
    planner = Planner(plan.lineup, load_collection(plan.data), Store())
    assert planner.problems == []
    return [run.job for run in planner.runs]


def test_the_paper_plan_is_the_studys_matrix(tiny_classifier):
    jobs = jobs_of("paper", tiny_classifier)
    assert Counter(job.locale for job in jobs) == {"us": 27, "es": 12, "jp": 12 + 1}
    us = Counter(job.design.name for job in jobs if job.locale == "us")
    assert us == {"four-way": 10, "ordinal": 7, "yes-no": 8, "none": 2}


def test_the_stability_plan_is_table_7(tiny_classifier):
    conditions = Counter(job.condition for job in jobs_of("paper-stability", tiny_classifier))
    assert conditions == {"reversed": 6, "shuffled": 6, "resend-1": 2, "resend-2": 2}


def test_everything_that_is_missing_is_reported_at_once(app):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("With a GPU, the check would ask the hub for the models.")
    output = app.fails("score", "--plan=paper", "--data=demo", "--dry-run")
    for lack in ("TYPESAFE_API_KEY", "PERPLEXITY_API_KEY", "needs a GPU", "--trust-remote-code"):
        assert lack in output
    assert "train" in output
    assert "gemma-readout yes-no us" in output
    vllm = {"qwen-reranker": {"engine": "vllm", "device": "cuda:7"}}
    assert "CUDA_VISIBLE_DEVICES" in app.fails("score", "--plan", write_plan(systems=vllm))
    assert app.runs() == []
