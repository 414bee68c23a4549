"""What a training leaves in the registry if it is killed while it registers its model."""

import json
from filecmp import cmp
from pathlib import Path

from esci_mlops._plumbing.secrets import redacted_values
from esci_mlops.store._store import Store
from esci_mlops.store._versions import CHAMPION, Provenance, Registry, Version

_CUT_SHORT = ("KILLED", "FAILED")


def version_of_killed_training(
    store: Store, name: str, checkpoint: Path, provenance: Provenance
) -> Version | None:
    """The latest version, if the same training made it from the same weights and never ended.

    A GPU gives slightly other weights each time. Then the unannounced version makes way for ours.
    """
    latest = Registry(store).latest(name)
    if not latest or not latest.run_id or store.status(latest.run_id) not in _CUT_SHORT:
        return None
    if _origin(latest.provenance) != _origin(provenance):
        return None
    weights = list(checkpoint.glob("*.safetensors"))
    if all(cmp(path, latest.checkpoint / path.name, shallow=False) for path in weights):
        return latest
    champion = Registry(store).aliased(name, CHAMPION)
    if "promotion_run" not in latest.tags and not (champion and champion.uri == latest.uri):
        store.client.delete_model_version(name, latest.number)
    return None


def _origin(made: Provenance) -> str:
    return json.dumps(
        [redacted_values(made.recipe), made.base, made.data_sha256, made.fields], sort_keys=True
    )
