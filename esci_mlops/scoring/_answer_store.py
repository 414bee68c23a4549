"""Answers on disk, so that nothing is paid for twice."""

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.systems import Answers, Pair, Scorer, UnavailableError, Usage

FORMAT = 1
USAGE_COLUMNS = [field.name for field in fields(Usage)]
_COLUMNS = ["key", "answer", "truncated", "invalid", "device", "answered_at", *USAGE_COLUMNS]
_KEYS_PER_QUERY = 10_000


def answer_keys(scorer: Scorer, design: Design, resend: int, pairs: Sequence[Pair]) -> list[str]:
    """A hash of all that can change each answer. An option's value cannot: it only weighs one."""
    options = [[option.key, option.description] for option in design.options]
    question = [design.type, design.instructions, options, scorer.wording(design)]
    shared = _hash([scorer.settings.kind, scorer.identity, question, resend])
    return [
        hashlib.sha256(shared + f"{len(query)}:{query}{text}".encode()).hexdigest()
        for query, text in pairs
    ]


def _hash(content: Any) -> bytes:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()


class AnswerStore:
    """A SQLite file that threads and processes can share. Unknown usage is stored as NULL."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / "answers.db"
        self._lock = threading.Lock()

    def read(self, keys: Sequence[str], since: float) -> pd.DataFrame:
        """The answers given at or after a time, indexed by key."""
        rows = []
        distinct = list(dict.fromkeys(keys)) if self._path.exists() else []
        for start in range(0, len(distinct), _KEYS_PER_QUERY):
            some = distinct[start : start + _KEYS_PER_QUERY]
            with self._transaction() as database:
                rows += database.execute(
                    f"SELECT * FROM answers WHERE answered_at >= ? AND key IN ({_marks(some)})",
                    [since, *some],
                ).fetchall()
        table = pd.DataFrame(rows, columns=_COLUMNS).set_index("key")
        return table.astype(dict.fromkeys(USAGE_COLUMNS, float))

    def write(self, keys: Sequence[str], answers: Answers, device: str) -> None:
        """Keep one batch, with its usage shared equally among its pairs. A search costs the same
        however many it holds, so each pair keeps that of its whole request."""
        share = answers.usage * (1 / len(keys))
        share = replace(share, billed_searches=answers.usage.billed_searches)
        common = [device, time.time(), *share.amounts()]
        never = [False] * len(keys)
        rows = zip(
            keys,
            (row.tobytes() for row in answers.values.astype("<f8")),
            answers.truncated or never,
            answers.invalid or never,
            strict=True,
        )
        with self._transaction() as database:
            database.executemany(
                f"INSERT OR REPLACE INTO answers VALUES ({_marks(_COLUMNS)})",
                ([*row, *common] for row in rows),
            )

    @contextmanager
    def claim(self, scorer: Scorer, name: str) -> Iterator[None]:
        """Make another launch of the same system wait, and then reuse what this one paid for."""
        with self._transaction():  # Fail on an unusable store before anything is paid.
            lock = FileLock(self._folder / "locks" / _hash(scorer.identity).hex())
        try:
            lock.acquire(timeout=0)
        except Timeout:
            tell(f"{name}: waiting for another launch that is asking the same system.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database as database:
                yield database
        except (sqlite3.Error, OSError) as error:
            raise UnavailableError(
                f"Cannot keep answers in {self._path}: {error}. Free some space or set "
                "ESCI_MLOPS_HOME to another folder, then run the same command again."
            ) from error

    @cached_property
    def _database(self) -> sqlite3.Connection:
        (self._folder / "locks").mkdir(parents=True, exist_ok=True)
        # Switching to write-ahead logging fails, rather than waits, if another process is too.
        with FileLock(self._folder / "locks" / "setup"):
            database = sqlite3.connect(self._path, timeout=120, check_same_thread=False)
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise UserError(f"{self._path} is from a later esci-mlops. Upgrade to use it.")
            database.executescript(f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS answers ({", ".join(_COLUMNS)}, PRIMARY KEY (key))
                    WITHOUT ROWID;
                PRAGMA user_version = {FORMAT};
            """)
        return database


def _marks(values: Sequence[Any]) -> str:
    return ", ".join("?" * len(values))
