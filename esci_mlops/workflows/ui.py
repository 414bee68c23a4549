"""`ui`: MLflow's own interface, on the store."""

from esci_mlops._plumbing.store_address import DEFAULT_UI_PORT
from esci_mlops.store import Store, serve_ui
from esci_mlops.workflows._command import command


@command
def ui(
    *,
    port: int = DEFAULT_UI_PORT,
    no_browser: bool = False,
    experiment: str | None = None,
    store: str | None = None,
) -> None:
    """Serve MLflow on loopback until interrupted, and open it at the runs table."""
    serve_ui(Store(experiment, store), port, open_browser=not no_browser)
