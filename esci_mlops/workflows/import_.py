"""`import`: rankings made elsewhere, as runs. Every file is checked before the first run is
made."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, Unpack

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError, validated
from esci_mlops.core.events import tell
from esci_mlops.core.measures import MRR, NDCG_AT_10
from esci_mlops.core.pairs import PAIR_KEY, rows_in
from esci_mlops.core.predictions import ID_COLUMNS
from esci_mlops.core.runs import ADDED_AFTERWARDS, IMPORTED, POOL, RETRIEVED, Run, RunKey, RunRecord
from esci_mlops.core.wording import counted
from esci_mlops.data import (
    DataSpec,
    RankingSpec,
    load_collection,
    located,
    read_ranking,
    study_files,
    with_results,
)
from esci_mlops.paper.released import released_files, released_runs
from esci_mlops.store import freeze_in_force
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._run_log import RunLog
from esci_mlops.workflows.lineup import Lineup
from esci_mlops.workflows.options import DataOptions, Table
from esci_mlops.workflows.plans import DEFAULT_PLAN
from esci_mlops.workflows.results import Runs


@command
def import_(
    predictions: Table,
    *,
    name: str | None = None,
    prediction_columns: Mapping[str, str] | None = None,
    order_by: Literal["score", "rank"] | None = None,
    design: str | None = None,
    judged_only: bool = False,
    usd_per_1k_queries: float | None = None,
    **options: Unpack[DataOptions],
) -> Runs:
    """Make runs from a ranking made elsewhere, or from the study's released folder."""
    own = {
        "predictions": predictions,
        "name": name,
        "prediction_columns": prediction_columns,
        "order_by": order_by,
        "design": design,
        "judged_only": judged_only,
        "usd_per_1k_queries": usd_per_1k_queries,
    }
    spec = validated(RankingSpec, {k: v for k, v in own.items() if v is not None}, "Options")
    source = located(spec.predictions)
    folder = source if isinstance(source, Path) and source.is_dir() else None
    if (
        folder
        and study_files(folder)
        and options.get("plan") is None
        and options.get("data") is None
    ):
        options["data"] = folder
    plan, store = plan_and_store(options, DEFAULT_PLAN)
    collection = load_collection(plan.data, text_needed=False)
    tell(collection.describe())
    notes: list[str] = []
    if isinstance(source, Path) and (files := released_files(source)):
        runs = _released(files, spec, collection, plan.lineup, notes)
    elif folder:
        raise UserError(
            f"{folder} is a folder without "
            "results/main/raw/<model>/esci_<locale>/<condition>.jsonl. "
            "Give the study's released folder, or one file of results."
        )
    else:
        collection, runs = _of_a_file(spec, collection, plan.data, notes)
    runs = [_with_gaps(run, collection, notes) for run in runs]
    tell("\n  ".join([f"Predictions {source.name}", *notes]))
    tags = {
        "references": list(plan.lineup.references) or None,
        "for_comparing": plan.for_comparing or None,
    }
    if freeze := freeze_in_force(store, collection.data_sha256.values()):
        tags |= {"freeze": freeze.id, "freeze_status": ADDED_AFTERWARDS}
    with store.launch("import", {"data": collection.source, "predictions": str(source)}) as launch:
        log = RunLog(store, launch, collection, plan.yardstick, tags)
        launch.log_json("imported.json", {"options": spec.model_dump(mode="json"), "notes": notes})
        for run in runs:
            log.log(run)
    measures = list(dict.fromkeys([*plan.yardstick.measure, NDCG_AT_10, MRR]))
    return Runs(store, launch.id, [run.record for run in log.finished], measures)


def _released(
    files: list[Path], spec: RankingSpec, collection: Collection, lineup: Lineup, notes: list[str]
) -> list[Run]:
    if given := sorted(spec.model_dump(exclude_defaults=True).keys() - {"predictions"}):
        raise UserError(
            f"`{given[0]}=` does not apply here: the released files settle that. Leave it out."
        )
    systems = {
        name: one.settings | one.model_dump(exclude={"settings"})
        for name, one in lineup.systems.items()
    }
    return released_runs(files, collection, systems, lineup.prices, notes)


def _of_a_file(
    spec: RankingSpec, collection: Collection, data: DataSpec, notes: list[str]
) -> tuple[Collection, list[Run]]:
    """Every result is kept, judged or not, so that new labels need no second import."""
    if data.candidates:  # Otherwise, judged products outside the sample would count as irrelevant.
        spec = spec.model_copy(update={"judged_only": True})
    file = read_ranking(spec, collection)
    notes += file.notes
    collection = with_results(collection, file.table, file.name, data)
    results, runs = collection.candidates, []
    values = ["score", *(f"p_{key}" for key in file.design.keys)]
    params = {
        "kind": IMPORTED,
        "predictions": str(located(spec.predictions)),
        "judged_only": spec.judged_only,
    }
    metrics = spec.model_dump(include={"usd_per_1k_queries"}, exclude_none=True)
    for locale, pool in collection.pool.by_locale.items():
        if locale not in results.by_locale:
            notes.append(f"No run for the locale {locale}: the file has no result in it.")
            continue
        pairs = results.by_locale[locale]
        own = file.table.iloc[rows_in(file.table, pairs, PAIR_KEY)].reset_index(drop=True)
        predictions = pairs[ID_COLUMNS].join(own[values + ["place"] * file.is_ordered])
        of_the_pool = pairs[pairs["query_id"].isin(pool["query_id"].unique())]
        is_the_pool = len(of_the_pool) == len(pool) and (rows_in(pool, of_the_pool) >= 0).all()
        tags = {"ranks": POOL if is_the_pool else RETRIEVED}
        record = RunRecord(RunKey(file.name, file.design.name, locale), params, tags, metrics)
        asked = results.queries.loc[results.queries["locale"] == locale, "query_id"]
        runs.append(Run(record, predictions, pd.Index(asked)))
    return collection, runs


def _with_gaps(run: Run, collection: Collection, notes: list[str]) -> Run:
    judged = collection.judgements.by_locale[run.key.locale]
    judged = judged[judged["query_id"].isin(run.queries)]
    results = run.predictions[run.predictions["query_id"].isin(judged["query_id"].unique())]
    queries = judged.drop_duplicates("query_id")
    missing = queries.loc[~queries["query_id"].isin(results["query_id"].unique()), "query"].tolist()
    found = int((rows_in(judged, results) >= 0).sum())
    if missing:
        some = ", ".join(map(repr, missing[:5])) + (", ..." if len(missing) > 5 else "")
        count = counted(len(missing), "judged query", "judged queries")
        notes.append(f"{run.key}: {count} missing from the ranking, scored as 0: {some}.")
    if found < len(judged):
        notes.append(
            f"{run.key}: {len(judged) - found:,} of {counted(len(judged), 'judged pair')} not "
            "retrieved; they still count in the ideal ranking."
        )
    if found < len(results):
        notes.append(f"{run.key}: {1 - found / len(results):.1%} of the results are unjudged.")
    gaps = {"queries_missing": len(missing), "pairs_missing": len(judged) - found}
    return replace(run, record=replace(run.record, metrics={**run.record.metrics, **gaps}))
