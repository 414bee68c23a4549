"""A system as it was evaluated. Its settings come from the plan; its product text, depth and
question also depend on the data and the options of a launch, so they come from its latest run."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Required

import numpy as np

from esci_mlops._plumbing.secrets import redacted_values
from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError, unknown, validated
from esci_mlops.core.events import tell
from esci_mlops.core.runs import MAIN, RunRecord, deciding_settings
from esci_mlops.core.text import STUDY_FIELDS, TextTemplate
from esci_mlops.data import text_fields
from esci_mlops.retrieval import EngineSettings
from esci_mlops.scoring import CascadeSettings
from esci_mlops.serving import Reranker
from esci_mlops.store import Version, stored_collection, stored_predictions, stored_records
from esci_mlops.workflows._command import plan_and_store
from esci_mlops.workflows.options import Names, RerankFunction, StoreOptions
from esci_mlops.workflows.scorers import Resolved, registered_version, resolve

# These follow from the machine or the hub, so no plan would restore them.
_CIRCUMSTANCES = {"precision", "on", "engine", "model_revision"}


class SystemOptions(StoreOptions, total=False):
    """`system` is a name, or in Python one name with its settings or its function."""

    system: Required[str | Mapping[str, Mapping[str, Any] | RerankFunction]]
    plan: str | Path | None
    design: str
    fields: Names
    depth: int


class Evaluated:
    def __init__(self, options: Mapping[str, Any]) -> None:
        renamed = {"system": "systems", "design": "designs"}
        plan, store = plan_and_store({renamed.get(k, k): v for k, v in options.items()})
        lineup = plan.lineup
        if len(lineup.systems) != 1:
            raise UserError(f"Give `system=` exactly one name, not {list(lineup.systems)}.")
        ((self._name, self._system),) = lineup.systems.items()
        self._plan, self._store = plan, store
        self._stages = {n: lineup.stages[n] for n in self._system.stages} or lineup.systems

    def version(self) -> str:
        """What it stands for now. This loads nothing, so it can be asked often."""
        versions = (registered_version(*stage, self._store) for stage in self._stages.items())
        uris = [v.uri if v else name for name, v in zip(self._stages, versions, strict=True)]
        return "+".join(uris)

    def reranker(self) -> Reranker:
        if not self._system.stages:
            return self._stage(self._name, "")
        cascade = validated(CascadeSettings, self._system.settings, self._name)
        first, second = self._stage(cascade.first, "first."), self._stage(cascade.second, "second.")
        if first.template.fields != second.template.fields:
            raise UserError(
                f"The stages of {self._name} read different fields, and a search engine sends one "
                "text. Give both the same `fields`."
            )
        version = f"{first.version}+{second.version}"
        return replace(second, name=self._name, version=version, first=first, top_k=cascade.top_k)

    def _stage(self, name: str, prefix: str) -> Reranker:
        resolved = resolve(name, self._stages[name], self._store)
        runs = self._runs(resolved, prefix)
        template, depth = self._planned_template(), self._plan.first_stage.depth
        design = self._design(name, resolved, runs if prefix != "first." else [])
        if not runs and "depth" not in self._plan.first_stage.model_fields_set:
            depth = self._depth_in_training(resolved.version) or depth
        for run in runs[:1]:
            collection = stored_collection(self._store, run.launch_id)
            theirs = collection.candidates.template
            # Runs of format 1 do not say which fields made their text.
            if f"{prefix}fields" in run.params and list((template or theirs).fields) == list(
                theirs.fields
            ):
                template = theirs
            if "depth" not in self._plan.first_stage.model_fields_set:
                depth = int(run.params.get("depth", depth))
            chosen = design.type == "classes" and not prefix and self._had_other_gains(run, design)
            design = design.with_gains(collection.judgements.gains, chosen)
        template = resolved.template or template or TextTemplate.of(STUDY_FIELDS)
        version = resolved.version.uri if resolved.version else name
        depth = self._system.depth or depth
        source = (
            f"run {runs[0].id} on {runs[0].tags['data']}" if runs else "none in this experiment"
        )
        tell(
            f"{version} reads {', '.join(template.fields)}, and re-orders {depth} results. "
            f"Its latest evaluation: {source}."
        )
        return Reranker(
            name, version, resolved.scorer, design, template, depth, self._sources(template)
        )

    def _depth_in_training(self, version: Version | None) -> int:
        """0 if it had no first stage, or if its launch is not in this store."""
        if not (version and version.run_id and self._store.status(version.run_id) == "FINISHED"):
            return 0
        return stored_collection(self._store, version.run_id).candidates.depth

    def _sources(self, template: TextTemplate) -> dict[str, str]:
        """The shop's own names: those in its engine, or else in the files that it exported."""
        data, engine = self._plan.data, self._plan.first_stage.first_stage
        names = {name: lead.removesuffix(": ") for name, lead in template.fields.items() if lead}
        names |= data.columns | data.catalog_columns
        names |= engine.fields if isinstance(engine, EngineSettings) else {}
        return {name: names[name] for name in template.fields if name in names}

    def _planned_template(self) -> TextTemplate | None:
        return TextTemplate.of(text_fields(self._plan.data)) if self._plan.data.fields else None

    def _runs(self, resolved: Resolved, prefix: str) -> list[RunRecord]:
        """The runs of the latest launch that scored this system with these settings."""
        version = resolved.version
        runs = [
            run
            for run in stored_records(self._store)
            if (run.status, run.key.condition, run.is_given) == ("FINISHED", MAIN, False)
            and (
                run.key.system == self._name or (version and run.params.get("model") == version.uri)
            )
        ]
        # A newer version under an alias is served as the one before it was evaluated.
        alike = [run for run in runs if version or not _changes(run, resolved.params, prefix)]
        if runs and not alike:
            changes = _changes(runs[0], resolved.params, prefix)
            if "plan" not in self._plan.given:
                raise UserError(
                    f"{self._name} was evaluated with other settings ({', '.join(changes)}). Give "
                    "the `plan=` that it was scored with, or score it as it is now."
                )
            tell(f"{self._name} has changed since it was evaluated: {', '.join(changes)}.")
        runs = alike or runs
        return [run for run in runs if run.launch_id == runs[0].launch_id]

    def _design(self, name: str, resolved: Resolved, runs: list[RunRecord]) -> Design:
        offered = {design.name: design for design in resolved.scorer.designs}
        lineup = self._plan.lineup
        if len(offered) == 1:
            return resolved.scorer.designs[0]
        planned = lineup.designs if "designs" in self._plan.given else ()
        scored = dict.fromkeys(run.key.design for run in runs)
        wanted = list(planned or scored or self._stages[name].designs or lineup.designs)
        if len(wanted) > 1:
            raise UserError(f"{name} has the designs {', '.join(wanted)}. Choose with `design=`.")
        if wanted[0] not in offered:
            raise UserError(f"{name}: {unknown('design', wanted[0], offered)}")
        return offered[wanted[0]]

    def _had_other_gains(self, run: RunRecord, design: Design) -> bool:
        """Whether the launch ranked trained classes by gains of the user's choosing."""
        rows = stored_predictions(self._store, run)
        rows = rows.reindex(columns=["score", *(f"p_{key}" for key in design.keys)]).dropna()
        return not np.allclose(design.expected_value(rows.to_numpy()[:, 1:]), rows["score"])


def _changes(run: RunRecord, params: dict[str, Any], prefix: str) -> list[str]:
    now = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in redacted_values(params).items()
    }
    then = {name: run.params.get(prefix + name, value) for name, value in now.items()}
    ignored = _CIRCUMSTANCES - ({"precision"} if then.get("precision") == "int8" else set())
    changed = (n for n in deciding_settings(now) if n not in ignored and then[n] != now[n])
    return [f"{name} was {then[name]}" for name in changed]
