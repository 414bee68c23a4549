from pathlib import Path
from typing import Any

import click

from esci_mlops.cli._options import data_options, experiment_option, given


@click.command("compare")
@data_options
@click.option("--plan", help="A plan whose data options to use.")
@click.option("--runs", metavar="A,B", help="Ids of runs or launches, not --data.")
@click.option(
    "--reference",
    metavar="A,B",
    help="Systems to test the others against.  [default: the plan's, else BM25]",
)
@click.option(
    "--test",
    type=click.Choice(["conservative", "bootstrap"]),
    help="bootstrap is the study's test; it finds false differences below 200 queries.  "
    "[default: conservative]",
)
@click.option(
    "--margin",
    metavar="NUMBER",
    help="How much nDCG@10 you would give up for a cheaper system.  [default: 0.01]",
)
@click.option(
    "--slices", metavar="A,B", help="Per-query columns of the judged file to split the results by."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write the report and its tables to this folder.",
)
@experiment_option
def command(plan: str | None, out: Path | None, experiment: str | None, **settings: Any) -> None:
    """Say which system to use, with the evidence. By default on the data scored last."""
    from esci_mlops.comparison import Options, compare
    from esci_mlops.core.errors import validated
    from esci_mlops.data import DataSpec
    from esci_mlops.report import publish
    from esci_mlops.store import Store
    from esci_mlops.workflows.plans import load_plan

    ours = {name: settings.pop(name) for name in Options.model_fields}
    options = validated(Options, given(ours), "Options")
    planned = load_plan(plan).model_dump(exclude_unset=True) if plan else {}
    data = {name: planned[name] for name in DataSpec.model_fields if name in planned}
    spec = validated(DataSpec, data | given(settings), "Options")
    store = Store(experiment)
    publish(store, compare(store, spec, options), out)
