import click

from esci_mlops._plumbing.store_address import DEFAULT_UI_PORT
from esci_mlops.cli._options import experiment_option, switch


@click.command("ui")
@click.option("--store", metavar="URI", help="[default: MLFLOW_TRACKING_URI, else ./mlflow.db]")
@click.option("--port", type=click.IntRange(1, 65535), default=DEFAULT_UI_PORT, show_default=True)
@switch("--no-browser", "Only print the address.")
@experiment_option
def command(store: str | None, port: int, no_browser: bool, experiment: str | None) -> None:
    """Open MLflow on the store, on loopback, at the runs table."""
    from esci_mlops.store import Store, serve_ui

    serve_ui(Store(experiment, store), port, open_browser=not no_browser)
