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
)


@click.command("train", cls=WithHeadings)
@click.option("--recipe", help="default, cpu, paper, or a recipe's path.  [default: default]")
@click.option("--name", help="The registered model.  [default: the recipe's, else reranker]")
@click.option("--trials", type=int, help="How many trials to search with; 0 for no search.")
@click.option("--base", help="Start from this hub model, folder, preset or models:/ URI.")
@click.option("--max-length", type=int, help="Tokens of a pair.  [default: the recipe's]")
@click.option(
    "--teacher",
    metavar="A,B",
    help="Learn from this system's answers, or the mean of several: presets or the plan's systems.",
)
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    metavar="K",
    help="Cross-validate the recipe on every judged query, then train on them all.",
)
@click.option("--learning-rate", type=float, help="Fix it, instead of searching for it.")
@click.option("--epochs", type=int, help="Fix them, instead of searching for them.")
@click.option("--batch-size", type=int, help="Fix it, instead of searching for it.")
@switch("--fresh", "Discard the trials and the checkpoint that this command left earlier.")
@click.option(
    "--study-store",
    metavar="URI",
    help="A database for the search, to share its trials among hosts.",
)
@click.option(
    "--budget-usd",
    type=click.FloatRange(min=0),
    help="The most that the teachers' vendors may be paid.  [default: 5]",
)
@switch("--dry-run", "Estimate the teaching, and send nothing.")
@switch("--trust-remote-code", "Let Clef run the code that is released with its weights.")
@first_stage_options
@data_options
@limit_options
def command(**options: Any) -> None:
    """Train a cross-encoder on labels or a teacher's answers, and register it as challenger."""
    from esci_mlops.cli._training import show_training

    try:
        show_training(esci_mlops.train(**given(options)))
    except esci_mlops.IncompleteError as error:
        show_training(error.done)
        raise
