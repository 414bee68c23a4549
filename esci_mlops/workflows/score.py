"""The `score` command: a plan in, nested MLflow runs out."""

import traceback
from collections.abc import Sequence
from dataclasses import asdict

from mlflow.exceptions import MlflowException

from esci_mlops.cli._leaderboard import show_estimates, show_leaderboard
from esci_mlops.core.errors import UserError, raise_together
from esci_mlops.core.events import tell
from esci_mlops.core.usage import usage_metrics
from esci_mlops.core.wording import dollars
from esci_mlops.data import Judgements
from esci_mlops.scoring import (
    Answerer,
    Estimator,
    Job,
    check_budget,
    cluster,
    cost_metrics,
    receipt_tags,
)
from esci_mlops.store import (
    OpenRun,
    ScoredRun,
    Store,
    log_judgements,
    log_predictions,
    scored_run,
    show_links,
)
from esci_mlops.systems import UnavailableError
from esci_mlops.workflows._planning import judgements_of, plan_jobs
from esci_mlops.workflows.freeze import Freeze, freeze_in_force
from esci_mlops.workflows.plans import Plan

MAX_INVALID_SHARE = 0.02


def score(plan: Plan, store: Store, answerer: Answerer, dry_run: bool = False) -> None:
    judgements = judgements_of(plan)
    if plan.ray_address:
        cluster.connect(plan.ray_address)
    jobs = checked_jobs(plan, judgements, answerer, dry_run)
    if dry_run:
        return
    freeze = freeze_in_force(store, judgements)
    params = {"data": plan.data, "systems": ",".join(plan.systems)}
    with store.launch("score", params | {"budget_usd": answerer.budget.cap_usd}) as launch:
        log_judgements(launch, judgements)
        launch.log_json("plan.json", plan.model_dump(mode="json"))
        runs, failures = run_jobs(jobs, plan, judgements, store, launch, answerer, freeze)
        show_leaderboard(runs)
        tell(_spending_summary(answerer, runs))
        if runs:
            show_links(store, launch.id, [run.id for run in runs])
        raise_together(failures, f"{len(jobs) - len(runs)} of {len(jobs)} runs did not finish:")


def checked_jobs(
    plan: Plan, judgements: Judgements, answerer: Answerer, dry_run: bool = False
) -> list[Job]:
    """The plan's jobs, once every system is ready and the estimate is within the budget."""
    jobs, problems = plan_jobs(plan, judgements)
    estimated = [job for job in jobs if dry_run or _is_paid(job)]
    estimates = list(map(Estimator(answerer, plan.prices), estimated))
    if dry_run and jobs:
        show_estimates(jobs, estimates)
    try:
        check_budget(estimates, answerer.budget.cap_usd)
    except UserError as error:
        problems.append(str(error))
    raise_together(problems, "The launch cannot start:")
    return jobs


def run_jobs(
    jobs: Sequence[Job],
    plan: Plan,
    judgements: Judgements,
    store: Store,
    launch: OpenRun,
    answerer: Answerer,
    freeze: Freeze | None = None,
) -> tuple[list[ScoredRun], list[str]]:
    """The finished runs and the others' errors. One system's failure does not stop the rest."""
    runs, failures, unavailable = [], [], set()
    try:
        for position, job in enumerate(jobs, 1):
            if job.system in unavailable:
                continue
            tell(f"[{position}/{len(jobs)}] {job.name}")
            try:
                with scored_run(store, launch, job.key, judgements) as run:
                    run.log(tags=freeze.tags(job, plan, judgements) if freeze else None)
                    _run_job(job, plan, run, answerer)
                runs.append(ScoredRun.of(store.client.get_run(run.id)))
            except UnavailableError as error:
                unavailable.add(job.system)
                failures.append(f"{job.system}: {error}")
            except UserError as error:
                failures.append(f"{job.name}: {error}")
            except MlflowException:
                raise  # With the store gone, no other run can finish either.
            except Exception as error:
                traceback.print_exc()
                failures.append(f"{job.name}: {type(error).__name__}: {error}")
    finally:
        answerer.close()
        launch.log(metrics=_spending(answerer))
    return runs, failures


def _is_paid(job: Job) -> bool:
    return any(scorer.hosting.tariff for scorer in job.scorers)


def _run_job(job: Job, plan: Plan, run: OpenRun, answerer: Answerer) -> None:
    run.log(
        params=job.params | plan.prices.model_dump(),
        tags={
            "references": list(plan.references) or None,
            "supplementary": plan.systems[job.system].supplementary or None,
            "deployment_of": plan.systems[job.system].deployment_of,
            "rounded": job.scorer.rounded or None,
        },
    )
    if job.design.options:
        run.log_json(
            "question.json", asdict(job.design) | {"prompt": job.scorer.wording(job.design)}
        )
    predictions, receipts = answerer.predict(job)
    costs = cost_metrics(receipts, job.pairs["query_id"].nunique(), plan.prices)
    run.log(metrics=costs, tags=receipt_tags(receipts))
    if invalid_share := max(receipt.invalid / receipt.pairs for receipt in receipts):
        run.log(metrics={"invalid_share": invalid_share})
    if invalid_share > MAX_INVALID_SHARE:
        raise UserError(
            f"{invalid_share:.1%} of the answers were invalid, above {MAX_INVALID_SHARE:.0%}. "
            "Check that the engine enforces JSON schemas, then score it alone: "
            f"`systems=` {job.system} `fresh=`."
        )
    log_predictions(run, job.pairs, predictions)


def _spending(answerer: Answerer) -> dict[str, float]:
    """What this launch itself used, as far as it is known. Reused answers are not in it."""
    spent = {
        "spent_usd": answerer.budget.billed_usd,
        "spent_usd_unconfirmed": answerer.budget.unconfirmed_usd,
    }
    for scorer, usage in answerer.spent.items():
        for name, amount in usage_metrics(usage, scorer.hosting).items():
            if amount >= 0:
                spent[f"spent_{name}"] = spent.get(f"spent_{name}", 0) + amount
    return spent


def _spending_summary(answerer: Answerer, runs: Sequence[ScoredRun]) -> str:
    spent = _spending(answerer)
    reused = int(sum(run.metrics["reused_pairs"] for run in runs))
    summary = (
        f"\nThis launch paid vendors US${dollars(spent['spent_usd'])}, used "
        f"{spent.get('spent_gpu_seconds', 0):,.1f} GPU-seconds and "
        f"{spent.get('spent_cpu_seconds', 0):,.1f} CPU-seconds, and reused {reused:,} answers."
    )
    if unconfirmed := spent["spent_usd_unconfirmed"]:
        summary += f" Requests whose bill never arrived may add about US${dollars(unconfirmed)}."
    return summary
