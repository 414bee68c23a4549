"""Messages, tables and progress bars. Users' text is never read as markup."""

import logging
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from tqdm import tqdm

from esci_mlops.core.commands import with_flags
from esci_mlops.core.events import Progress, logger

_SECONDS_BETWEEN_LINES = 30


def _console() -> Console:
    # A log file has no edge to wrap at.
    width = None if sys.stdout.isatty() else 240
    return Console(markup=False, emoji=False, highlight=False, width=width)


def say(message: str = "") -> None:
    """Print without wrapping, so that links and commands can be copied whole."""
    with tqdm.external_write_mode():
        _console().print(with_flags(message), soft_wrap=True)


def show_links(links: Mapping[str, str]) -> None:
    if links:
        say("".join(f"\n{label + ':':<14} {text}" for label, text in links.items()))


def show_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[int] = (0,)
) -> None:
    """Print a table whose columns are right-aligned, but for those numbered in `left`."""
    columns = [
        Column(header, justify="left" if index in left else "right", overflow="fold")
        for index, header in enumerate(headers)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    say(f"\n{title}")
    _console().print(table)


class _Listener(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._bars: dict[Progress, tqdm[Any]] = {}
        self._last_lines: dict[Progress, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if not (task := getattr(record, "progress", None)):
            return say(record.getMessage())
        if not sys.stderr.isatty():
            return self._write_line(task)
        if task not in self._bars:
            self._bars[task] = _bar(task)
        self._bars[task].update(task.done - self._bars[task].n)
        if task.ended:
            self._bars.pop(task).close()

    def _write_line(self, task: Progress) -> None:
        """A log file cannot redraw a bar, so it gets a whole line now and then."""
        now = time.monotonic()
        if task.ended:
            self._last_lines.pop(task, None)
        elif now - self._last_lines.setdefault(task, now) >= _SECONDS_BETWEEN_LINES:
            self._last_lines[task] = now
            sys.stderr.write(f"{task.description}: {task.done:,} of {task.total:,} {task.unit}\n")


def _bar(task: Progress) -> "tqdm[Any]":
    """It appears only if the work lasts."""
    return tqdm(
        desc=task.description,
        total=task.total,
        initial=task.done,
        unit=f" {task.unit}",
        delay=1,
        mininterval=0.2,
        maxinterval=60,
        leave=False,
    )


@contextmanager
def listening() -> Iterator[None]:
    """Print what the library tells."""
    listener, level, propagate = _Listener(), logger.level, logger.propagate
    logger.addHandler(listener)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(listener)
        logger.setLevel(level)
        logger.propagate = propagate
