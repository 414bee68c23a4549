"""Having planned runs answered: within the budget, and each logged as it ends."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from esci_mlops._plumbing.failures import is_of_a_store
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import logger, tell
from esci_mlops.core.failures import UnavailableError
from esci_mlops.core.runs import RunRecord
from esci_mlops.core.usage import Prices, usage_metrics
from esci_mlops.scoring import Answerer, Estimate, Estimator, Job, check_budget
from esci_mlops.store import OpenRun
from esci_mlops.workflows._answered import answered
from esci_mlops.workflows._planning import PlannedRun, Planner
from esci_mlops.workflows._run_log import RunLog


def checked(
    planner: Planner, answerer: Answerer, prices: Prices, estimate_all: bool = False
) -> tuple[list[Estimate], list[str]]:
    """Estimates for the paid runs, or for all, and whatever keeps the launch from starting."""
    problems = [*planner.problems, *planner.machine_problems()]
    jobs = [run.job for run in planner.runs]
    jobs = [job for job in jobs if estimate_all or any(one.hosting.tariff for one in job.scorers)]
    estimates = list(map(Estimator(answerer, prices), jobs))
    try:
        check_budget(estimates, answerer.budget.cap_usd)
    except UserError as error:
        problems.append(str(error))
    return estimates, problems


def rank(
    planned: Sequence[PlannedRun],
    answerer: Answerer,
    prices: Prices,
    log: RunLog,
    tags_of: Callable[[PlannedRun], dict[str, Any]] = lambda run: {},
) -> list[str]:
    """The errors of the runs that did not finish. One system's failure does not stop the rest."""
    failures, unavailable = [], set()
    try:
        for position, run in enumerate(planned, 1):
            job = run.job
            if job.system in unavailable or not log.measures(job.key):
                continue
            tell(f"[{position}/{len(planned)}] {job.name}")
            tags = (
                run.tags
                | tags_of(run)
                | {
                    "supplementary": run.system.supplementary or None,
                    "deployment_of": run.system.deployment_of,
                    "rounded": job.scorer.rounded or None,
                }
            )
            try:
                with log.open(RunRecord(job.key, job.params | prices.model_dump(), tags)) as opened:
                    _log_question(opened, job)
                    log.finish(opened, answered(run, answerer, prices, opened))
            except UnavailableError as error:
                unavailable.add(job.system)
                failures.append(f"{job.system}: {error}")
            except UserError as error:
                failures.append(f"{job.name}: {error}")
            except Exception as error:
                if is_of_a_store(error):
                    raise  # With the store gone, no other run can finish either.
                logger.log(logging.INFO, "%s failed.", job.name, exc_info=True)
                failures.append(f"{job.name}: {type(error).__name__}: {error}")
    finally:
        answerer.close()
    return failures


def spending(answerer: Answerer) -> dict[str, float]:
    """What a launch itself used, as far as it is known. Reused answers are not in it."""
    spent = {
        "spent_usd": answerer.budget.billed_usd,
        "spent_usd_unconfirmed": answerer.budget.unconfirmed_usd,
        "spent_usd_estimated": answerer.budget.estimated_usd,
    }
    for scorer, usage in answerer.spent.items():
        for name, amount in usage_metrics(usage, scorer.hosting).items():
            if amount >= 0:
                spent[f"spent_{name}"] = spent.get(f"spent_{name}", 0) + amount
    return spent


def _log_question(opened: OpenRun, job: Job) -> None:
    if job.design.options:
        question = asdict(job.design) | {"prompt": job.scorer.wording(job.design)}
        opened.log_json("question.json", question)
