"""Files, plain, gzipped or in a zip, as bytes or as text."""

import gzip
import shlex
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import IO, TextIO, cast

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.limits import MAX_LINE_CHARACTERS, MAX_TEXT_BYTES, MAX_WHOLE_FILE_BYTES

File = Path | zipfile.Path

_JSON = (".json", ".jsonl", ".ndjson")


def suffix_of(file: File) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def zipped_files(path: Path) -> list[File]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise _damaged(path, error) from None
    members = [member for member in archive.infolist() if not member.is_dir()]
    # The library stops at the size that a member declares, so a false one gains nothing.
    if sum(member.file_size for member in members) > MAX_TEXT_BYTES:
        raise UserError(
            f"{path} unpacks to more than the limit of {MAX_TEXT_BYTES // 10**9} GB. "
            "Export only the rows and columns that are needed."
        )
    return [zipfile.Path(archive, member.filename) for member in members]


@contextmanager
def open_bytes(file: File, gunzip: bool = True) -> Iterator[IO[bytes]]:
    try:
        stored = file.open("rb")
    except (RuntimeError, zipfile.BadZipFile) as error:  # A password, or a rare compression.
        raise UserError(f"{file} cannot be unpacked ({error}). Unzip it yourself.") from None
    try:
        gzipped = gunzip and file.name.lower().endswith(".gz")
        with stored, gzip.open(stored) if gzipped else stored as content:
            yield cast(IO[bytes], content)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise _damaged(file, error) from None


def seekable(file: File) -> Path | BytesIO:
    """For readers that jump about in a file, which is slow inside a zip."""
    if isinstance(file, Path):
        return file
    with open_bytes(file, gunzip=False) as stored:
        content = stored.read(MAX_WHOLE_FILE_BYTES + 1)
    if len(content) > MAX_WHOLE_FILE_BYTES:
        raise UserError(
            f"{file} is past the limit of {MAX_WHOLE_FILE_BYTES // 10**6} MB for such a file in a "
            "zip. Unzip it."
        )
    return BytesIO(content)


def encoding_of(file: File, given: str | Mapping[str, str] | None) -> str | None:
    """The user's. One that names no file is not meant for JSON, which is UTF-8 by definition."""
    if isinstance(given, Mapping):
        return next((given[name] for name in given if Path(name).name == file.name), None)
    return None if suffix_of(file) in _JSON else given


@contextmanager
def open_text(file: File, encoding: str | None, errors: str = "strict") -> Iterator[TextIO]:
    try:
        with open_bytes(file) as stored:
            yield TextIOWrapper(stored, encoding or "utf-8-sig", errors, newline="")
    except UnicodeError:
        line = _first_undecodable(file, encoding) if errors == "strict" else 1
        raise wrongly_encoded(file, encoding, line) from None


def lines_of(file: File, encoding: str | None) -> Iterator[str]:
    with open_text(file, encoding) as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise UserError(
                    f"{file}, line {number} is past the limit of {MAX_LINE_CHARACTERS:,} "
                    "characters. Shorten its text, and write one row a line."
                )
            yield line


def wrongly_encoded(file: File, encoding: str | None, line: int) -> UserError:
    return UserError(
        f"{file}, line {line} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or name "
        f"its encoding, as in `encoding={shlex.quote(f'{file.name}=cp1252')}`. Excel's plain CSV "
        "is cp1252 (cp932 in Japan), and its Unicode text is utf-16."
    )


def _first_undecodable(file: File, encoding: str | None) -> int:
    """Text is decoded in blocks, so the error itself does not know its line."""
    with open_text(file, encoding, "replace") as text:
        lines = enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), ""), 1)
        return next((number for number, line in lines if "\N{REPLACEMENT CHARACTER}" in line), 1)


def _damaged(file: File, error: Exception) -> UserError:
    kind = "gzip" if file.name.lower().endswith(".gz") else "zip"
    return UserError(f"{file} is not a whole {kind} file ({error}). Get it again.")
