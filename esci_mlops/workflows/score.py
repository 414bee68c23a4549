"""`score`: a plan in, nested MLflow runs out."""

from dataclasses import replace
from functools import partial
from typing import Unpack

from esci_mlops.core.collection import Collection
from esci_mlops.core.commands import command_text
from esci_mlops.core.errors import UserError, raise_together
from esci_mlops.core.events import tell
from esci_mlops.core.measures import MRR, NDCG_AT_10
from esci_mlops.scoring import Answerer, Budget, cluster
from esci_mlops.store import freeze_in_force
from esci_mlops.workflows._answered import estimates_table
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._draws import with_sample
from esci_mlops.workflows._first_stage import first_stage_runs
from esci_mlops.workflows._frozen import freeze_tags
from esci_mlops.workflows._planning import Planner
from esci_mlops.workflows._ranking import checked, rank, spending
from esci_mlops.workflows._reading import collection_for
from esci_mlops.workflows._run_log import RunLog
from esci_mlops.workflows._seen import without_seen
from esci_mlops.workflows.lineup import covers
from esci_mlops.workflows.options import PlanOptions
from esci_mlops.workflows.plans import DEFAULT_PLAN
from esci_mlops.workflows.results import Runs


@command
def score(
    *,
    budget_usd: float = 5.0,
    dry_run: bool = False,
    fresh: bool = False,
    **options: Unpack[PlanOptions],
) -> Runs:
    """Rank queries with each system, and log a run for each.

    Args:
        budget_usd: The most that this launch may pay vendors.
        dry_run: Only estimate each run, and send nothing.
        fresh: Ask everything again. If that is interrupted, the same call resumes it.

    Raises:
        IncompleteError: Some runs did not finish. Its `done` holds the others.
    """
    if not budget_usd >= 0:
        raise UserError("`budget_usd=` must be zero or more. Correct it.")
    plan, store = plan_and_store(options, DEFAULT_PLAN)
    lineup, collection = plan.lineup, collection_for(plan, store, fresh, send=not dry_run)
    tell(collection.describe())
    if lineup.ray_address:
        cluster.connect(lineup.ray_address)
    planner = Planner(lineup, collection, store, plan.data.gains is not None)
    sampled = with_sample(collection, store)
    sample, measured_on = sampled.sample, sampled.without_sampled_labels()
    if len(measured_on.judgements.table) < len(collection.judgements.table):
        tell("  The labels of a sample count in `compare`, and not in the figures below.")
    if lineup.leave_out_seen:
        measured_on = _like_for_like(planner, measured_on)
    answerer = Answerer(Budget(budget_usd), fresh)
    estimates, problems = checked(planner, answerer, lineup.prices, estimate_all=dry_run)
    if dry_run:
        estimated = Runs(store, None, estimates=estimates_table(planner.runs, estimates))
        raise_together(problems, "The launch cannot start:", estimated)
        return estimated
    raise_together(problems, "The launch cannot start:")
    freeze = freeze_in_force(store, collection.data_sha256.values())
    params = {
        "data": collection.source,
        "systems": ",".join(lineup.systems),
        "budget_usd": budget_usd,
    }
    tags = {"references": list(lineup.references) or None, "for_comparing": plan.for_comparing}
    with store.launch("score", params) as launch:
        log = RunLog(store, launch, collection, plan.yardstick, tags, measured_on)
        launch.log_json("plan.json", plan.as_json())
        for run in first_stage_runs(collection):
            if covers(lineup.locales, run.key.locale):
                log.log(run)
        given = len(log.finished)
        try:
            tags_of = partial(freeze_tags, freeze, lineup, collection, plan.yardstick)
            failures = rank(planner.runs, answerer, lineup.prices, log, tags_of)
        finally:
            launch.log(metrics=spending(answerer))
        measures = list(dict.fromkeys([*plan.yardstick.measure, NDCG_AT_10, MRR]))
        runs = Runs(
            store, launch.id, [run.record for run in log.finished], measures, spending(answerer)
        )
        unfinished = len(planner.runs) + given - len(log.finished)
        raise_together(failures, f"{unfinished} of {len(planner.runs)} runs did not finish:", runs)
    plan.first_stage.finish()
    if plan.data.traffic_queries:
        # `judge` takes the labels that this launch had.
        judge = command_text("judge", **store.as_options, pairs=1000, out=sample.next_sheet)
        return replace(runs, next_step=judge)
    return runs


def _like_for_like(planner: Planner, collection: Collection) -> Collection:
    """A leaderboard sets every system beside the versions, so it counts only what they did not
    see."""
    unseen = without_seen(planner.versions, collection)
    for note in unseen.notes[len(collection.notes) :]:
        tell(f"  {note} `compare` keeps them for the other systems.")
    return unseen
