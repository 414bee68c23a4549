"""Scoring a challenger beside its rivals, and letting the policy decide."""

from pathlib import Path
from typing import Any

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.comparison import (
    MeasuredRun,
    Policy,
    Verdict,
    evidence,
    gauges_for,
    pairings,
    unproven,
)
from esci_mlops.core.errors import UserError, raise_together, validated
from esci_mlops.core.events import tell
from esci_mlops.core.measures import Yardstick
from esci_mlops.runtime.checkpoint import Checkpoint
from esci_mlops.scoring import Answerer, Budget
from esci_mlops.store import (
    OpenRun,
    Store,
    Version,
)
from esci_mlops.workflows._bases import base_entry
from esci_mlops.workflows._contest import contest
from esci_mlops.workflows._draws import with_sample
from esci_mlops.workflows._first_stage import first_stage_runs
from esci_mlops.workflows._planning import Planner
from esci_mlops.workflows._ranking import checked, rank, spending
from esci_mlops.workflows._run_log import RunLog
from esci_mlops.workflows.lineup import Lineup
from esci_mlops.workflows.plans import Plan
from esci_mlops.workflows.scorers import template_of


def rivals(version: Version, champion: Version | None, policy: Policy) -> Lineup:
    """The champion; or, for a first champion, BM25 and the untrained base on the version's text."""
    entries: dict[str, dict[str, Any]] = {one.uri: {} for one in (version, champion) if one}
    if champion:
        return Lineup.of(entries)
    base, template = version.provenance.base, template_of(version)
    text = {"fields": list(template.fields)} if template.required else {}
    if base["can_rank"] and policy.first_must_beat_base:
        folder = Path(base["model"])
        if folder.is_absolute() and not (
            folder.is_dir() and Checkpoint.resolve(str(folder)).revision == base["revision"]
        ):
            raise UserError(
                f"{version.uri} must beat its base, but {folder} has changed or is gone. Restore "
                "it, or give a `policy=` with `first_must_beat_base: false`."
            )
        entries["base"] = base_entry(base, version.provenance.recipe["max_length"]) | text
    return Lineup.of(entries | {"bm25": text})


class Hearing:
    """The challenger and its rivals, which are the plan's lineup, checked and ready to rank."""

    def __init__(self, store: Store, plan: Plan, challenger: Version, champion: Version | None):
        self._store, self._uri, self._prices = store, challenger.uri, plan.lineup.prices
        self._yardstick = _yardstick(plan, challenger)
        found = contest(store, plan, challenger, champion)
        self.collection, self._folded = with_sample(found.collection, store), found.cross_validated
        tell(self.collection.describe())
        systems = dict(plan.lineup.systems)
        if self._folded:
            del systems[challenger.uri]
        chosen = plan.data.gains is not None
        self._planner = Planner(Lineup(systems=systems), self.collection, store, chosen)
        self._answerer = Answerer(Budget(0))
        _, problems = checked(self._planner, self._answerer, self._prices)
        raise_together(problems, "The promotion cannot start:")

    def hold(self, launch: OpenRun, rules: Policy) -> tuple[Verdict, pd.DataFrame]:
        whole = self.collection.without_sampled_labels()
        log = RunLog(self._store, launch, self.collection, self._yardstick, measured_on=whole)
        for run in [*first_stage_runs(self.collection), *self._folded]:
            log.log(run)
        failures = rank(self._planner.runs, self._answerer, self._prices, log)
        launch.log(
            metrics=spending(self._answerer),
            tags={"evidence": "cross-validated" if self._folded else None},
        )
        raise_together(failures, "There is no verdict, as scoring failed:")
        gauges = gauges_for(self.collection, self._yardstick, [one.run for one in log.finished])
        runs = [MeasuredRun(one.run, gauges[one.run.key.locale]) for one in log.finished]
        if reason := unproven(runs, self._uri):
            return Verdict("undecided", [reason], needs_labels=True), pd.DataFrame()
        tests = evidence(runs, self._uri)
        with launch.artifacts() as folder:
            write_csv(tests, folder / "evidence.csv")
        return rules.judge(pairings(runs, self._uri)), tests


def _yardstick(plan: Plan, version: Version) -> Yardstick:
    """Unless told otherwise, a version is judged by the measure that it was trained for."""
    trained_for = {k: v for k, v in version.provenance.recipe.items() if k == "measure"}
    return validated(
        Yardstick, trained_for | plan.yardstick.model_dump(exclude_unset=True), "Options"
    )
