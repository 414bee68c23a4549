"""Systems that users bring: a plain function, and a kind from another package."""

import math
import sys
from pathlib import Path

import pandas as pd
import pytest

import esci_mlops
from esci_mlops.core.errors import UserError
from esci_mlops.systems import NONE, Pair, make_scorer
from esci_mlops.systems.testing import check_contract
from tests.support.app import write_plan
from tests.support.tables import small_shop

PACKAGE = """
import numpy as np
from esci_mlops.systems import Answers, Hosting, Scorer, Tariff, Usage

events = []

class Shortest(Scorer):
    def __init__(self, settings):
        super().__init__(settings)
        self.hosting = Hosting("A vendor", tariff=Tariff(usd_per_1k_searches=100))

    def load(self):
        events.append("load")

    def answer(self, pairs, design):
        events.append("answer")
        return Answers(np.array([[-len(pair.product_text)] for pair in pairs]))

class Joint(Scorer):
    def answer(self, pairs, design):
        return Answers(np.arange(len(pairs))[:, None])

class Flat(Scorer):
    def answer(self, pairs, design):
        return Answers(np.zeros(len(pairs)))
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "their_kinds.py").write_text(PACKAGE)
    info = tmp_path / "their_kinds-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: their-kinds\nVersion: 1\n")
    lines = [
        f"{name.lower()} = their_kinds:{name}" for name in ("Shortest", "Joint", "Flat", "Gone")
    ]
    (info / "entry_points.txt").write_text("\n".join(["[esci_mlops.kinds]", *lines]))
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("their_kinds")
    del sys.modules["their_kinds"]


def test_a_kind_without_an_identity_is_loaded_budgeted_and_never_kept(app, installed):
    plan = write_plan(data=small_shop(), systems={"theirs": {"kind": "shortest"}})
    app.fails("score", "--plan", plan, "--budget-usd=0")
    assert installed.events == []
    for _ in range(2):
        app("score", "--plan", plan)
    assert installed.events == ["load", *["answer"] * 4] * 2
    assert app.launch().data.metrics["spent_usd"] == pytest.approx(0.4)
    assert app.run(system="theirs").data.metrics["latency_searches"] == 3


def test_the_contract_names_what_a_kind_gets_wrong(installed):
    check_contract({"kind": "shortest"})
    with pytest.raises(AssertionError, match="`scope`"):
        check_contract({"kind": "joint"})
    with pytest.raises(UserError, match="shape"):
        check_contract({"kind": "flat"})
    with pytest.raises(UserError, match="their_kinds:Gone"):
        make_scorer("ours", {"kind": "gone"})
    with pytest.raises(UserError, match="Did you mean 'shortest'"):
        make_scorer("ours", {"kind": "shortist"})


def scored(systems, titles=("x", "yy")):
    """Each system's metrics, for two queries that have these products."""
    rows = [(query, title, title, "IE"[len(title) - 1]) for query in "ab" for title in titles]
    data = pd.DataFrame(rows, columns=["query", "product_id", "title", "label"])
    return {r.key.system: r.metrics for r in esci_mlops.score(data=data, systems=systems).records}


class Lengths:
    """Like a model, it prints the same whatever its weights."""

    def __init__(self, weight=1):
        self.weight, self.calls = weight, []

    def __call__(self, query, texts):
        self.calls.append((query, texts))
        return [self.weight * len(text) for text in texts]

    def __repr__(self):
        return "Lengths()"


def test_functions_and_classes_are_timed_costed_and_told_apart(app, installed):
    longest = Lengths()
    top = {"kind": "cascade", "first": "longest", "second": "class", "top_k": 1}
    systems = {"longest": longest, "shortest": Lengths(-1), "class": installed.Shortest, "top": top}
    runs = scored(systems)
    assert [runs[name]["mrr"] for name in systems] == [1, 0.5, 0.5, 1]
    assert sorted(longest.calls) == [("a", ["x", "yy"])] * 2 + [("b", ["x", "yy"])] * 2
    assert all(min(one["latency_p95_ms"], one["usd_per_1k_queries"]) > 0 for one in runs.values())
    assert not Path("home/answers.db").exists()
    with pytest.raises(UserError, match="must be a `Scorer`"):
        scored({"mine": Lengths})


def test_a_function_is_kept_for_the_same_name_version_and_list(app):
    function = Lengths()
    for name, titles, version, asked in [
        ("mine", ["x", "yy"], 1, 2),
        ("mine", ["x", "yy"], 1, 0),
        ("mine", ["x", "yy"], 2, 2),
        ("mine", ["x", "yy", "z"], 1, 2),
        ("other", ["x", "yy"], 1, 2),
    ]:
        function.calls.clear()
        settings = {"function": function, "version": version, "usd_per_1k_searches": 3}
        cost = scored({name: settings}, titles)[name]["usd_per_1k_queries"]
        assert (len(function.calls), cost) == (asked, pytest.approx(3))


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda query, texts: [1], "1 scores for 2 texts"),
        (lambda query, texts: [1, math.nan], "nan"),
        (lambda query, texts: None, "list of numbers"),
        (lambda query, texts: {0: 0.5, 1: 0.2}, "dict"),
        (lambda query, texts: [[1, 2], [3, 4]], "list of numbers"),
        (lambda query, texts: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_function_that_misbehaves_is_told_how_and_for_which_query(function, fault):
    scorer = make_scorer("mine", {"kind": "function", "function": function})
    with pytest.raises(UserError, match=f"{fault}.*'desk'"):
        scorer.score([Pair("desk", "a"), Pair("desk", "b")], NONE)
