import click

from esci_mlops.cli._options import experiment_option


@click.command("rollback")
@click.option("--name", default="reranker", show_default=True, help="The registered model.")
@click.option("--reason", help="Why, for the record.")
@experiment_option
def command(name: str, reason: str | None, experiment: str | None) -> None:
    """Undo the last promotion: the champion before it is the champion again."""
    from esci_mlops.store import Store, roll_back

    roll_back(Store(experiment), name, reason)
