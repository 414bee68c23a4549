from pathlib import Path
from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import (
    WithHeadings,
    comparing_options,
    data_options,
    given,
    limit_options,
    switch,
)

WORSE = 3


@click.command("compare", cls=WithHeadings)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write the report and its tables to this folder.",
)
@comparing_options
@click.option(
    "--test",
    type=click.Choice(["conservative", "bootstrap"]),
    help="bootstrap is the study's test; it finds false differences below 200 queries.  "
    "[default: conservative]",
)
@click.option("--slices", metavar="A,B", help="Per-query columns to split the results by.")
@switch(
    "--fail-if-worse", "Exit with status 3 if a system is significantly worse than the reference."
)
@limit_options
@data_options
def command(fail_if_worse: bool | None, **options: Any) -> None:
    """Say which system to use, with the evidence. By default on the data scored last."""
    from esci_mlops.cli._findings import show_findings, show_losses
    from esci_mlops.cli._terminal import say, show_links

    findings = esci_mlops.compare(**given(options))
    show_findings(findings)
    if options["out"]:
        say(f"\nReport: {(options['out'] / 'report.html').absolute()}")
    show_links(findings.links)
    if fail_if_worse and len(findings.losses):
        show_losses(findings)
        raise click.exceptions.Exit(WORSE)
