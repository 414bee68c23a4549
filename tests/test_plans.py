from pathlib import Path

import pytest

from esci_mlops._plumbing.environment import bundled
from esci_mlops.core.errors import UserError
from esci_mlops.workflows.lineup import covers
from esci_mlops.workflows.plans import load_plan
from tests.support.tables import write


@pytest.mark.parametrize(
    "path", sorted(bundled("experiments").glob("*.yaml")), ids=lambda p: p.stem
)
def test_every_bundled_plan_is_found_by_name(path):
    assert load_plan(path.stem).lineup == load_plan(path).lineup


def test_paths_are_relative_to_the_plan_and_options_to_the_caller(tmp_path):
    Path("plans").mkdir()
    plan = write(
        "data: j.csv\nsystems:\n  ours: {kind: cross-encoder, model: ./v3}", "plans/p.yaml"
    )
    assert load_plan(plan).data.data == (str(tmp_path / "plans/j.csv"),)
    assert load_plan(plan).lineup.systems["ours"].settings["model"] == str(tmp_path / "plans/v3")
    assert load_plan(plan, {"data": "other.csv"}).data.data == ("other.csv",)


def test_a_plan_overrides_and_renames_presets():
    text = "systems:\n  bm25: {k1: 1.2}\n  flat: {preset: bm25-words, b: 0}\n  random:"
    systems = load_plan(write(text, "p.yaml"), {"systems": "flat, bm25,minilm"}).lineup.systems
    assert list(systems) == ["flat", "bm25", "minilm"]
    assert systems["bm25"].settings["k1"] == 1.2
    assert systems["flat"].settings.items() >= {"tokens": "words", "b": 0}.items()


def test_the_default_plan_keeps_minilm_to_english_unless_it_is_named():
    locales = load_plan("demo").lineup.systems["minilm"].locales
    assert [covers(locales, one) for one in ("us", "en-gb", "es", "jp")] == [
        True,
        True,
        False,
        False,
    ]
    assert load_plan(None, {"systems": "minilm"}).lineup.systems["minilm"].locales == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sistems: {}\nsystems: [bm25]", "Did you mean 'systems'"),
        ("systems: [bm52, mini]", r"(?s)Did you mean 'bm25'.*'mini'"),
        ("systems: [bm25]\ndesigns: [fourway]", "Did you mean 'four-way'"),
        ("systems: {bm25: {}, bm25: {k1: 2}}", "duplicate key"),
        ("systems: {bm25: 3}", "write each system as"),
        ("systems: [", "not valid YAML"),
        ("systems: {bm25: {k1: []}}", "between 1 and 100"),
        ("- bm25", "name: value"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(UserError, match=message):
        load_plan(write(text, "p.yaml"))


@pytest.mark.parametrize(("host", "kept"), [("127.0.0.1:8000", True), ("other.invalid", False)])
def test_a_vendors_price_and_versions_are_not_assumed_of_another(host, kept):
    text = f"systems:\n  jev: {{url: 'https://{host}/v1/systemone', api_key_env: MY_KEY}}"
    settings = load_plan(write(text, "p.yaml")).lineup.systems["jev"].settings
    assert ("usd_per_million_tokens" in settings, "reports_version" in settings) == (kept, kept)
