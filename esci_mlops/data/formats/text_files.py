"""CSV and TSV files, and TREC's files without a header."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, dropwhile, islice

from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import counted
from esci_mlops.data.formats.cells import Cells, Row, batched, empty_file
from esci_mlops.data.formats.layouts import ranklib
from esci_mlops.data.formats.limits import MAX_CELL_CHARACTERS
from esci_mlops.data.formats.opening import File, encoding_of, lines_of, wrongly_encoded
from esci_mlops.data.formats.schema import HEADER_ROWS, Headerless, Schema, is_quepid_detail

_SEPARATORS = ",;\t|"
_QUEPID_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"(?=[,\r\n]|\Z)|[^,\r\n]+')
_CODE = re.compile(r"[^\s\d]*\d\S*")
_COMMENT = re.compile(r"#(?!\w)")  # But `#3` may be an id.


def read_text(path: File, schema: Schema) -> Cells:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    encoding = encoding_of(path, schema.encoding)
    account = [f"Read {path.name} as {encoding}."] if encoding else []
    rest = lines_of(path, encoding)
    top = list(islice(dropwhile(lambda line: line[1].isspace(), enumerate(rest, 1)), HEADER_ROWS))
    if not top:
        raise empty_file(path)
    first = top[0][0]
    if "\0" in top[0][1]:
        raise wrongly_encoded(path, encoding, first)
    lines: Iterable[str] = chain((line for _, line in top), rest)
    if schema.holds == "judgements" and any(ranklib.has_line(line) for _, line in top):
        return Cells(ranklib.batches(enumerate(lines, first), path), account, headerless=True)

    # The header is the line, and the separator the sign, that give the most names that we know.
    readings = [
        (_split(line[:100_000], separator), above, separator)
        for above, (_, line) in enumerate(top)
        for separator in _SEPARATORS
    ]
    header, above, separator = max(readings, key=lambda reading: schema.likeness(reading[0]))
    if schema.likeness(header) < 2:
        if form := _form_of([line.strip() for _, line in top], schema.headerless):
            rows = _matched_rows(lines, first, form, path)
            return Cells(batched(form.columns, rows, path), account, headerless=True)
        header, above, separator = max(readings, key=lambda reading: len(reading[0]))

    lines = islice(lines, above, None)
    if separator == "," and is_quepid_detail(top[above][1].split(",")):
        lines = StringIO(_QUEPID_CELL.sub(_quoted, "".join(lines)), newline="")
    rows = _csv_rows(iter(lines), first + above, separator, len(header), path)
    if above:
        account.append(f"Skipped {counted(above, 'line')} above the header of {path.name}.")
    return Cells(batched(next(rows)[1], rows, path), account, decimal_comma=separator == ";")


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _quoted(cell: re.Match[str]) -> str:
    """Quepid doubles every quote, but puts quotes around a cell only if it holds a comma."""
    return cell[0] if '"' in cell[0].replace('""', "") else f'"{cell[0]}"'


def _csv_rows(
    lines: Iterator[str], number: int, separator: str, width: int, path: File
) -> Iterator[Row]:
    """Many writers of tab-separated files never quote. So there, a line whose quotes do not work
    as quotes is read as it stands."""
    # The reader is strict, but spaces may follow a closing quote.
    padded = re.compile(rf'(?<!")("(?:"")*) +(?=[{separator}\r\n]|\Z)')
    of_the_row: list[str] = []
    again: Iterator[str] = iter(())

    def fed() -> Iterator[str]:
        for line in chain(again, lines):
            of_the_row.append(line)
            yield padded.sub(r"\1", line) if '" ' in line else line

    while True:
        try:
            for row in csv.reader(fed(), delimiter=separator, skipinitialspace=True, strict=True):
                if (count := len(of_the_row)) > 1 and _are_rows(of_the_row, separator, width):
                    raise csv.Error(f"a quote swallows the rows down to line {number + count - 1}")
                yield number, row
                number += count
                of_the_row.clear()
            return
        except csv.Error as error:
            if separator != "\t" or len(of_the_row[0]) > MAX_CELL_CHARACTERS:
                raise UserError(
                    f"{path}, line {number}: {error}. Check the quotes there: a cell that starts "
                    "with a quote must end with one, and have each quote inside it doubled."
                    + (" Or shorten the cell." if "limit" in str(error) else "")
                ) from None
        yield number, of_the_row[0].rstrip("\r\n").split("\t")
        number, again = number + 1, iter([*of_the_row[1:], *again])
        of_the_row.clear()


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether lines that quotes join into one row are whole rows by themselves."""
    if separator == "\t":
        whole = [line.count("\t") >= width - 1 for line in lines]
        return whole[0] and any(whole[1:])
    # Sellers list words between commas too, so the ids and numbers must line up as well.
    rows = [line.split(separator) for line in lines if not line.isspace()]
    if any(len(row) != width for row in rows):
        return False
    before = lines[0].partition('"')[0].count(separator)
    codes = [n for n in range(before) if _CODE.fullmatch(rows[0][n])]
    if codes:
        return all(_is_like(row[n], rows[0][n]) for row in rows for n in codes)
    return width > 2 and not any(f"{separator} " in line for line in lines)


def _is_like(cell: str, code: str) -> bool:
    """An id or a number of the same length, or with the same signs around its digits."""
    signs = {re.sub(r"[\d.]", "", one) for one in (cell, code)}
    return bool(_CODE.fullmatch(cell)) and (len(cell) == len(code) or len(signs) == 1)


def _form_of(top: list[str], forms: Iterable[Headerless]) -> Headerless | None:
    """Of those that the first line has, the one that most lines have."""
    lines = [line for line in top if line and not line.startswith("#")]
    lines = lines or [line for line in top if line and not _COMMENT.match(line)]
    if not lines:  # So long a comment is likeliest in the usual form.
        return next(iter(forms), None)
    return max(
        (form for form in forms if re.fullmatch(form.line, lines[0])),
        key=lambda form: sum(bool(re.fullmatch(form.line, line)) for line in lines),
        default=None,
    )


def _matched_rows(lines: Iterable[str], first: int, form: Headerless, path: File) -> Iterator[Row]:
    pattern = re.compile(form.line)
    for number, line in enumerate(map(str.strip, lines), first):
        if (cells := pattern.fullmatch(line)) and not (line[0] == "#" and _COMMENT.match(line)):
            yield number, list(cells.groups())
        elif line and line[0] != "#":
            raise UserError(
                f"{path}, line {number} is {line[:80]!r}, unlike the lines before it. "
                f"Write it as `{form.example}`; ids in such a file cannot hold spaces."
            )
