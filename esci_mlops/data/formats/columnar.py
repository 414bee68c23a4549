"""Parquet files and DataFrames, whose columns have types."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from esci_mlops.core.errors import UserError
from esci_mlops.core.text import as_cell
from esci_mlops.data.formats.cells import BATCH_ROWS, Cells
from esci_mlops.data.formats.layouts import positives
from esci_mlops.data.formats.opening import File, seekable
from esci_mlops.data.formats.records import batched_records
from esci_mlops.data.formats.schema import Schema
from esci_mlops.data.sources import InMemory


def read_frame(source: InMemory, schema: Schema) -> Cells:
    if schema.holds == "judgements" and positives.has_lists(source.frame.columns):
        rows = positives.rows(source.frame.to_dict("records"), schema)
        return Cells(batched_records(enumerate(rows, 1), schema, source))
    return Cells([_frame_as_text(source.frame)])


def read_parquet(path: File, schema: Schema) -> Cells:
    return Cells(_parquet_batches(path, schema))


def as_text(table: pa.Table) -> pd.DataFrame:
    """Arrow's cast keeps long integer ids exact, where a detour through floats would not."""
    columns = [_text(column).fill_null("") for column in table.columns]
    cells: pd.DataFrame = pa.table(columns, names=table.column_names).to_pandas()
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))


def _frame_as_text(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
    columns = []
    for _, column in frame.items():
        if column.dtype == object:  # Its cells may be of any mix of types.
            column = column.map(lambda cell: None if isinstance(cell, dict) else cell)
            column = column.map(partial(as_cell, ""), na_action="ignore").astype("str")
        columns.append(pa.array(column, from_pandas=True))
    return as_text(pa.table(columns, names=list(map(str, frame.columns))))


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        with suppress(pa.ArrowInvalid):  # One missing value makes pandas save ids as floats.
            column = column.cast(pa.int64())
    try:
        if pa.types.is_nested(column.type):
            column = pc.binary_join(column.cast(pa.list_(pa.string())), "\n")
        return column.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # An image or a record is no text.
        return pa.nulls(len(column), pa.large_string())


def _parquet_batches(path: File, schema: Schema) -> Iterator[pd.DataFrame]:
    try:
        with pq.ParquetFile(seekable(path), buffer_size=1 << 20, pre_buffer=False) as file:
            headers = file.schema_arrow.names
            if schema.holds == "judgements" and positives.has_lists(headers):
                records = (one for batch in file.iter_batches(1000) for one in batch.to_pylist())
                yield from batched_records(
                    enumerate(positives.rows(records, schema), 1), schema, path
                )
                return
            used = {headers[n] for at in schema.select(headers, str(path)).values() for n in at}
            columns = [name for name in headers if name in used and "__index_level" not in name]
            # Results without a score are in row order only if no other column could be one.
            others = [name for name in headers if name not in used and "__index_level" not in name]
            unread = dict.fromkeys(others if schema.holds == "results" else (), "")
            done = 0
            for batch in file.iter_batches(BATCH_ROWS, columns=columns):
                cells = as_text(pa.table(batch)).assign(**unread)
                yield cells.set_axis(cells.index + done)
                done += len(cells)
            if not done:
                yield as_text(file.read(columns))
    except (pa.ArrowException, OSError) as error:
        raise UserError(
            f"{path} is not a readable Parquet file ({error}). Download or export it again."
        ) from None
