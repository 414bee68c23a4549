"""A file's cells as text, by the reader that its name calls for."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from esci_mlops.core.errors import UserError
from esci_mlops.core.text import as_cell
from esci_mlops.data.formats.cells import BATCH_ROWS, Cells
from esci_mlops.data.formats.json_files import read_json, read_json_lines
from esci_mlops.data.formats.schema import Schema
from esci_mlops.data.formats.text_files import read_text
from esci_mlops.data.formats.workbooks import read_workbook
from esci_mlops.data.sources import InMemory

_LFS_POINTER = b"version https://git-lfs"


def read_cells(path: Path | InMemory, schema: Schema) -> Cells:
    if isinstance(path, InMemory):
        return Cells([_frame_as_text(path.frame)])
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise UserError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    readers = {
        ".parquet": _read_parquet,
        ".xlsx": read_workbook,
        ".xlsm": read_workbook,
        ".json": read_json,
        ".jsonl": read_json_lines,
        ".ndjson": read_json_lines,
    }
    return readers.get(Path(path.name.lower().removesuffix(".gz")).suffix, read_text)(path, schema)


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


def _read_parquet(path: Path, schema: Schema) -> Cells:
    return Cells(_parquet_batches(path, schema))


def _parquet_batches(path: Path, schema: Schema) -> Iterator[pd.DataFrame]:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            headers = file.schema_arrow.names
            used = {headers[n] for at in schema.select(headers, str(path)).values() for n in at}
            columns = [name for name in headers if name in used and "__index_level" not in name]
            done = 0
            for batch in file.iter_batches(BATCH_ROWS, columns=columns):
                cells = as_text(pa.table(batch))
                yield cells.set_axis(cells.index + done)
                done += len(cells)
            if not done:
                yield as_text(file.read(columns))
    except (pa.ArrowException, OSError) as error:
        raise UserError(
            f"{path} is not a readable Parquet file ({error}). Download or export it again."
        ) from None
