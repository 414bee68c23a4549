"""The tags that say what a run of predictions is of. They are part of the stored format."""

from typing import NamedTuple

from esci_mlops.core.designs import NONE

MAIN = "main"
# Values of `freeze_status`, beside those that list what has changed.
AS_FROZEN = "as frozen"
ADDED_AFTERWARDS = "added afterwards"


class RunKey(NamedTuple):
    system: str
    design: str
    locale: str
    condition: str = MAIN

    def __str__(self) -> str:
        return " ".join(part for part in self if part not in (NONE.name, MAIN))
