from typing import Any

import click

from esci_mlops.cli._options import data_options, experiment_option, switch


@click.command("train")
@data_options
@click.option("--recipe", help="default, cpu, paper, or a recipe's path.  [default: default]")
@click.option("--name", help="The registered model.  [default: the recipe's, else reranker]")
@click.option("--trials", type=int, help="How many trials to search with; 0 for no search.")
@click.option("--base", help="Start from this hub model, folder, preset or models:/ URI.")
@click.option("--learning-rate", type=float, help="Fix it, instead of searching for it.")
@click.option("--epochs", type=int, help="Fix them, instead of searching for them.")
@click.option("--batch-size", type=int, help="Fix it, instead of searching for it.")
@switch("--fresh", "Discard the trials and the checkpoint that this command left earlier.")
@click.option(
    "--study-store",
    metavar="URI",
    envvar="ESCI_MLOPS_STUDY_STORE",
    help="A database for the search, to share its trials among hosts.",
)
@experiment_option
def command(
    recipe: str | None,
    fresh: bool,
    study_store: str | None,
    experiment: str | None,
    **overrides: Any,
) -> None:
    """Train a cross-encoder on judged pairs, and register it as the challenger."""
    from esci_mlops.training import load_recipe

    chosen = load_recipe(recipe, overrides)

    from esci_mlops.store import Store
    from esci_mlops.workflows.train import train

    train(chosen, Store(experiment), fresh, study_store)
