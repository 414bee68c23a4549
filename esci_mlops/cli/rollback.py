from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import experiment_option, given


@click.command("rollback")
@click.option("--name", help="The registered model.  [default: reranker]")
@click.option("--reason", help="Why, for the record.")
@experiment_option
def command(**options: Any) -> None:
    """Undo the last promotion: the champion before it is the champion again."""
    esci_mlops.rollback(**given(options))
