"""Failures of disks, databases and MLflow, as errors that a user can act on."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from esci_mlops._plumbing.secrets import holds_secret, redacted
from esci_mlops.core.errors import UserError

_AGAIN = "then run the same command again. Answers and trials so far are kept."
_MLFLOWS_STORE = "MLflow's store (mlflow.db, unless you named another)"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Named, because importing these takes a second.
_STORE_ERRORS = {"mlflow.exceptions", "sqlalchemy.exc", "sqlite3", "optuna.exceptions"}
_SQLITE_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another program holds a lock on {}. Close it or let it finish",
    sqlite3.SQLITE_FULL: "The disk of {} is full. Free some space",
    sqlite3.SQLITE_IOERR: "The disk of {} is full or failing. Free some space",
    sqlite3.SQLITE_READONLY: "There is no permission to write {}. Grant it",
    sqlite3.SQLITE_CANTOPEN: "There is no way to open {}. Check its path and permissions",
    sqlite3.SQLITE_CORRUPT: "There is damage in {}. Restore it from a copy",
    sqlite3.SQLITE_NOTADB: "There is no database in {}. Restore it, or name another file",
}


@contextmanager
def as_user_errors(store: str | None = None) -> Iterator[None]:
    """Let nothing out but a `UserError`, an interrupt or a fault of ours, and no secret in any."""
    try:
        yield
    except Exception as error:
        message = None if isinstance(error, UserError) else _message_for(error, store)
        for link in _chain(error):
            link.args = tuple(redacted(a) if isinstance(a, str) else a for a in link.args)
        # Some errors make their text from more than their arguments.
        cause = None if any(holds_secret(str(link)) for link in _chain(error)) else error
        if message:
            raise UserError(redacted(message)) from cause
        if isinstance(error, UserError) and not cause:
            raise error from None
        raise


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """For torch, safetensors and tokenizers, which report a full disk as a general error."""
    try:
        yield
    except Exception as error:
        raise UserError(
            f"Cannot write to {folder}: {error}\nFree some space there, {_AGAIN}"
        ) from error


def is_of_a_store(error: Exception) -> bool:
    return any(kind.__module__ in _STORE_ERRORS for kind in type(error).__mro__)


def _message_for(error: Exception, store: str | None) -> str | None:
    """None for a fault of ours, which keeps its traceback."""
    of_a_store = is_of_a_store(error)
    if isinstance(error, BrokenPipeError) or not (of_a_store or isinstance(error, OSError)):
        return None
    of_mlflow = type(error).__module__.startswith("mlflow")
    store = store or (_MLFLOWS_STORE if of_mlflow else "the database in use")
    for link in _chain(error):
        # The lowest byte of SQLite's code is the kind of failure.
        if remedy := _SQLITE_REMEDIES.get(getattr(link, "sqlite_errorcode", 0) & 0xFF):
            return f"{remedy.format(store)}, {_AGAIN}"
        if isinstance(link, OSError) and link.errno in _NO_ROOM:
            return f"A disk is full: {link}. Free some space, {_AGAIN}"
    if of_a_store:
        return f"{error}\nCheck {store}, {_AGAIN}"
    return f"{error}. Check the path, its permissions and the free space."


def _chain(error: BaseException | None) -> list[BaseException]:
    """An error and those that led to it."""
    links: list[BaseException] = []
    while error and error not in links:
        links.append(error)
        error = error.__cause__ or error.__context__
    return links
