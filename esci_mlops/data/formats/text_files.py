"""CSV and TSV files, and TREC's files without a header."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, dropwhile, islice
from pathlib import Path

from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import counted
from esci_mlops.data.formats.cells import Cells, Row, batched, empty_file, lines_of, not_utf8
from esci_mlops.data.formats.limits import MAX_CELL_CHARACTERS
from esci_mlops.data.formats.schema import HEADER_ROWS, Headerless, Schema, is_quepid_detail

_SEPARATORS = ",;\t|"
_QUEPID_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"(?=[,\r\n]|\Z)|[^,\r\n]+')


def read_text(path: Path, schema: Schema) -> Cells:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    rest = lines_of(path)
    top = list(islice(dropwhile(lambda line: line[1].isspace(), enumerate(rest, 1)), HEADER_ROWS))
    if not top:
        raise empty_file(path)
    first = top[0][0]
    if "\0" in top[0][1]:
        raise not_utf8(path)
    lines: Iterable[str] = chain((line for _, line in top), rest)

    # The header is the line, and the separator the sign, that give the most names that we know.
    readings = [
        (_split(line[:100_000], separator), above, separator)
        for above, (_, line) in enumerate(top)
        for separator in _SEPARATORS
    ]
    header, above, separator = max(readings, key=lambda reading: schema.likeness(reading[0]))
    if schema.likeness(header) < 2:
        if (form := schema.headerless) and re.fullmatch(form.line, top[0][1].strip()):
            rows = _matched_rows(lines, first, form, path)
            return Cells(batched(form.columns, rows, path), headerless=True)
        header, above, separator = max(readings, key=lambda reading: len(reading[0]))

    lines = islice(lines, above, None)
    if separator == "," and is_quepid_detail(top[above][1].split(",")):
        lines = StringIO(_QUEPID_CELL.sub(_quoted, "".join(lines)), newline="")
    rows = _csv_rows(lines, first + above, separator, path)
    account = (
        [f"Skipped {counted(above, 'line')} above the header of {path.name}."] if above else []
    )
    return Cells(batched(next(rows)[1], rows, path), account, decimal_comma=separator == ";")


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _quoted(cell: re.Match[str]) -> str:
    """Quepid doubles every quote, but puts quotes around a cell only if it holds a comma."""
    return cell[0] if '"' in cell[0].replace('""', "") else f'"{cell[0]}"'


def _csv_rows(lines: Iterable[str], first: int, separator: str, path: Path) -> Iterator[Row]:
    # Strict, so that an open quote cannot swallow rows; but spaces may follow a closing one.
    padded = re.compile(rf'(?<!")("(?:"")*) +(?=[{separator}\r\n]|\Z)')
    trimmed = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True)
    number = first
    try:
        for row in reader:
            yield number, row
            number = first + reader.line_num
    except csv.Error as error:
        raise UserError(
            f"{path}, line {number}: {error}. Check the quotes there: a cell that starts with a "
            "quote must end with one, and have each quote inside it doubled."
            + (" Or shorten the cell." if "limit" in str(error) else "")
        ) from None


def _matched_rows(lines: Iterable[str], first: int, form: Headerless, path: Path) -> Iterator[Row]:
    pattern = re.compile(form.line)
    for number, line in enumerate(map(str.strip, lines), first):
        if cells := pattern.fullmatch(line):
            yield number, list(cells.groups())
        elif line:
            raise UserError(
                f"{path}, line {number} is {line[:80]!r}, unlike the lines before it. "
                f"Write it as `{form.example}`; ids in such a file cannot hold spaces."
            )
