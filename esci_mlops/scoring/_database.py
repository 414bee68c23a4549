"""The SQLite file of answers: its tables, its migration, and what its failures mean."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from esci_mlops.systems import UnavailableError, Usage

FORMAT = 2
USAGE_COLUMNS = [field.name for field in fields(Usage)]
_FORMAT_1_COLUMNS = ["key", "answer", "truncated", "invalid", "device", "answered_at"]
_ADDED_COLUMNS = {"model": "NULL", "generation": "0"}
ANSWER_COLUMNS = [*_FORMAT_1_COLUMNS, *USAGE_COLUMNS, *_ADDED_COLUMNS]
TIMING_COLUMNS = ["key", "machine", "timed_at", "seconds", "cpu_seconds", "generation"]

_TABLES = {
    "answers": [*_FORMAT_1_COLUMNS, *USAGE_COLUMNS, "PRIMARY KEY (key)"],
    "timings": [*TIMING_COLUMNS, "PRIMARY KEY (key, machine)"],
    "generations": ["system", "generation", "PRIMARY KEY (system)"],
    "unfinished": ["system", "job", "PRIMARY KEY (system, job)"],
}


class Database:
    """Threads and processes can share it. Without a folder, it is in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._path = folder / "answers.db" if folder else None
        self._lock = threading.Lock()

    def exists(self) -> bool:
        return self._path is None or self._path.exists()

    def close(self) -> None:
        with self._lock:
            if connection := vars(self).pop("_connection", None):
                connection.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection as connection:
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise UnavailableError(
                f"Cannot keep answers in {self._path}: {error}. {self._remedy(error)}"
            ) from error

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        with ExitStack() as setting_up:
            if self.folder:
                (self.folder / "locks").mkdir(parents=True, exist_ok=True)
                # Switching to write-ahead logging fails, rather than waits, if another is too.
                setting_up.enter_context(FileLock(self.folder / "locks" / "setup"))
            connection = sqlite3.connect(self._path or ":memory:", 120, check_same_thread=False)
            if connection.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise UnavailableError(
                    f"{self._path} is from a later esci-mlops. Upgrade to use it."
                )
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            _bring_up_to_date(connection)
        return connection

    def _remedy(self, error: Exception) -> str:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return (
                "The file is damaged. Put a backup in its place, or what the `.recover` command of "
                "sqlite3 can save from it. If you move it away instead, every answer that it held "
                "is asked for, and paid for, again."
            )
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return "Close the program that holds it open, then run the same command again."
        return (
            "Free some space and check that you may write there, then run the same command again. "
            "If you set ESCI_MLOPS_HOME to another folder, move this one's files there, or every "
            "answer is paid for again."
        )


def _bring_up_to_date(connection: sqlite3.Connection) -> None:
    """Each step can be repeated, so a migration that is cut short goes on the next time."""
    for table, columns in _TABLES.items():
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(columns)}) WITHOUT ROWID"
        )
    present = {row[1] for row in connection.execute("PRAGMA table_info(answers)")}
    for column, default in _ADDED_COLUMNS.items():
        if column not in present:
            connection.execute(f"ALTER TABLE answers ADD COLUMN {column} DEFAULT {default}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")
