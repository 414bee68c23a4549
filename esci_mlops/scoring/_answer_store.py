"""Answers and timings on disk, so that nothing is paid for twice.

A system's answers belong to a generation, and only the latest generation's are reused.
"""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from esci_mlops.core.events import tell
from esci_mlops.scoring._database import ANSWER_COLUMNS, TIMING_COLUMNS, USAGE_COLUMNS, Database
from esci_mlops.systems import Answers, Usage

_LISTED = "(SELECT value FROM json_each(?))"


class AnswerStore:
    """Unknown usage is stored as NULL. Reading creates no file."""

    def __init__(self, folder: Path | None) -> None:
        self._database = Database(folder)

    def close(self) -> None:
        self._database.close()

    def read(self, keys: list[str], generation: int, since: float) -> pd.DataFrame:
        """A row for each key, empty unless it was answered in that generation, and since then."""
        rows = self._select(
            f"* FROM answers WHERE key IN {_LISTED} AND generation = ? AND answered_at >= ?",
            [json.dumps(keys), generation, since],
        )
        table = pd.DataFrame(rows, columns=ANSWER_COLUMNS).set_index("key").reindex(keys)
        numbers = ["answered_at", "truncated", "invalid", *USAGE_COLUMNS]
        types = dict.fromkeys(ANSWER_COLUMNS[1:], object) | dict.fromkeys(numbers, float)
        return table.astype(types).reset_index(drop=True)

    def write(self, keys: Sequence[str], answers: Answers, device: str, generation: int) -> None:
        """Keep one request's answers, with its usage shared equally among them. A search costs
        the same however many it holds, so each keeps that of its whole request."""
        share = answers.usage * (1 / len(keys))
        share = replace(share, billed_searches=answers.usage.billed_searches)
        common = [device, time.time(), *map(float, share.amounts()), answers.model, generation]
        truncated, invalid = (
            map(bool, flags) if len(flags) else [False] * len(keys)
            for flags in (answers.truncated, answers.invalid)
        )
        values = (row.tobytes() for row in answers.values.astype("<f8"))
        rows = zip(keys, values, truncated, invalid, strict=True)
        self._insert("answers", ANSWER_COLUMNS, ([*row, *common] for row in rows if row[0]))

    def request_sizes(self, moments: Iterable[float]) -> dict[float, int]:
        """How many answers arrived at each moment, and so in one request."""
        query = f"answered_at, count(*) FROM answers WHERE answered_at IN {_LISTED} GROUP BY 1"
        return dict(self._select(query, [json.dumps(list(moments))]))

    def timings(self, keys: Sequence[str], generation: int, since: float) -> pd.DataFrame:
        rows = self._select(
            f"* FROM timings WHERE key IN {_LISTED} AND generation = ? AND timed_at >= ?",
            [json.dumps(keys), generation, since],
        )
        return pd.DataFrame(rows, columns=TIMING_COLUMNS).astype({"cpu_seconds": float})

    def write_timing(self, key: str, machine: str, usage: Usage, generation: int) -> None:
        row = [key, machine, time.time(), usage.seconds, usage.cpu_seconds, generation]
        self._insert("timings", TIMING_COLUMNS, [row])

    def generation(self, system: str) -> int:
        rows = self._select("generation FROM generations WHERE system = ?", [system])
        return int(rows[0][0]) if rows else 0

    def set_generation(self, system: str, generation: int) -> None:
        self._insert("generations", ["system", "generation"], [[system, generation]])

    def is_unfinished(self, system: str, job: str) -> bool:
        """Whether a fresh launch began this job, and no launch with it has ended well since."""
        return bool(self._select("1 FROM unfinished WHERE system = ? AND job = ?", [system, job]))

    def mark_unfinished(self, system: str, job: str) -> None:
        self._insert("unfinished", ["system", "job"], [[system, job]])

    def mark_finished(self, jobs: Iterable[tuple[str, str]]) -> None:
        with self._database.transaction() as database:
            database.executemany("DELETE FROM unfinished WHERE system = ? AND job = ?", jobs)

    def forget_unfinished(self, system: str) -> None:
        with self._database.transaction() as database:
            database.execute("DELETE FROM unfinished WHERE system = ?", [system])

    @contextmanager
    def claim(self, system: str, name: str) -> Iterator[None]:
        """Make another launch of the same system wait, and then reuse what this one paid for."""
        if not (folder := self._database.folder):
            yield
            return
        with self._database.transaction():  # Fail on an unusable store before anything is paid.
            lock = FileLock(folder / "locks" / system)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            tell(f"{name}: waiting for another launch that is asking the same system.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _select(self, query: str, values: Sequence[Any]) -> list[Any]:
        if not self._database.exists():
            return []
        with self._database.transaction() as database:
            return database.execute(f"SELECT {query}", values).fetchall()

    def _insert(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        marks = ", ".join("?" * len(columns))
        with self._database.transaction() as database:
            database.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)
