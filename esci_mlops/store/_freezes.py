"""The stored form of a freeze."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from esci_mlops.core.errors import UserError
from esci_mlops.store._run import OpenRun
from esci_mlops.store._store import Store

FORMAT = 1
_ARTIFACT = "freeze.json"


@dataclass(frozen=True)
class Freeze:
    """
    Attributes:
        runs: The specification of each planned run, by name.
        scored_before: How many runs on its data came earlier.
    """

    id: str
    day: date
    runs: dict[str, dict[str, Any]]
    references: list[str]
    scored_before: int


def log_freeze(
    run: OpenRun,
    content: dict[str, Any],
    references: list[str],
    data_hashes: list[str],
    scored_before: int,
) -> None:
    run.log_json(_ARTIFACT, {"format": FORMAT, **content})
    tags = {"references": references or None, "frozen_data": data_hashes}
    run.log(tags=tags | {"scored_before_freeze": scored_before})


def stored_freeze(store: Store, freeze_id: str) -> Freeze | None:
    """None if it is no longer in the store."""
    if store.status(freeze_id) is None:
        return None
    run = store.client.get_run(freeze_id)
    with store.download(freeze_id, _ARTIFACT) as path:
        content = json.loads(path.read_bytes())
    if content["format"] > FORMAT:
        raise UserError(f"Freeze {freeze_id} is from a later esci-mlops. Upgrade to read it.")
    return Freeze(
        freeze_id,
        datetime.fromtimestamp(run.info.start_time / 1000, UTC).date(),
        content["runs"],
        json.loads(run.data.tags.get("references", "[]")),
        int(run.data.tags.get("scored_before_freeze", 0)),
    )


def freeze_in_force(store: Store, data_hashes: Iterable[str]) -> Freeze | None:
    """The experiment's latest freeze of this data, or else its latest of any."""
    freezes = store.search("tags.command = 'freeze' and attributes.status = 'FINISHED'")
    if not freezes:
        return None
    hashes = set(data_hashes)
    of_this_data = (run for run in freezes if hashes & {*json.loads(run.data.tags["frozen_data"])})
    return stored_freeze(store, next(of_this_data, freezes[0]).info.run_id)
