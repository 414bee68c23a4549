from typing import Any

import click

from esci_mlops.cli._options import experiment_option, switch
from esci_mlops.cli._plan_options import plan_options


@click.command("score")
@plan_options
@click.option(
    "--budget-usd",
    type=click.FloatRange(min=0),
    default=5.0,
    show_default=True,
    help="The most that this launch may pay vendors.",
)
@switch("--dry-run", "Estimate each run, and send nothing.")
@switch("--fresh", "Reuse no earlier answer.")
@switch("--trust-remote-code", "Let Clef run the code that is released with its weights.")
@click.option("--ray-address", metavar="HOST:PORT", help="Run the models on this Ray cluster.")
@experiment_option
def command(
    plan: str | None,
    budget_usd: float,
    dry_run: bool,
    fresh: bool,
    leave_out_seen: bool,
    experiment: str | None,
    **overrides: Any,
) -> None:
    """Rank judged queries with each system, and log a run for each."""
    from esci_mlops.workflows.plans import load_plan

    chosen = load_plan(plan, overrides | {"leave_out_seen": leave_out_seen or None})

    from esci_mlops.scoring import Answerer, Budget
    from esci_mlops.store import Store
    from esci_mlops.workflows.score import score

    score(chosen, Store(experiment), Answerer(Budget(budget_usd), fresh), dry_run)
