"""A trained model on the test queries, through the scorer that `score` and serving use."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from esci_mlops.comparison import Gauge, MeasuredRun, evidence
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import raise_together
from esci_mlops.core.measures import Yardstick
from esci_mlops.metrics import label_metrics, ranking_metrics
from esci_mlops.scoring import Answerer, Budget
from esci_mlops.store import Store
from esci_mlops.training import Recipe
from esci_mlops.workflows._first_stage import first_stage_runs
from esci_mlops.workflows._planning import Planner
from esci_mlops.workflows.lineup import Lineup
from esci_mlops.workflows.promote import base_entry

_TRAINED = "trained"


def held_out_results(
    checkpoint: Path,
    base: dict[str, Any],
    test: Collection,
    recipe: Recipe,
    yardstick: Yardstick,
    store: Store,
) -> tuple[dict[str, float], pd.DataFrame]:
    """Its measures, and its tests against BM25, its base and any first stage."""
    shared = {"kind": "cross-encoder", "device": recipe.device, "max_length": recipe.max_length}
    entries = {_TRAINED: shared | {"model": str(checkpoint)}}
    if base["can_rank"]:
        entries["base"] = shared | base_entry(base, recipe.max_length)
    planner = Planner(Lineup.of(entries | {"bm25": {}}), test, store)
    raise_together(planner.problems, "The model cannot be tested:")
    answerer = Answerer(Budget(0))
    try:
        ranked = [run.as_run(answerer.predict(run.job)[0]) for run in planner.runs]
    finally:
        answerer.close()
    gauges = Gauge.of_each_locale(test, yardstick)
    runs = [MeasuredRun(run, gauges[run.key.locale]) for run in [*ranked, *first_stage_runs(test)]]
    tests, own = evidence(runs, _TRAINED), [run for run in runs if run.run.key.system == _TRAINED]
    deciding = yardstick.deciding.column
    measures = ranking_metrics(pd.concat(run.per_query() for run in own), own[0].gauge.measures)
    if labelled := [run.labelled for run in own if run.labelled is not None]:
        measures |= label_metrics(pd.concat(labelled))
    for run in own if len(own) > 1 else ():
        measures[f"{deciding}_in_{_as_name(run.run.key.locale)}"] = run.score
    for row in tests.drop_duplicates("reference").to_dict("records"):
        measures[f"{deciding}_of_{_as_name(row['reference'])}"] = row[f"reference_{deciding}"]
    return {
        f"test_{name}": float(value) for name, value in measures.items() if pd.notna(value)
    }, tests


def _as_name(text: str) -> str:
    return re.sub(r"\W", "_", text)
