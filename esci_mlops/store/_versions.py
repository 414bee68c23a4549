"""Finding a registered version, and reading what it carries."""

import json
import re
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from esci_mlops._plumbing.environment import home
from esci_mlops._plumbing.secrets import redacted_values
from esci_mlops._plumbing.store_address import without_password
from esci_mlops.core.commands import command_text
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.store._store import Store

CHAMPION = "champion"
CHALLENGER = "challenger"

FORMAT = 2
PROVENANCE_FILE = "provenance.json"
CHECKPOINT_FOLDER = "checkpoint"

_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/@]+)|/(?P<number>\d{1,9}|latest))")


@dataclass(frozen=True)
class Provenance:
    """How a version was made. It is stored among the model's files, so it travels with them.

    Attributes:
        base: The `model` that training started from, its `revision`, and whether it `can_rank`.
        fields: Those that made the product text, each with the words that stand before it.
        gains: Its classes. A student that learnt no label has none, and gives one score.
        seen_queries: Hashes of the training and validation queries of itself, its ancestors and
            its teachers.
        teachers: The settings of each system that taught it. Format 1 had none.
    """

    recipe: dict[str, Any]
    base: dict[str, Any]
    data: str
    data_sha256: dict[str, str]
    fields: dict[str, str]
    gains: dict[str, float]
    metrics: dict[str, float]
    cost: dict[str, float]
    seen_queries: list[str]
    teachers: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT

    def write(self, path: Path) -> None:
        content = asdict(self) | redacted_values({"recipe": self.recipe, "teachers": self.teachers})
        path.write_text(json.dumps(content, indent=2, ensure_ascii=False), "utf-8")


class Version:
    """One version of a registered model. Its files are fetched when they are first needed."""

    def __init__(self, store: Store, entry: ModelVersion) -> None:
        self.name: str = entry.name
        self.number = str(entry.version)
        self.uri = f"models:/{self.name}/{self.number}"
        self.run_id = entry.run_id or ""
        self.tags: dict[str, str] = entry.tags
        self._store = store
        self._created = entry.creation_timestamp

    @cached_property
    def provenance(self) -> Provenance:
        path = self._folder / "artifacts" / PROVENANCE_FILE
        if not path.exists():
            raise UserError(
                f"{self.uri} has no {PROVENANCE_FILE} in {self._folder}. If `train` made it, "
                "restore the store's artifact folder. Otherwise name its checkpoint's folder as "
                "the `model` of a cross-encoder in a plan."
            )
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise UserError(f"{self.uri} is from a later esci-mlops. Upgrade to use it.")
        return Provenance(**stored)

    @property
    def checkpoint(self) -> Path:
        return self._folder / "artifacts" / CHECKPOINT_FOLDER

    @cached_property
    def _folder(self) -> Path:
        client = self._store.client
        location = client.get_model_version_download_uri(self.name, self.number)
        if is_local_uri(location, is_tracking_or_registry_uri=False):
            return Path(local_file_uri_to_path(location))
        # A number comes round again if the model is deleted, or in another registry.
        kept = home() / "versions" / f"{self.run_id}-{self._created}"
        kept.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{kept}.lock"), TemporaryDirectory(dir=kept.parent) as partial:
            if not kept.exists():
                copy = f"{partial}/model"
                Path(
                    download_artifacts(location, dst_path=copy, tracking_uri=self._store.uri)
                ).rename(kept)
        return kept


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store

    def model(self, name: str) -> RegisteredModel:
        if not self._store.exists:
            raise self._no_model(name, [])
        try:
            return self._store.client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        raise self._no_model(name, [m.name for m in self._store.client.search_registered_models()])

    def resolve(self, uri: str) -> Version:
        """The version that `models:/NAME@ALIAS`, `/NUMBER` or `/latest` stands for now."""
        if not (parts := _URI.fullmatch(uri)):
            raise UserError(
                f"Cannot read {uri!r}. Write models:/NAME@ALIAS, models:/NAME/NUMBER or "
                "models:/NAME/latest."
            )
        name, alias, number = parts.group("name", "alias", "number")
        model = self.model(name)
        numbers = [int(version.version) for version in model.latest_versions]
        if not numbers:
            raise UserError(f"{name} has no version. Make one with: {_train(name)}")
        if "latest" in (alias, number):
            number = max(numbers)
        elif not (number := number or model.aliases.get(alias)):
            raise UserError(
                f"{name} has no @{alias}. `train` sets @{CHALLENGER} and `promote` moves it to "
                f"@{CHAMPION}; the latest version is models:/{name}/{max(numbers)}."
            )
        if version := self.numbered(name, str(number)):
            return version
        raise UserError(f"{name} has no version {number}. Its latest is {max(numbers)}.")

    def numbered(self, name: str, number: str) -> Version | None:
        try:
            return Version(self._store, self._store.client.get_model_version(name, number))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def latest(self, name: str) -> Version | None:
        try:
            entries = self._store.client.get_registered_model(name).latest_versions
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        numbers = [int(entry.version) for entry in entries]
        return self.numbered(name, str(max(numbers))) if numbers else None

    def aliased(self, name: str, alias: str) -> Version | None:
        number = self.model(name).aliases.get(alias)
        return self.numbered(name, str(number)) if number else None

    def _no_model(self, name: str, known: list[str]) -> UserError:
        problem = f"{without_password(self._store.uri)} has no registered model."
        return UserError(
            f"{unknown('registered model', name, known) if known else problem} Check "
            f"MLFLOW_TRACKING_URI, or make one with: {_train(name)}"
        )


def _train(name: str) -> str:
    return command_text("train", name=name)
