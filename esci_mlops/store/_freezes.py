"""The stored form of a freeze."""

import json
from typing import Any

from esci_mlops.core.errors import UserError
from esci_mlops.store._run import OpenRun
from esci_mlops.store._store import Store

FORMAT = 1
_ARTIFACT = "freeze.json"


def log_freeze(run: OpenRun, content: dict[str, Any]) -> None:
    run.log_json(_ARTIFACT, {"format": FORMAT, **content})


def frozen_runs(store: Store, freeze_id: str) -> dict[str, dict[str, Any]]:
    """The specification of each planned run, by name."""
    with store.download(freeze_id, _ARTIFACT) as path:
        content = json.loads(path.read_bytes())
    if content["format"] > FORMAT:
        raise UserError(f"Freeze {freeze_id} is from a later esci-mlops. Upgrade to read it.")
    return dict(content["runs"])
