"""Serving MLflow's own interface on the store."""

import os
import socket
import subprocess
import sys
import time
import webbrowser

from esci_mlops._plumbing.store_address import is_server, ui_address, without_password
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.store._links import latest_runs_link
from esci_mlops.store._store import Store

_LEAN_AND_QUIET = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"}


def serve_ui(store: Store, port: int, open_browser: bool) -> None:
    """Serve until interrupted. A tracking server already serves, so it is only opened."""
    if store.experiment_id(create=False) is None:
        raise UserError(
            f"There is no such experiment in {without_password(store.uri)}. Run `score` first, "
            "or name the right place with `store=` and `experiment=`."
        )

    def announce() -> None:
        link = latest_runs_link(store, ui_address(store.uri, port))
        tell(f"MLflow is at {link}")
        if open_browser:
            webbrowser.open(link)

    if is_server(store.uri):
        return announce()
    if _is_listening(port):
        raise UserError(
            f"Port {port} is in use. Stop what is there, or choose another with `port=` "
            "and change it in the printed links."
        )
    options = ["--factory", "--host=127.0.0.1", f"--port={port}", "--log-level=warning"]
    # A URI may hold a password, which other users could read on a command line.
    stores = {"MLFLOW_TRACKING_URI": store.uri, "MLFLOW_REGISTRY_URI": store.registry_uri}
    server = subprocess.Popen(
        [sys.executable, "-m", "uvicorn", "esci_mlops.store._ui_app:create_app", *options],
        env=os.environ | _LEAN_AND_QUIET | stores,
        stdout=subprocess.DEVNULL,
    )
    try:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            announce()
            tell("Press Ctrl-C to stop.")
            server.wait()
        raise UserError("MLflow's server stopped; its own message is above.")
    except KeyboardInterrupt:
        server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
