"""A file's cells as text, by the reader that its name calls for."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.cells import Cells
from esci_mlops.data.formats.columnar import read_frame, read_parquet
from esci_mlops.data.formats.json_files import read_json, read_json_lines
from esci_mlops.data.formats.layouts import SHEET_LAYOUTS
from esci_mlops.data.formats.opening import File, open_bytes, suffix_of, zipped_files
from esci_mlops.data.formats.schema import Schema
from esci_mlops.data.formats.text_files import read_text
from esci_mlops.data.formats.workbooks import read_workbook
from esci_mlops.data.formats.xml_feeds import read_feed
from esci_mlops.data.sources import InMemory

_READERS: dict[str, Callable[[File, Schema], Cells]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_text),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
    **dict.fromkeys([".xml", ".rss", ".atom"], read_feed),
    ".json": read_json,
    ".parquet": read_parquet,
}
_LFS_POINTER = b"version https://git-lfs"
_NOT_DATA = (".", "~$", "readme", "license", "licence")


def read_cells(source: File | InMemory, schema: Schema) -> Cells:
    cells = read_frame(source, schema) if isinstance(source, InMemory) else _read(source, schema)
    for layout, holds in SHEET_LAYOUTS.items():
        if schema.holds == holds:
            cells = replace(cells, batches=layout(cells.batches, schema))
    return cells


def files_of(source: File | InMemory) -> list[File | InMemory]:
    """The tables in a folder or a zip. Any other source stands for itself."""
    if not isinstance(source, Path):
        return [source]
    inside: list[File]
    if source.is_dir():
        paths = (path for path in source.rglob("*") if path.is_file())
        inside = [path for path in paths if "/." not in f"/{path.relative_to(source).as_posix()}"]
    elif source.is_file() and source.suffix.lower() == ".zip":
        inside = zipped_files(source)
    else:
        return [source]
    inside = sorted((f for f in inside if not f.name.lower().startswith(_NOT_DATA)), key=str)
    if len(inside) > 1:
        inside = [file for file in inside if suffix_of(file) in (*_READERS, ".zip")]
    if not inside:
        raise UserError(f"{source} holds no file that ends in {', '.join(_READERS)}. Check it.")
    return [table for file in inside for table in files_of(file)]


def _read(path: File, schema: Schema) -> Cells:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the file in it that is meant.")
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    file, *others = files_of(path)
    if others or isinstance(file, InMemory) or suffix_of(file) == ".zip":
        names = ", ".join(one.name for one in [file, *others][:6])
        raise UserError(f"{path} holds {names}. Unzip it, and give the file or folder to read.")
    with open_bytes(file, gunzip=False) as stored:
        if stored.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise UserError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    return _READERS.get(suffix_of(file), read_text)(file, schema)
