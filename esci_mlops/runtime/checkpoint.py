"""A model's files, on the hub or in a folder, pinned to one version."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import (
    hf_hub_download,
    is_offline_mode,
    snapshot_download,
    try_to_load_from_cache,
)

from esci_mlops.core.errors import UserError


@dataclass(frozen=True)
class Checkpoint:
    """
    Attributes:
        model: A hub name or a folder.
        revision: The hub's commit, or a SHA-256 of the folder's files.
    """

    model: str
    revision: str

    @classmethod
    def resolve(cls, model: str, revision: str | None = None) -> "Checkpoint":
        folder = Path(model).expanduser()
        if folder.is_dir():
            return cls(str(folder.absolute()), _hash_folder(folder))
        if folder.is_absolute() or model.startswith("."):
            raise UserError(f"There is no folder {model}. Give a checkpoint's folder or hub name.")
        if is_commit(revision):
            return cls(model, str(revision))
        # The hub's cache keeps each file in a folder named after its commit.
        return cls(model, _download(model, "config.json", revision).parent.name)

    @property
    def is_local(self) -> bool:
        return Path(self.model).is_absolute()

    @property
    def identity(self) -> dict[str, Any]:
        """A folder is known by its content, wherever it lies."""
        name = {} if self.is_local else {"model": self.model}
        return name | {"model_revision": self.revision}

    @property
    def location(self) -> dict[str, Any]:
        """The arguments of `from_pretrained`."""
        revision = None if self.is_local else self.revision
        return {"pretrained_model_name_or_path": self.model, "revision": revision}

    def file(self, name: str) -> Path:
        if not self.is_local:
            return _download(self.model, name, self.revision)
        if not (path := Path(self.model, name)).is_file():
            raise UserError(f"{self.model} has no {name}. Give the folder of a whole checkpoint.")
        return path

    def has(self, name: str) -> bool:
        if self.is_local:
            return Path(self.model, name).is_file()
        # The cache also remembers which files a commit lacks.
        if (cached := try_to_load_from_cache(self.model, name, revision=self.revision)) is not None:
            return isinstance(cached, str)
        try:
            return bool(self.file(name))
        except UserError as error:
            if is_offline_mode() or _is_not_found(error):
                return False
            raise

    def load(self, model_class: Any, optional: tuple[str, ...] = (), **options: Any) -> Any:
        """Weights that it lacks would be random, so only those that start as `optional` may."""
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()  # It would list the weights that are checked here.
        model, report = model_class.from_pretrained(
            **self.location, output_loading_info=True, trust_remote_code=False, **options
        )
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(optional)):
            raise UserError(
                f"{self.model} has no weights for {', '.join(missing[:3])}, so its scores would "
                "be noise. Give a checkpoint that was trained for this kind."
            )
        return model

    def folder(self) -> Path:
        """All of its files, downloaded if need be."""
        if self.is_local:
            return Path(self.model)
        return Path(snapshot_download(self.model, revision=self.revision))

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(**self.location, trust_remote_code=False)

    def problems(self) -> list[str]:
        """A pinned revision is taken on trust until now, so see that it can be had."""
        try:
            self.file("config.json")
        except UserError as error:
            return [str(error)]
        return []

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(self.read_json("config.json"))

    def require_room(self, max_length: int) -> None:
        limit = self.config.get("max_position_embeddings", max_length)
        if max_length > limit:
            raise UserError(f"{self.model} reads at most {limit} tokens. Lower `max_length`.")

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.file(name).read_bytes())
        except ValueError as error:
            raise UserError(f"{name} of {self.model} is damaged ({error}). Restore it.") from None


def is_commit(revision: str | None) -> bool:
    return bool(re.fullmatch("[0-9a-f]{8,40}", revision or ""))


def _download(model: str, name: str, revision: str | None) -> Path:
    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except Exception as error:  # The hub raises HTTP, file and validation errors alike.
        reason = next((line for line in str(error).splitlines() if line), type(error).__name__)
        raise UserError(
            f"Cannot get {name} of {model} from the Hugging Face hub: {reason} Check the name, "
            "the revision and the connection; a gated model needs `hf auth login`."
        ) from error


def _is_not_found(error: BaseException | None) -> bool:
    """A mirror's plain 404 comes wrapped in the same error as a lost connection."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return error is not None and (status == 404 or _is_not_found(error.__cause__))


def _hash_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    # sentence-transformers numbers the folders of a model's further layers.
    layers = folder.glob("[0-9]*_*/*") if (folder / "modules.json").exists() else []
    for path in [*sorted(folder.iterdir()), *sorted(layers)]:
        if path.is_file():
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
