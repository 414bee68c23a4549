from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import WithHeadings, data_options, first_stage_options, given, switch


@click.command("train", cls=WithHeadings)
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
    help="A database for the search, to share its trials among hosts.",
)
@first_stage_options
@data_options
def command(**options: Any) -> None:
    """Train a cross-encoder on judged pairs, and register it as the challenger."""
    from esci_mlops.cli._findings import show_evidence
    from esci_mlops.cli._terminal import say, show_links
    from esci_mlops.core.commands import shell_command
    from esci_mlops.core.wording import dollars

    training = esci_mlops.train(**given(options))
    if training.model is None:
        return say("No trial is left to start. Another process will register the model.")
    show_evidence(training.evidence, "on the test queries, which training and tuning did not see")
    seconds, usd = (training.metrics[name] for name in ("seconds", "usd"))
    say(
        f"\nTraining took {seconds:,.0f} seconds, or US${dollars(usd)}.\n"
        f"Registered {training.model} as @challenger. To make it the champion: "
        f"{shell_command('promote', name=training.name)}"
    )
    show_links(training.links)
