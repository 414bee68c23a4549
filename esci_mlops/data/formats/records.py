"""Objects, as JSON has them, as tables of text."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.cells import (
    BATCH_CHARACTERS,
    BATCH_ROWS,
    empty_file,
    require_few_columns,
)
from esci_mlops.data.formats.schema import Schema

Json = dict[str, Any]

# Numbers stay as they were written, so that ids keep every digit. NaN is pandas' missing value.
DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=lambda name: None if name == "NaN" else name
)
_NAMED_IN_MESSAGES = 50


def batched_records(
    records: Iterable[tuple[int, Json]], schema: Schema, path: object, unit: str = "record"
) -> Iterator[pd.DataFrame]:
    """A catalogue may have thousands of sparse keys. Of those that nothing reads, only a few are
    kept, for messages to list."""
    keys: dict[str, None] = {}
    is_read = lru_cache(100_000)(schema.knows)
    for batch in _batches(records):
        for record in batch.values():
            if not record.keys() <= keys.keys():
                for key in record:
                    if schema.slices or len(keys) < _NAMED_IN_MESSAGES or is_read(key):
                        keys[key] = None
                require_few_columns(len(keys), path)
        columns = {key: [record.get(key, "") for record in batch.values()] for key in keys}
        try:
            yield pd.DataFrame(columns, index=pd.Index(list(batch), name=unit), dtype="str")
        except UnicodeEncodeError as error:
            raise UserError(
                f"{path}: {error.object[:80]!r} holds half of a character. Correct that text."
            ) from None
    if not keys:
        raise empty_file(path)


def _batches(records: Iterable[tuple[int, Json]]) -> Iterator[dict[int, dict[str, str]]]:
    batch, size = {}, 0
    for number, record in records:
        cells = batch[number] = cells_of(record)
        size += sum(map(len, cells.values())) + 20 * len(cells)
        if len(batch) == BATCH_ROWS or size > BATCH_CHARACTERS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def cells_of(record: Json, nested: bool = True) -> dict[str, str]:
    """An inner object's keys become `outer.inner`, and a list becomes lines."""
    cells = {}
    for key, value in record.items():
        if isinstance(value, str):
            cells[key] = value
        elif isinstance(value, dict) and nested:
            for inner, text in cells_of(value, nested=False).items():
                cells[f"{key}.{inner}"] = text
        elif isinstance(value, list):
            cells[key] = "\n".join(item for item in value if isinstance(item, str))
        else:
            cells[key] = "" if value is None else json.dumps(value, ensure_ascii=False)
    return cells
