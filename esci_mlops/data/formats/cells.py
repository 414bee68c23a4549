"""What every file reader gives: cells as text, in batches, indexed by the number that a user
would look the row up by."""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TextIO

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.limits import MAX_COLUMNS, MAX_LINE_CHARACTERS

BATCH_ROWS = 20_000
BATCH_CHARACTERS = 30_000_000

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Cells:
    """
    Attributes:
        batches: At least one, with the file's own headers.
        decimal_comma: The file's separator shows that a comma in a number is a decimal one.
    """

    batches: Iterable[pd.DataFrame]
    account: list[str] = field(default_factory=list)
    decimal_comma: bool = False
    headerless: bool = False


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeError:
        raise not_utf8(path) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Get it again.") from None


def lines_of(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise UserError(
                    f"{path}, line {number} is past the limit of {MAX_LINE_CHARACTERS:,} "
                    "characters. Shorten its text, and write one row a line."
                )
            yield line


def batched(
    header: Sequence[str], rows: Iterable[Row], path: Path, unit: str = "line"
) -> Iterator[pd.DataFrame]:
    """Numbered rows as tables. Blank rows are left out, and short ones filled."""
    require_few_columns(len(header), path)
    width, size = len(header), 0
    batch: dict[int, list[str]] = {}
    for number, row in rows:
        text = "".join(row)
        if not text or text.isspace():
            continue
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise UserError(
                    f"{path}, {unit} {number} has {len(row)} cells, but the header has {width}. "
                    "Put quotes around text that holds the separator."
                )
            row = row[:width] + [""] * (width - len(row))
        batch[number] = row
        size += len(text) + width
        if len(batch) == BATCH_ROWS or size > BATCH_CHARACTERS:
            yield _table(header, batch, unit)
            batch, size = {}, 0
    yield _table(header, batch, unit)


def require_few_columns(count: int, path: Path) -> None:
    if count > MAX_COLUMNS:
        raise UserError(
            f"{path} is past the limit of {MAX_COLUMNS:,} columns. Remove those not needed."
        )


def not_utf8(path: Path) -> UserError:
    return UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', as .xlsx or as Parquet.")


def empty_file(path: Path) -> UserError:
    return UserError(f"{path} is empty. Export it again, with a header and its rows.")


def _table(header: Sequence[str], batch: dict[int, list[str]], unit: str) -> pd.DataFrame:
    index = pd.Index(list(batch), dtype="int64", name=unit)
    return pd.DataFrame(list(batch.values()), index=index, columns=list(header), dtype="str")
