from typing import Any

import click

from esci_mlops.cli._options import experiment_option
from esci_mlops.cli._plan_options import plan_options


@click.command("freeze")
@plan_options
@experiment_option
def command(plan: str | None, experiment: str | None, **overrides: Any) -> None:
    """Record a plan before scoring it, so that later runs show whether they kept to it."""
    from esci_mlops.workflows.plans import load_plan

    chosen = load_plan(plan, overrides)

    from esci_mlops.store import Store
    from esci_mlops.workflows.freeze import freeze

    freeze(chosen, Store(experiment))
