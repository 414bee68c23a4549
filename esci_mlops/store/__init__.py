"""The one package that talks to MLflow: runs, collections, freezes and model versions."""

from esci_mlops.store._champions import already_promoted, crown, record_verdict, roll_back
from esci_mlops.store._collections import log_collection, stored_collection
from esci_mlops.store._draws import log_draw, stored_draws
from esci_mlops.store._freezes import Freeze, freeze_in_force, log_freeze, stored_freeze
from esci_mlops.store._links import links
from esci_mlops.store._packaging import register
from esci_mlops.store._run import OpenRun
from esci_mlops.store._scored import (
    log_predictions,
    log_readable_cost,
    records_of,
    scored_run,
    stored_predictions,
    stored_record,
    stored_records,
)
from esci_mlops.store._store import Store
from esci_mlops.store._ui import serve_ui
from esci_mlops.store._versions import CHALLENGER, CHAMPION, Provenance, Registry, Version

__all__ = [
    "CHALLENGER",
    "CHAMPION",
    "Freeze",
    "OpenRun",
    "Provenance",
    "Registry",
    "Store",
    "Version",
    "already_promoted",
    "crown",
    "freeze_in_force",
    "links",
    "log_collection",
    "log_draw",
    "log_freeze",
    "log_predictions",
    "log_readable_cost",
    "record_verdict",
    "records_of",
    "register",
    "roll_back",
    "scored_run",
    "serve_ui",
    "stored_collection",
    "stored_draws",
    "stored_freeze",
    "stored_predictions",
    "stored_record",
    "stored_records",
]
