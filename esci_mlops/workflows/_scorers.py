"""From a system's settings to its scorer."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from esci_mlops.core.errors import UserError
from esci_mlops.scoring.cluster import on_cluster
from esci_mlops.systems import Scorer, TransientError, make_scorer

if TYPE_CHECKING:
    from esci_mlops.store import Version


@dataclass(frozen=True)
class Resolved:
    """A scorer, the `params` that say exactly what it is, and its version if it is registered."""

    scorer: Scorer
    params: dict[str, Any] = field(default_factory=dict)
    version: "Version | None" = None


def resolve(name: str, settings: dict[str, Any], use_cluster: bool = False) -> Resolved:
    named = {}
    if version := registered_version(name, settings):
        trained_with = {"max_length": version.provenance.recipe["max_length"]}
        settings = trained_with | settings | {"model": str(version.checkpoint)}
        named = {"model": version.uri, "model_version": version.number}
    scorer = make_scorer(name, settings)
    if use_cluster:
        try:
            scorer = on_cluster(scorer)
        except (UserError, TransientError) as error:
            raise UserError(f"{name}: {error}") from error
    params = scorer.settings.model_dump(mode="json") | (scorer.identity or {}) | named
    return Resolved(scorer, params, version)


def registered_version(name: str, settings: dict[str, Any]) -> "Version | None":
    """What a `models:/` URI stands for now. MLflow is imported only if there is one."""
    uri = str(settings.get("model"))
    if settings["kind"] != "cross-encoder" or not uri.startswith("models:/"):
        return None
    from esci_mlops.store import Registry, Store

    try:
        return Registry(Store()).resolve(uri)
    except UserError as error:
        raise UserError(f"{name}: {error}") from error
