"""What every file reader gives: cells as text, in batches, indexed by the number that a user
would look the row up by."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.limits import MAX_COLUMNS
from esci_mlops.data.formats.opening import File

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


def batched(
    header: Sequence[str], rows: Iterable[Row], path: File, unit: str = "line"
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


def require_few_columns(count: int, path: object) -> None:
    if count > MAX_COLUMNS:
        raise UserError(
            f"{path} is past the limit of {MAX_COLUMNS:,} columns. Remove those not needed."
        )


def empty_file(path: object) -> UserError:
    return UserError(f"{path} is empty. Export it again, with a header and its rows.")


def _table(header: Sequence[str], batch: dict[int, list[str]], unit: str) -> pd.DataFrame:
    index = pd.Index(list(batch), dtype="int64", name=unit)
    return pd.DataFrame(list(batch.values()), index=index, columns=list(header), dtype="str")
