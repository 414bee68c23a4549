from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import (
    WithHeadings,
    data_options,
    first_stage_options,
    given,
    limit_options,
    switch,
    system_options,
)


@click.command("score", cls=WithHeadings)
@system_options
@first_stage_options
@data_options
@limit_options
@click.option(
    "--budget-usd",
    type=click.FloatRange(min=0),
    help="The most that this command may pay vendors.  [default: 5]",
)
@switch("--dry-run", "Estimate each run, and send nothing.")
@switch("--fresh", "Ask everything again. If it is interrupted, the same command resumes.")
@switch("--trust-remote-code", "Let Clef run the code that is released with its weights.")
@click.option("--ray-address", metavar="HOST:PORT", help="Run the models on this Ray cluster.")
def command(**options: Any) -> None:
    """Rank queries with each system, and log a run for each. By default, the demo shop's."""
    from esci_mlops.cli._leaderboard import show_runs

    try:
        show_runs(esci_mlops.score(**given(options)))
    except esci_mlops.IncompleteError as error:
        show_runs(error.done)
        raise
