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


@click.command("judge", cls=WithHeadings)
@click.option(
    "--pairs",
    type=click.IntRange(min=0),
    required=True,
    metavar="N",
    help="The most pairs to choose. With 0, the assistant gives a first look instead.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The sheet: .xlsx, .csv, or .json for a tool.  [default: to-judge.xlsx]",
)
@click.option(
    "--tool",
    type=click.Choice(["quepid", "label-studio"]),
    help="Write a Quepid book, or Label Studio tasks.",
)
@click.option(
    "--assistant",
    metavar="SYSTEM",
    help="A system that gives the probabilities of labels. Its guesses save people's labels.",
)
@click.option(
    "--budget-usd",
    type=click.FloatRange(min=0),
    help="The most that the assistant may pay vendors.  [default: 5]",
)
@switch("--dry-run", "Say what the labels would buy and the assistant cost, and draw nothing.")
@switch("--trust-remote-code", "Let Clef run the code that is released with its weights.")
@comparing_options
@limit_options
@data_options
def command(**options: Any) -> None:
    """Write the pairs most worth a person's label. By default for the runs scored last."""
    from esci_mlops.cli._judging import show_judging

    if options["pairs"] and not options["out"]:
        options["out"] = Path("to-judge.json" if options["tool"] else "to-judge.xlsx")
    try:
        show_judging(esci_mlops.judge(**given(options)), options["pairs"], options["tool"])
    except esci_mlops.IncompleteError as error:
        show_judging(error.done, options["pairs"], options["tool"])
        raise
