"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

_FORMULA_START = r"^(\s*[=+\-@＝＋－＠])"  # Japanese Excel runs the full-width signs too.


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table, with an apostrophe before any text that would run as a formula."""
    inert = table.replace(_FORMULA_START, r"'\1", regex=True)
    inert.columns = table.columns.astype(str).str.replace(_FORMULA_START, r"'\1", regex=True)
    # With this line ending, a cell that holds either of its characters is quoted.
    text = inert.to_csv(index=False, lineterminator="\r\n")
    # Excel needs the byte-order mark to read anything beyond ASCII.
    path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
