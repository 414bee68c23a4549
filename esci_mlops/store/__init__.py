"""The one package that talks to MLflow's tracking store."""

from esci_mlops.store._champions import crown, roll_back
from esci_mlops.store._freezes import frozen_runs, log_freeze
from esci_mlops.store._links import show_links
from esci_mlops.store._packaging import register
from esci_mlops.store._run import OpenRun
from esci_mlops.store._scored import (
    ScoredRun,
    log_judgements,
    log_predictions,
    read_judgements,
    read_predictions,
    scored_run,
    scored_runs,
    scored_runs_of,
)
from esci_mlops.store._store import Store
from esci_mlops.store._ui import serve_ui
from esci_mlops.store._versions import CHALLENGER, CHAMPION, Provenance, Registry, Version

__all__ = [
    "CHALLENGER",
    "CHAMPION",
    "OpenRun",
    "Provenance",
    "Registry",
    "ScoredRun",
    "Store",
    "Version",
    "crown",
    "frozen_runs",
    "log_freeze",
    "log_judgements",
    "log_predictions",
    "read_judgements",
    "read_predictions",
    "register",
    "roll_back",
    "scored_run",
    "scored_runs",
    "scored_runs_of",
    "serve_ui",
    "show_links",
]
