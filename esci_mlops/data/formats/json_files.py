"""JSON Lines, JSON arrays, and the judgement lists of OpenSearch and Quepid."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.cells import (
    BATCH_CHARACTERS,
    BATCH_ROWS,
    Cells,
    empty_file,
    lines_of,
    open_text,
    require_few_columns,
)
from esci_mlops.data.formats.limits import MAX_WHOLE_FILE_BYTES
from esci_mlops.data.formats.schema import Schema

# Numbers stay as they were written, so that ids keep every digit. NaN is pandas' missing value.
_DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=lambda name: None if name == "NaN" else name
)


def read_json_lines(path: Path, schema: Schema) -> Cells:
    with open_text(path) as file:
        if file.read(1) == "[":
            return read_json(path, schema)
    return Cells(_batched(_lines(path), path, "line"))


def read_json(path: Path, schema: Schema) -> Cells:
    with open_text(path) as file:
        if _is_object(first := file.readline(100_000)) and file.read(1000).strip():
            return Cells(_batched(_lines(path), path, "line"))
        file.seek(0)
        text = file.read(MAX_WHOLE_FILE_BYTES + 1)
    if len(text) > MAX_WHOLE_FILE_BYTES:
        raise UserError(
            f"{path} is past the limit of {MAX_WHOLE_FILE_BYTES // 10**6} MB for one JSON "
            "document. Save it as JSON Lines or Parquet."
        )
    if not first or text.isspace():
        raise empty_file(path)
    try:
        records = list(_records(_decoded(text, path, 1)))
    except (AttributeError, KeyError, TypeError):
        raise UserError(
            f"{path} is not laid out as a judgement list. Export it again, with a query and "
            "ratings in each entry, or save it as CSV."
        ) from None
    return Cells(_batched(enumerate(records, 1), path, "record"))


def _is_object(line: str) -> bool:
    try:
        return isinstance(_DECODER.decode(line), dict)
    except (ValueError, RecursionError):
        return False


def _lines(path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines_of(path), 1):
        if not line.isspace():
            yield number, _decoded(line.rstrip(), path, number)


def _decoded(text: str, path: Path, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        near = text[max(error.pos - 20, 0) : error.pos + 20]
        raise UserError(
            f"{path}, line {line + error.lineno - 1} is not valid JSON near {near!r}: "
            f"{error.msg}. Correct it, or export the file again."
        ) from None
    except RecursionError:
        raise UserError(f"{path}, line {line} is nested too deeply. Flatten it.") from None


def _records(document: Any) -> Iterator[Any]:
    if isinstance(document, list):
        yield from document
    elif "judgmentRatings" in document:  # OpenSearch
        for entry in document["judgmentRatings"]:
            yield from ({"query": entry["query"], **rated} for rated in entry["ratings"] or [{}])
    elif "query_doc_pairs" in document:  # A Quepid book. Its judges' addresses are not read.
        for pair in document["query_doc_pairs"]:
            fields = pair.get("document_fields") or {}
            fields = fields if isinstance(fields, dict) else {}
            own = {"Case ID": "", "Query Text": pair["query_text"], "Doc ID": pair["doc_id"]}
            for judge, judged in enumerate(pair.get("judgements") or [{}]):
                yield fields | own | {"Rating": judged.get("rating"), "judge": str(judge)}
    elif "queries" in document:  # Quepid's ratings
        for entry in document["queries"]:
            for product, rating in (entry.get("ratings") or {"": None}).items():
                yield {"query": entry["query"], "docid": product, "rating": rating}
    else:
        yield document


def _batched(records: Iterator[tuple[int, Any]], path: Path, unit: str) -> Iterator[pd.DataFrame]:
    keys: dict[str, None] = {}
    while batch := dict(_flattened(islice(records, BATCH_ROWS), path, unit)):
        for record in batch.values():
            if not record.keys() <= keys.keys():
                keys.update(dict.fromkeys(record))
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


def _flattened(
    records: Iterable[tuple[int, Any]], path: Path, unit: str
) -> Iterator[tuple[int, dict[str, str]]]:
    size = 0
    for number, record in records:
        if not isinstance(record, dict):
            raise UserError(
                f"{path}, {unit} {number} is {str(record)[:60]!r}, not a JSON object. "
                'Write each as {"name": value, ...}.'
            )
        cells = _cells(record)
        yield number, cells
        size += sum(map(len, cells.values()))
        if size > BATCH_CHARACTERS:
            return


def _cells(record: dict[str, Any], nested: bool = True) -> dict[str, str]:
    """An inner object's keys become `outer.inner`, and a list becomes lines."""
    cells = {}
    for key, value in record.items():
        if isinstance(value, str):
            cells[key] = value
        elif isinstance(value, dict) and nested:
            for inner, text in _cells(value, nested=False).items():
                cells[f"{key}.{inner}"] = text
        elif isinstance(value, list):
            cells[key] = "\n".join(item for item in value if isinstance(item, str))
        else:
            cells[key] = "" if value is None else json.dumps(value, ensure_ascii=False)
    return cells
