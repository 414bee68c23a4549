"""JSON documents and JSON Lines."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.cells import Cells, empty_file
from esci_mlops.data.formats.limits import MAX_LINE_CHARACTERS, MAX_WHOLE_FILE_BYTES
from esci_mlops.data.formats.opening import File, encoding_of, lines_of, open_text
from esci_mlops.data.formats.records import DECODER, Json, batched_records
from esci_mlops.data.formats.schema import HEADER_ROWS, Schema
from esci_mlops.data.formats.wrappers import Route, route_to_rows


def read_json_lines(path: File, schema: Schema) -> Cells:
    with open_text(path, encoding_of(path, schema.encoding)) as file:
        if file.read(1) == "[":
            return read_json(path, schema)
    return _cells(_lines(path, schema), path, schema, "line")


def read_json(path: File, schema: Schema) -> Cells:
    with open_text(path, encoding_of(path, schema.encoding)) as file:
        first, further = file.readline(MAX_LINE_CHARACTERS), file.read(1000)
        if further.strip() and _is_object(first):
            return _cells(_lines(path, schema), path, schema, "line")
        text = first + further + file.read(MAX_WHOLE_FILE_BYTES)
    if len(text) > MAX_WHOLE_FILE_BYTES:
        raise UserError(
            f"{path} is past the limit of {MAX_WHOLE_FILE_BYTES // 10**6} MB for one JSON "
            "document. Save it as JSON Lines or Parquet."
        )
    if not first or text.isspace():
        raise empty_file(path)
    document = _decoded(text, path, 1)
    is_list = isinstance(document, list)
    return _cells(
        enumerate(document if is_list else [document], 1), path, schema, "record", is_list
    )


def _cells(
    values: Iterator[tuple[int, Any]], path: File, schema: Schema, unit: str, is_list: bool = True
) -> Cells:
    records = _objects(values, path, unit)
    top = list(islice(records, HEADER_ROWS))
    route = route_to_rows([record for _, record in top], schema, str(path), is_list)
    records = chain(top, records)
    if route.keys or route.layout:
        rows = _followed(route, (record for _, record in records), schema, path)
        records, unit = enumerate(rows, 1), "record"
    return Cells(batched_records(records, schema, path, unit), route.account(path.name))


def _followed(route: Route, records: Iterator[Json], schema: Schema, path: File) -> Iterator[Json]:
    try:
        yield from route.rows(records, schema)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} starts as {route.layout.name if route.layout else 'a list of objects'}, but "
            f"an entry is not laid out so ({error!r}). Export it again, or save it as CSV."
        ) from None


def _objects(
    values: Iterator[tuple[int, Any]], path: File, unit: str
) -> Iterator[tuple[int, Json]]:
    for number, value in values:
        if not isinstance(value, dict):
            raise UserError(
                f"{path}, {unit} {number} is {str(value)[:60]!r}, not a JSON object. "
                'Write each as {"name": value, ...}.'
            )
        yield number, value


def _is_object(line: str) -> bool:
    try:
        return isinstance(DECODER.decode(line), dict)
    except (ValueError, RecursionError):
        return False


def _lines(path: File, schema: Schema) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines_of(path, encoding_of(path, schema.encoding)), 1):
        if not line.isspace():
            yield number, _decoded(line.rstrip(), path, number)


def _decoded(text: str, path: File, line: int) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        near = text[max(error.pos - 20, 0) : error.pos + 20]
        raise UserError(
            f"{path}, line {line + error.lineno - 1} is not valid JSON near {near!r}: "
            f"{error.msg}. Correct it, or export the file again."
        ) from None
    except RecursionError:
        raise UserError(f"{path}, line {line} is nested too deeply. Flatten it.") from None
