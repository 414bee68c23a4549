"""Each pair's product text, from its fields."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import FIELD_PREFIX
from esci_mlops.core.text import (
    FINISHED_TEXT,
    KNOWN_FIELDS,
    MAX_CHARACTERS,
    STUDY_FIELDS,
    TextTemplate,
)
from esci_mlops.core.wording import counted, plain
from esci_mlops.data.cleaning.columns import text_fields
from esci_mlops.data.formats.cells import BATCH_ROWS
from esci_mlops.data.formats.tables import Table
from esci_mlops.data.spec import DataSpec

_ESCI_HEADERS = {"escilabel", "productbulletpoint"}
_TITLE_CHARACTERS = 200


def column_of(field: str) -> str:
    return field if field in KNOWN_FIELDS else FIELD_PREFIX + field


def template_of(table: Table, spec: DataSpec) -> TextTemplate:
    """The fields that the user chose, or else the usual ones that the table has."""
    if not spec.fields:
        described = ["description"] * ("description" in spec.columns | spec.catalog_columns)
        usual = [FINISHED_TEXT] if FINISHED_TEXT in table.rows else [*STUDY_FIELDS, *described]
        return TextTemplate.of((name for name in usual if name in table.rows), required=False)
    fields = text_fields(spec)
    if absent := [field for field in fields if column_of(field) not in table.rows]:
        where = ", ".join(map(str, spec.catalog)) or table.where
        raise UserError(f"{where} has no column {absent[0]!r}. Correct it in `fields=`.")
    headers = {field: table.headers.get(column_of(field), field) for field in fields}
    if table.headers.get("label") in headers.values():
        raise UserError("`fields=` names the label, which no system may see. Leave it out.")
    return TextTemplate({f: "" if f in KNOWN_FIELDS else f"{h}: " for f, h in headers.items()})


def described(table: Table, template: TextTemplate, spec: DataSpec) -> pd.DataFrame:
    """Each row's `title` and `product_text`, and the fields that other templates will need."""
    whole = [*template.fields, *spec.kept_fields, "title"] if spec.kept_fields else ["title"]
    texts = []
    for start in range(0, max(len(table.rows), 1), BATCH_ROWS):
        part = replace(table, rows=table.rows.iloc[start : start + BATCH_ROWS])
        fields = {name: its.tolist() for name, its in _fields(part, template.fields).items()}
        texts.append(pd.Series(template.texts(fields, len(part.rows)), dtype="str"))
    text, cells = pd.concat(texts).set_axis(table.rows.index), _fields(table, whole)
    kept = {FIELD_PREFIX + name: cells[name] for name in cells if spec.kept_fields}
    title = cells["title"] if "title" in cells else text.str[:_TITLE_CHARACTERS]
    return pd.DataFrame({"title": title, "product_text": text, **kept})


def notes_on(text: pd.Series) -> list[str]:
    lengths, notes = text.str.len(), []
    if cut := int((lengths == MAX_CHARACTERS).sum()):
        notes.append(f"{counted(cut, 'product text')} cut at {MAX_CHARACTERS:,} characters.")
    if empty := int((lengths == 0).sum()):
        notes.append(f"{counted(empty, 'pair')} without any product text.")
    return notes


def _fields(table: Table, names: Iterable[str]) -> dict[str, pd.Series]:
    """ESCI spells a missing field `nan` or `none`; in a shop's own file those are text."""
    cells = {name: table.rows[column_of(name)] for name in names if column_of(name) in table.rows}
    if _ESCI_HEADERS.isdisjoint(map(plain, table.headers.values())):
        return cells
    return {
        name: its.mask(its.str.fullmatch("nan|none", case=False), "") for name, its in cells.items()
    }
