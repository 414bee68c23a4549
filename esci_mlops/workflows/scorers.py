"""From a system's settings to its scorer, its text template and any registered version."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from esci_mlops.core.errors import UserError
from esci_mlops.core.failures import TransientError
from esci_mlops.core.text import TextTemplate
from esci_mlops.data import DataSpec, text_fields
from esci_mlops.scoring.cluster import on_cluster
from esci_mlops.store import Registry, Store, Version
from esci_mlops.systems import Scorer, make_scorer
from esci_mlops.workflows.lineup import Lineup, System


@dataclass(frozen=True)
class Resolved:
    """
    Attributes:
        params: Say exactly what it is.
        template: None if it reads the launch's text.
    """

    scorer: Scorer
    params: dict[str, Any]
    template: TextTemplate | None = None
    version: Version | None = None


def resolve(name: str, system: System, store: Store, use_cluster: bool = False) -> Resolved:
    settings, named = system.settings, {}
    if version := registered_version(name, system, store):
        if system.fields:
            raise UserError(
                f"{name} reads the text that it was trained on. Leave out its `fields`."
            )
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
    return Resolved(scorer, params, _template(system, version), version)


def registered_version(name: str, system: System, store: Store) -> Version | None:
    """What a `models:/` URI stands for now."""
    uri = str(system.settings.get("model"))
    if system.settings["kind"] != "cross-encoder" or not uri.startswith("models:/"):
        return None
    try:
        return Registry(store).resolve(uri)
    except UserError as error:
        raise UserError(f"{name}: {error}") from error


def template_of(version: Version) -> TextTemplate:
    """A version insists on the fields that its training named, and not on the default ones."""
    return TextTemplate(version.provenance.fields, bool(version.provenance.recipe["fields"]))


def own_fields(lineup: Lineup, store: Store) -> list[str]:
    """The fields of the systems that have their own template."""
    fields: list[str] = []
    for name, system in (lineup.systems | lineup.stages).items():
        with suppress(UserError):  # Planning reports it, beside every other problem.
            template = _template(system, registered_version(name, system, store))
            fields += template.fields if template else ()
    return fields


def _template(system: System, version: Version | None) -> TextTemplate | None:
    if version:
        return template_of(version)
    return TextTemplate.of(text_fields(DataSpec(fields=system.fields))) if system.fields else None
