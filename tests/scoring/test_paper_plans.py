from collections import Counter
from pkgutil import resolve_name

import pytest

from esci_mlops._plumbing.presets import read_presets
from esci_mlops.cli import commands
from esci_mlops.data import load_collection
from esci_mlops.store import Store
from esci_mlops.systems import KINDS
from esci_mlops.workflows._planning import Planner
from esci_mlops.workflows.plans import load_plan
from tests.support.app import ROOT, write_plan
from tests.support.guides import commands_of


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


def test_the_further_plan_has_every_design_everywhere_and_six_rerankers(tiny_classifier):
    jobs = jobs_of("paper-further", tiny_classifier)
    assert Counter(job.locale for job in jobs) == {"us": 33, "es": 32, "jp": 32}


def test_every_bundled_plan_and_preset_has_valid_settings_and_whole_commit_hashes():
    plans = [load_plan(file) for file in (ROOT / "experiments").glob("*.yaml")]
    plans.append(load_plan(None, {"systems": list(read_presets())}))
    for name, system in (one for plan in plans for one in plan.lineup.systems.items()):
        if (kind := system.settings["kind"]) != "cascade":
            scorer_type = resolve_name(f"esci_mlops.systems.{KINDS[kind]}")
            scorer_type.settings_type.model_validate(system.settings)
        assert len(system.settings.get("revision", "0" * 40)) == 40, name


def test_the_guides_commands_for_a_rerun_are_understood():
    for name, *options in commands_of("study.md", "Running it yourself"):
        given = commands.get_command(None, name).make_context(name, options).params
        assert not given.get("plan") or load_plan(given["plan"]).lineup.systems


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
