"""The queries on which a challenger meets its rivals."""

from dataclasses import dataclass, field, replace

import pandas as pd

from esci_mlops.core.candidates import Candidates
from esci_mlops.core.collection import Collection
from esci_mlops.core.pairs import QUERY_COLUMNS
from esci_mlops.core.queries import query_hashes
from esci_mlops.core.runs import Run
from esci_mlops.core.wording import counted
from esci_mlops.data import graded
from esci_mlops.store import Store, Version, records_of, stored_collection, stored_predictions
from esci_mlops.workflows._earlier_options import judging
from esci_mlops.workflows._first_stage import with_first_stage
from esci_mlops.workflows._reading import collection_for
from esci_mlops.workflows._seen import TRAINED, NoEvidenceError, on_queries, was_seen, without_seen
from esci_mlops.workflows.plans import Plan
from esci_mlops.workflows.scorers import own_fields, template_of


@dataclass(frozen=True)
class Contest:
    """`cross_validated` are its recipe's rankings, if they stand in for the challenger's own."""

    collection: Collection
    cross_validated: list[Run] = field(default_factory=list)


def contest(store: Store, plan: Plan, challenger: Version, champion: Version | None) -> Contest:
    """On the plan's data, or else on the queries that the challenger's training was tested on."""
    of_results = ("catalog", "catalog_columns", "columns") if plan.first_stage.is_given else ()
    given = plan.data.names_data(besides=of_results)
    collection = collection_for(plan, store) if given else _own(store, plan, challenger)
    if challenger.provenance.recipe.get("folds"):
        judged = collection.judgements.table
        has_new = given and not was_seen([challenger], judged[judged["gain"] > 0]).all()
        folded = stored_collection(store, challenger.run_id)
        same = collection.of_queries(folded.queries)
        if not has_new and _are_alike(same.candidates, folded.candidates):
            return _cross_validated(store, same, challenger, champion)
    # The champion may have been trained on some of the challenger's own test queries.
    if plan.lineup.leave_out_seen or not given:
        collection = without_seen(filter(None, [challenger, champion]), collection)
    if collection.judgements.table.empty:
        judge, _ = judging(store, challenger.run_id)
        raise NoEvidenceError(
            f"Nobody has judged the queries that {challenger.uri} is to be tested on, and "
            "agreement with a teacher is no evidence. Give `labels=` the sheet that this writes, "
            f"filled in: {judge}"
        )
    return Contest(collection)


def _own(store: Store, plan: Plan, version: Version) -> Collection:
    own = stored_collection(store, version.run_id)
    if not own.pool.fields:  # Format 1 kept the version's text, and no fields for another's.
        own = replace(own, pool=replace(own.pool, template=template_of(version)))
    data = plan.data.keeping(own_fields(plan.lineup, store))
    return with_first_stage(graded(own, data), plan.first_stage, data, store)


def _are_alike(first: Candidates, second: Candidates) -> bool:
    ours, theirs = (
        [one.depth, one.table.filter([*QUERY_COLUMNS, "product_id", "place"]).to_dict("list")]
        for one in (first, second)
    )
    return ours == theirs


def _cross_validated(
    store: Store, collection: Collection, challenger: Version, champion: Version | None
) -> Contest:
    if champion:
        collection = _new_to(store, champion, collection)
    runs = []
    for record in records_of(store, challenger.run_id):
        if record.key.system == TRAINED:
            tags = {k: v for k, v in record.tags.items() if k in ("ranks", "first_stage", "folds")}
            renamed = replace(record.named(challenger.uri), tags=tags, metrics={})
            run = Run(
                renamed,
                stored_predictions(store, record),
                pd.Index(collection.queries["query_id"].unique()),
            )
            runs.append(on_queries(run, collection))
    note = (
        f"The evidence is the recipe's: {challenger.uri} learnt from these queries, so each is "
        "ranked by the model of the fold that did not."
    )
    return Contest(collection.noting(note), [run for run in runs if len(run.predictions)])


def _new_to(store: Store, champion: Version, collection: Collection) -> Collection:
    """Its test queries are not new either: it was chosen on them."""
    queries, tested = collection.queries, stored_collection(store, champion.run_id).judgements.table
    known = was_seen([champion], queries)
    known |= query_hashes(queries["query"]).isin(query_hashes(tested["query"]))
    if known.all():
        raise NoEvidenceError(
            f"The champion, {champion.uri}, was trained or tested on every query of the "
            "cross-validation, which would flatter it. Give `data=` newly judged queries."
        )
    if not known.any():
        return collection
    count = counted(int(known.sum()), "query", "queries")
    return collection.of_queries(queries[~known]).noting(
        f"Left out {count} that the champion was trained or tested on."
    )
