from typing import Any

import click

import esci_mlops
from esci_mlops._plumbing.store_address import DEFAULT_UI_PORT
from esci_mlops.cli._options import experiment_option, given, switch


@click.command("ui")
@click.option("--store", metavar="URI", help="[default: MLFLOW_TRACKING_URI, else ./mlflow.db]")
@click.option("--port", type=click.IntRange(1, 65535), default=DEFAULT_UI_PORT, show_default=True)
@switch("--no-browser", "Only print the address.")
@experiment_option
def command(**options: Any) -> None:
    """Open MLflow on the store, on loopback, at the runs table."""
    esci_mlops.ui(**given(options))
