"""The options that earlier launches had, from which the commands of next steps are made."""

import json
from collections.abc import Mapping
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from esci_mlops._plumbing.presets import read_presets
from esci_mlops.comparison import TestSettings
from esci_mlops.core.commands import command_text, values_of_option
from esci_mlops.core.records import split_names
from esci_mlops.store import Store
from esci_mlops.workflows._selection import Selection
from esci_mlops.workflows.plans import Plan

GIVEN_TAG = "given"
_PERMISSIONS = ("leave_out_seen", "trust_remote_code")
_PAIRS_FOR_A_PROMOTION = 300
Given = dict[str, Any]


class Scorings:
    """The launches of `score` behind a selection's runs."""

    def __init__(self, store: Store, selection: Selection) -> None:
        self._store, self._source = store, selection.collection.source
        self._systems: dict[str, set[str]] = {}
        for record in (run.record for run in selection.runs):
            if record.tags.get("command") == "score":
                self._systems.setdefault(record.launch_id, set()).add(record.key.system)

    def again(self, compared: Plan) -> Given:
        """The options that would score them all again, and measure them as `compare` was told."""
        measuring = {
            name: value
            for name, value in compared.given.items()
            if name != "plan" and name not in TestSettings.model_fields
        }
        return self._together() | measuring | self._store.as_options

    @property
    def limited_to(self) -> dict[str, list[str]]:
        """The locales of each system that the latest was to run in only some."""
        systems = self._plans[0].get("systems", {}) if self._plans else {}
        return {name: one["locales"] for name, one in systems.items() if one.get("locales")}

    def _together(self) -> Given:
        if not self._plans:
            return {"data": self._source}
        latest, *earlier = map(_given, self._plans)
        named, presets = _named(self._plans[0]), read_presets() if earlier else {}
        added: Given = {}
        permissions: Given = {}
        for given, plan, compared in zip(
            earlier, self._plans[1:], list(self._systems.values())[1:], strict=True
        ):
            # What only another plan defines cannot be named here.
            same_plan = given.get("plan") in (None, latest.get("plan"))
            for name, entry in _named(plan).items():
                known = same_plan or entry or name in presets or name.startswith("models:/")
                is_compared = any(one == name or one.startswith(f"{name}/") for one in compared)
                if known and is_compared and name not in named | added:
                    added[name] = entry
                    permissions |= {key: given[key] for key in _PERMISSIONS if key in given}
        return latest | ({"systems": named | added} if added else {}) | permissions

    @cached_property
    def _plans(self) -> list[Given]:
        """Newest first."""
        plans = []
        for launch_id in self._systems:
            with self._store.download(launch_id, "plan.json") as path:
                plans.append(json.loads(path.read_bytes()))
        return plans


def _given(plan: Given) -> Given:
    """Format 1 kept only the plan that the options made."""
    files = {name: plan[name] for name in ("data", "catalog", "query_file")}
    return dict(plan.get("given", files | {"systems": ",".join(plan["systems"])}))


def _named(plan: Given) -> Given:
    """A launch's systems by name, with any settings that its options gave them."""
    systems = _given(plan).get("systems") or list(plan["systems"])
    return dict(systems) if isinstance(systems, Mapping) else {n: {} for n in split_names(systems)}


def promoting(store: Store, launch_id: str, labels: list[str]) -> str | None:
    """The command that takes more labels back to a launch of `train` or `promote`, if it is one."""
    tags = store.client.get_run(launch_id).data.tags
    if tags.get("command") not in ("train", "promote") or "system" in tags or "model" not in tags:
        return None
    _, name, _ = tags["model"].split("/")  # The launcher's own parameters may be empty or quoted.
    given = json.loads(tags.get(GIVEN_TAG, "{}"))
    earlier = values_of_option(given.get("labels", []))
    given |= {"labels": [*earlier, *(one for one in labels if one not in earlier)]}
    return command_text("promote", name=name, **given | store.as_options)


def judging(store: Store, launch_id: str) -> tuple[str, str]:
    """The command that draws the labels that a promotion lacks, and the sheet that it writes."""
    names = (f"sheet-{number}.csv" if number > 1 else "sheet.csv" for number in count(1))
    sheet = next(name for name in names if not Path(name).exists())
    options = {"runs": launch_id, **store.as_options, "pairs": _PAIRS_FOR_A_PROMOTION, "out": sheet}
    return command_text("judge", **options), sheet
