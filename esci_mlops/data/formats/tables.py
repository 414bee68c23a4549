"""A file as a table of text under our column names."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import plain
from esci_mlops.data.formats.cells import Cells
from esci_mlops.data.formats.files import read_cells
from esci_mlops.data.formats.limits import MAX_ROWS, MAX_TEXT_BYTES
from esci_mlops.data.formats.opening import File
from esci_mlops.data.formats.schema import Schema
from esci_mlops.data.sources import InMemory


@dataclass(frozen=True)
class Table:
    """
    Attributes:
        rows: Text without spaces around it, indexed by the file's lines or rows.
        headers: What the file calls each of the columns.
        account: How it was read, in sentences.
        unread: The headers that the schema does not know.
    """

    rows: pd.DataFrame
    where: str
    headers: dict[str, str]
    account: tuple[str, ...] = ()
    decimal_comma: bool = False
    headerless: bool = False
    unread: tuple[str, ...] = ()

    def told(self, *lines: str) -> "Table":
        return replace(self, account=(*self.account, *lines))

    def place(self, row: Hashable) -> str:
        return f"{self.where}, {self.rows.index.name} {row}"

    def first(self, marked: pd.Series, column: str) -> tuple[str, str]:
        """The place of the first marked row, and its cell in a column."""
        position = int(marked.to_numpy().argmax())
        return self.place(self.rows.index[position]), self.rows[column].iloc[position]

    def require(self, column: str, because: str) -> None:
        if (empty := self.rows[column] == "").any():
            raise UserError(
                f"{self.first(empty, column)[0]} has {because} but no {column}. "
                "Fill it in, or remove the row."
            )

    def require_one(self, key: list[str], column: str, remedy: str) -> None:
        """Refuse rows that share a key and differ in a column, naming the first two."""
        rows = self.rows[[*key, column]]
        variants = rows.drop_duplicates()
        clashes = variants[variants.duplicated(key, keep=False)]
        if clashes.empty:
            return
        both = clashes[(clashes[key] == clashes[key].iloc[0]).all(axis=1)].head(2)
        shared = " and ".join(f"{name} {both[name].iloc[0]!r}" for name in key if name != "locale")
        one, other = (repr(value[:200]) for value in both[column])
        raise UserError(
            f"{self.where}, {rows.index.name}s {both.index[0]} and {both.index[1]} have the same "
            f"{shared} but differ in {column}: {one} and {other}. {remedy}"
        )


Filter = Callable[[pd.DataFrame], pd.DataFrame]


def read_table(path: File | InMemory, schema: Schema, keep: Filter | None = None) -> Table:
    """`keep` gives the rows to keep of each batch, so that the rest never fill the memory."""
    return standard_table(read_cells(path, schema), schema, str(path), keep)


def read_tables(
    files: Sequence[File | InMemory], schema: Schema, keep: Filter | None = None
) -> list[Table]:
    """Of several files, only one need have each header that the user names."""
    if len(files) == 1:
        return [read_table(files[0], schema, keep)]
    tables = [read_table(file, schema.of_several_files(), keep) for file in files]
    headers = {plain(header) for table in tables for header in table.headers.values()}
    for name, header in schema.chosen.items():
        if plain(header) not in headers and name not in schema.ignored:
            where = " and ".join(table.where for table in tables)
            raise UserError(f"{where} have no header {header!r}. Correct `{schema.option}=`.")
    return tables


def joined_tables(tables: Sequence[Table]) -> Table:
    """Several files' rows as one table. A column that a file lacks is empty there."""
    if len(tables) == 1:
        return tables[0]
    rows = pd.concat(
        table.rows.set_axis(table.rows.index.astype("str") + f" of {Path(table.where).name}")
        for table in tables
    ).fillna("")
    return replace(
        tables[0],
        rows=rows.rename_axis(str(tables[0].rows.index.name)),
        where=" and ".join(table.where for table in tables),
        headers={name: header for table in tables[::-1] for name, header in table.headers.items()},
        account=tuple(line for table in tables for line in table.account),
    )


def standard_table(cells: Cells, schema: Schema, where: str, keep: Filter | None = None) -> Table:
    headers: dict[str, str] = {}
    parts, count, size = [], 0, 0
    for batch in cells.batches:
        selected = schema.select(list(batch.columns), where)
        headers |= {name: batch.columns[at[0]].strip() for name, at in selected.items()}
        part = pd.DataFrame({n: _agreed(batch, n, at, schema, where) for n, at in selected.items()})
        part = part[(part != "").any(axis=1)]
        parts.append(keep(part) if keep else part)
        count += len(parts[-1])
        size += parts[-1].memory_usage().sum()
        if count > MAX_ROWS or size > MAX_TEXT_BYTES:
            raise UserError(
                f"{where} is past the limit of {MAX_ROWS:,} rows or {MAX_TEXT_BYTES // 10**9} GB "
                "of text. Export a sample of its queries."
            )
    rows = pd.concat(parts)
    if any(len(part.columns) < len(rows.columns) for part in parts):
        rows = rows.fillna("")
    unread = tuple(
        header for header in batch.columns if header.strip() and not schema.knows(header)
    )
    account = tuple(cells.account)
    return Table(rows, where, headers, account, cells.decimal_comma, cells.headerless, unread)


def _agreed(batch: pd.DataFrame, name: str, at: list[int], schema: Schema, where: str) -> pd.Series:
    column, *others = (batch.iloc[:, position].str.strip() for position in at)
    if any(not other.equals(column) for other in others):
        raise schema.ambiguous(name, [batch.columns[position].strip() for position in at], where)
    return column
