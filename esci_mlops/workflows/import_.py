"""`import`: rankings made elsewhere, as runs. Every file is checked before the first run is
made."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError, validated
from esci_mlops.core.events import tell
from esci_mlops.core.measures import MRR, NDCG_AT_10
from esci_mlops.core.pairs import PAIR_KEY, among, rows_in
from esci_mlops.core.predictions import ID_COLUMNS
from esci_mlops.core.runs import ADDED_AFTERWARDS, IMPORTED, POOL, RETRIEVED, Run, RunKey, RunRecord
from esci_mlops.core.wording import counted
from esci_mlops.data import (
    DataSpec,
    OrderBy,
    RankGaps,
    RankingSpec,
    load_collection,
    located,
    read_ranking,
    with_results,
)
from esci_mlops.paper.files import released_files, released_root
from esci_mlops.store import OpenRun, Store, freeze_in_force
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._released import Imported, released_imports
from esci_mlops.workflows._run_log import RunLog
from esci_mlops.workflows.options import DataOptions, Table
from esci_mlops.workflows.plans import DEFAULT_PLAN, Plan
from esci_mlops.workflows.results import Runs


@command
def import_(
    predictions: Table,
    *,
    name: str | None = None,
    prediction_columns: Mapping[str, str] | None = None,
    order_by: OrderBy | None = None,
    rank_gaps: RankGaps = "keep",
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
        "rank_gaps": rank_gaps,
        "design": design,
        "judged_only": judged_only,
        "usd_per_1k_queries": usd_per_1k_queries,
    }
    spec = validated(RankingSpec, {k: v for k, v in own.items() if v is not None}, "Options")
    source = located(spec.predictions)
    files = released_files(source) if isinstance(source, Path) else []
    if files and options.get("plan") is None and options.get("data") is None:
        options["data"] = released_root(Path(str(source))) or "demo"
    plan, store = plan_and_store(options, DEFAULT_PLAN)
    if files:
        _refuse_settings(spec)
        first, *others = released_imports(files, plan, Path(str(source)))
    elif isinstance(source, Path) and source.is_dir():
        raise UserError(
            f"{source} is a folder without "
            "results/main/raw/<model>/esci_<locale>/<condition>.jsonl. "
            "Give the study's released folder, or one file of results."
        )
    else:
        notes: list[str] = []
        collection = load_collection(plan.data, text_needed=False)
        first, others = Imported(*_of_a_file(spec, collection, plan.data, notes), notes), []

    def launched(imported: Imported) -> AbstractContextManager[OpenRun]:
        params = {"data": imported.collection.source, "predictions": str(source)}
        return store.launch("import", params)

    with launched(first) as launch:
        # `compare` takes the data of the latest run, so the first one's runs come last.
        for other in others:
            with launched(other) as its_launch:
                _log(other, its_launch, spec, plan, store)
        records = _log(first, launch, spec, plan, store)
    measures = list(dict.fromkeys([*plan.yardstick.measure, NDCG_AT_10, MRR]))
    return Runs(store, launch.id, records, measures)


def _log(
    imported: Imported, launch: OpenRun, spec: RankingSpec, plan: Plan, store: Store
) -> list[RunRecord]:
    collection, notes = imported.collection, imported.notes
    runs = [_with_gaps(run, collection, notes) for run in imported.runs]
    tell(collection.describe())
    tell("\n  ".join([f"Predictions {located(spec.predictions).name}", *notes]))
    tags: dict[str, object] = {
        "references": list(plan.lineup.references) or None,
        "for_comparing": plan.for_comparing or None,
    }
    if first_stage := next(filter(None, (run.record.first_stage for run in runs)), None):
        tags["references"] = [first_stage]
    if freeze := freeze_in_force(store, collection.data_sha256.values()):
        tags |= {"freeze": freeze.id, "freeze_status": ADDED_AFTERWARDS}
    log = RunLog(store, launch, collection, plan.yardstick, tags)
    launch.log_json("imported.json", {"options": spec.model_dump(mode="json"), "notes": notes})
    for run in runs:
        log.log(run)
    return [run.record for run in log.finished]


def _refuse_settings(spec: RankingSpec) -> None:
    if given := sorted(spec.model_dump(exclude_defaults=True).keys() - {"predictions"}):
        raise UserError(
            f"`{given[0]}=` does not apply here: the released files settle that. Leave it out."
        )


def _of_a_file(
    spec: RankingSpec, collection: Collection, data: DataSpec, notes: list[str]
) -> tuple[Collection, list[Run]]:
    """Every result is kept, judged or not, so that new labels need no second import."""
    if data.candidates:  # Otherwise, judged products outside the sample would count as irrelevant.
        spec = spec.model_copy(update={"judged_only": True})
    file = read_ranking(spec.model_copy(update={"encoding": data.encoding}), collection)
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
        of_the_pool = pairs[among(pairs["query_id"], pool["query_id"])]
        is_the_pool = len(of_the_pool) == len(pool) and (rows_in(pool, of_the_pool) >= 0).all()
        places = own.groupby("query_id")["place"]
        has_gaps = (places.max() > places.size()).any()
        tags = {"ranks": POOL if is_the_pool and not has_gaps else RETRIEVED}
        record = RunRecord(RunKey(file.name, file.design.name, locale), params, tags, metrics)
        asked = results.queries.loc[results.queries["locale"] == locale, "query_id"]
        runs.append(Run(record, predictions, pd.Index(asked)))
    return collection, runs


def _with_gaps(run: Run, collection: Collection, notes: list[str]) -> Run:
    if run.record.first_stage:  # Its first stage has the same gaps.
        return run
    judged = collection.judgements.by_locale[run.key.locale]
    judged = judged[among(judged["query_id"], run.queries)]
    results = run.predictions[among(run.predictions["query_id"], judged["query_id"])]
    queries = judged.drop_duplicates("query_id")
    missing = queries.loc[~among(queries["query_id"], results["query_id"]), "query"].tolist()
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
