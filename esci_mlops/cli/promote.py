from typing import Any

import click

from esci_mlops.cli._options import data_options, experiment_option, given, leave_out_seen_option


@click.command("promote")
@click.option("--name", default="reranker", show_default=True, help="The registered model.")
@click.option("--version", type=click.IntRange(min=1), help="[default: the challenger]")
@data_options
@leave_out_seen_option
@click.option("--policy", help="A policy's path.  [default: registry/policy.yaml]")
@click.option("--override", metavar="REASON", help="Promote whatever the verdict, and record why.")
@experiment_option
def command(
    name: str,
    version: int | None,
    leave_out_seen: bool,
    policy: str | None,
    override: str | None,
    experiment: str | None,
    **data: Any,
) -> None:
    """Make a version the champion if it wins on --data, by default on its own test queries."""
    from esci_mlops.comparison._policy import load_policy
    from esci_mlops.core.errors import UserError, validated
    from esci_mlops.data import DataSpec
    from esci_mlops.store import Store
    from esci_mlops.workflows.promote import promote

    if override is not None and not override.strip():
        raise UserError("--override is recorded as the reason for the promotion. Say why.")
    spec = validated(DataSpec, given(data), "Options")
    promote(Store(experiment), name, version, spec, load_policy(policy), leave_out_seen, override)
