"""Where the MLflow store is, worked out without importing MLflow."""

import getpass
import hashlib
import os
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from urllib.parse import unquote

_SQLITE = "sqlite:///"
DEFAULT_UI_PORT = 5000
SECRET_PARAMETER_REMEDY = (
    "Give it in the environment instead: ESCI_MLOPS_STUDY_STORE for the whole of `study_store`, "
    "PGPASSWORD for PostgreSQL, or the variable that a system's `api_key_env` names."
)


def tracking_uri(chosen: str | None = None) -> str:
    """The store's URI. A SQLite path is made absolute, so that it holds in any folder."""
    uri = chosen or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlflow.db"
    path = uri.removeprefix(_SQLITE)
    return uri if path == uri or Path(path).is_absolute() else f"{_SQLITE}{Path(path).absolute()}"


def sqlite_file(uri: str) -> Path | None:
    if not uri.startswith(_SQLITE):
        return None
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0]))


def creation_lock(uri: str) -> AbstractContextManager[Any]:
    """Launches that meet a new SQLite store together would each try to create its tables."""
    from filelock import FileLock

    if not (file := sqlite_file(uri)):
        return nullcontext()
    name = hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:16]
    return FileLock(Path(gettempdir(), f"esci-mlops-{getpass.getuser()}-{name}.lock"))


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def without_password(uri: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", uri)


def ui_address(uri: str, port: int = DEFAULT_UI_PORT) -> str:
    """A tracking server's own address, or the one that the `ui` command serves."""
    return without_password(uri).rstrip("/") if is_server(uri) else f"http://127.0.0.1:{port}"
