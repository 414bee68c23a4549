"""Runs: one system's scores, and what is known about them. The tags are a stored format."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd

from esci_mlops.core.designs import NONE
from esci_mlops.core.predictions import score_columns

MAIN = "main"
PRODUCTION = "production"
BM25_RETRIEVAL = "bm25-retrieval"
PREVIOUS = "@previous"
# Values of `freeze_status`, beside those that list what has changed.
AS_FROZEN = "as frozen"
ADDED_AFTERWARDS = "added afterwards"
# Values of the parameter `kind` for rankings that no scorer made.
IMPORTED = "imported"
FIRST_STAGE = "first-stage"
# Values of the tag `ranks`: the two sorts of run.
POOL = "the judged pool"
RETRIEVED = "retrieved products"
# The tag of a run that the study's authors released.
RELEASED = "released"

# Settings that say how fast, where or at what price, and not what is asked of which model.
_OPERATIONAL = {
    *["api_key_env", "account_env", "attempts", "batch_tokens", "concurrency", "device", "gpus"],
    *["gpu_memory_gb", "requests_per_second", "reuse_days", "seconds_per_pair", "timeout_seconds"],
    *["tokens_per_request", "trust_remote_code"],
}


def deciding_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that can change a ranking. A cascade's are named `first.model` and so on."""
    names = {name: name.rpartition(".")[2] for name, value in settings.items() if value is not None}
    return {
        name: settings[name]
        for name, own in names.items()
        if own not in _OPERATIONAL and not own.startswith("usd_per_")
    }


class RunKey(NamedTuple):
    system: str
    design: str
    locale: str
    condition: str = MAIN

    def __str__(self) -> str:
        return " ".join(part for part in self if part not in (NONE.name, MAIN))


@dataclass(frozen=True)
class RunRecord:
    """All but the scores: a run's settings, its usage, and its measures when it was made."""

    key: RunKey
    params: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    id: str = ""
    launch_id: str = ""
    status: str = "FINISHED"
    artifact_uri: str = ""

    @property
    def kind(self) -> str:
        return str(self.params.get("kind", ""))

    @property
    def is_given(self) -> bool:
        """It was ranked elsewhere, and re-orders nothing here."""
        return self.kind in (IMPORTED, FIRST_STAGE)

    @property
    def is_from_a_file(self) -> bool:
        """It is a user's own import, and not one of the study's."""
        return self.kind == IMPORTED and "judged_only" in self.params

    @property
    def ranks_the_pool(self) -> bool:
        return bool(self.tags.get("ranks", POOL) == POOL)

    @property
    def first_stage(self) -> str | None:
        """The system whose results it re-orders."""
        return self.tags.get("first_stage")

    def named(self, system: str) -> "RunRecord":
        return replace(self, key=self.key._replace(system=system))


@dataclass(frozen=True, eq=False)
class Run:
    """
    Attributes:
        queries: The ids of those that it was asked. One of them without results scores 0; any
            other query is not measured.
    """

    record: RunRecord
    predictions: pd.DataFrame
    queries: pd.Index

    @property
    def key(self) -> RunKey:
        return self.record.key

    @property
    def is_chance(self) -> bool:
        """Random order is a yardstick, with no one ranking to show."""
        return self.record.kind == "random" or len(score_columns(self.predictions)) > 1
