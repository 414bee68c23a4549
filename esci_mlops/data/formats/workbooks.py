"""Workbooks of Excel and LibreOffice."""

import re
import zipfile
from io import BytesIO
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import counted
from esci_mlops.data.formats.cells import Cells, batched, empty_file
from esci_mlops.data.formats.limits import MAX_SHEET_CELLS, MAX_WHOLE_FILE_BYTES
from esci_mlops.data.formats.opening import File, open_bytes, suffix_of
from esci_mlops.data.formats.schema import HEADER_ROWS, Schema

_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_ODS_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)(?=[\s/>])([^<>]*)")
_ODS_REPEATS = re.compile(rb"-repeated=.(\d{1,18})")


def read_workbook(path: File, schema: Schema) -> Cells:
    """The sheet whose header has the most names that we know."""
    knows_merges = suffix_of(path) != ".ods"  # The library cannot tell them there.
    try:
        with open_bytes(path) as file:
            content = BytesIO(file.read(MAX_WHOLE_FILE_BYTES + 1))
        _require_small(content, path)
        content.seek(0)
        with CalamineWorkbook.from_filelike(content) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=knows_merges)
                for name in book.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} is not a readable workbook ({error}). Save it as .xlsx, without a password."
        ) from None
    headers = {}
    for name, sheet in sheets.items():
        top = [list(map(_text, row)) for row in sheet.to_python(False, HEADER_ROWS)]
        if filled := [(number, row) for number, row in enumerate(top, 1) if any(row)]:
            headers[name] = max(filled, key=lambda numbered: schema.likeness(numbered[1]))
    if not headers:
        raise empty_file(path)

    usable = [name for name, (_, header) in headers.items() if schema.fits(header)]
    likeness = {name: schema.likeness(headers[name][1]) for name in usable or headers}
    best, *rivals = [name for name in likeness if likeness[name] == max(likeness.values())]
    if rivals and usable:
        raise UserError(
            f"{path}: the sheets {best!r} and {rivals[0]!r} could each be meant. "
            "Put all rows on one sheet, or save the one to read as its own file."
        )
    at, header = headers[best]
    account = []
    if len(headers) > 1:
        others = ", ".join(repr(name) for name in headers if name != best)
        account.append(f"Read the sheet {best!r} of {path.name}, and not {others}.")
    if at > 1:
        account.append(f"Skipped {counted(at - 1, 'row')} above the header of {path.name}.")
    below = enumerate(_filled(sheets[best], knows_merges)[at:], at + 1)
    return Cells(
        batched(header, ((n, list(map(_text, r))) for n, r in below), path, "row"), account
    )


def _filled(sheet: CalamineSheet, knows_merges: bool) -> list[list[Any]]:
    """A cell merged down over several rows, as a query often is, belongs to each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in (knows_merges and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _text(cell: Any) -> str:
    """A workbook keeps every number as a float, but an id of 12 is not `12.0`."""
    if not isinstance(cell, float) or not cell.is_integer():
        return str(cell)
    # It keeps 15 digits; any further ones would be invented.
    return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"


def _require_small(content: BytesIO, path: File) -> None:
    """The library holds a sheet's whole rectangle in memory, empty cells included."""
    too_large = UserError(
        f"{path} is past the limit of {MAX_WHOLE_FILE_BYTES // 10**6} MB for an unpacked "
        "workbook. Save the sheet as 'CSV UTF-8'."
    )
    if content.getbuffer().nbytes > MAX_WHOLE_FILE_BYTES:
        raise too_large
    if not zipfile.is_zipfile(content):  # An .xls sheet cannot have that many cells.
        return
    with zipfile.ZipFile(content) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin"))]
        if sum(part.file_size for part in parts) > MAX_WHOLE_FILE_BYTES:
            raise too_large
        for part in parts:
            with archive.open(part) as file:
                cells, last = (_ods_extent if part.filename == "content.xml" else _extent)(file)
            if cells > MAX_SHEET_CELLS:
                raise UserError(
                    f"{path}: a sheet reaches to {last}, past the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Clear the stray cells, or save it as 'CSV UTF-8'."
                )


def _extent(part: IO[bytes]) -> tuple[int, str]:
    last = _LAST_CELL.search(part.read(4000))
    letters, rows = last.groups() if last else (b"", b"0")
    columns = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(letters)))
    return columns * int(rows), (letters + rows).decode()


def _ods_extent(content: IO[bytes]) -> tuple[int, str]:
    """Such a file states no extent, and may repeat a cell any number of times."""
    row = column = filled = rows = columns = cells = 0
    for kind, attributes in _ODS_TAG.findall(content.read()):
        repeats = int(count[1]) if (count := _ODS_REPEATS.search(attributes)) else 1
        if kind == b"-cell":
            column += repeats
            if b"value-type" in attributes:
                rows, columns = row, max(columns, column)
                filled = rows * columns
        elif kind == b"-row":
            row, column = row + repeats, 0
        else:
            cells, row, filled, columns = cells + filled, 0, 0, 0
        if cells + filled > MAX_SHEET_CELLS:
            break
    return cells + filled, f"row {rows:,}, column {columns:,}"
