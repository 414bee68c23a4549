"""Numbers in cells, with a decimal point or a decimal comma."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from esci_mlops.core.errors import UserError
from esci_mlops.data.formats.tables import Table


def decimal(sign: str = r"\.") -> str:
    return rf"[-+]?([0-9]+({sign}[0-9]*)?|{sign}[0-9]+)([eE][-+]?[0-9]+)?"


def with_decimal_points(table: Table, column: str) -> pd.Series:
    """A column with `2,5` as `2.5`. A sign that might group thousands is refused."""
    cells = table.rows[column].str.replace("\N{MINUS SIGN}", "-")
    commas = cells.str.contains(",", regex=False)
    if not commas.any():
        return cells
    commas &= cells.str.fullmatch(decimal(","))
    points = cells.str.contains(".", regex=False) & cells.str.fullmatch(decimal())
    grouped = cells.str.fullmatch(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
    settled = not points.any() and (table.decimal_comma or (commas & ~grouped).any())
    if commas.any() and grouped.any() and not settled:
        place, value = table.first(grouped, column)
        raise UserError(
            f"{place}: the {column} {value!r} may have decimals or thousands. "
            "Write the column with decimal points, and without thousands separators."
        )
    return cells.mask(commas, cells.str.replace(",", "."))


def numbers(table: Table, column: str) -> NDArray[np.float64]:
    """A column in which every cell must be a finite number."""
    cells = with_decimal_points(table, column)
    cells = cells.where(cells.str.fullmatch(decimal()), "nan").str.removeprefix("+")
    values: NDArray[np.float64] = np.array(pa.array(cells).cast(pa.float64()))
    if (bad := ~np.isfinite(values)).any():
        place, value = table.first(pd.Series(bad), column)
        raise UserError(
            f"{place}: the {column} {value[:80]!r} is not a finite number. "
            "Correct it, or remove the row."
        )
    return values
