"""The sheet that raters fill in, for a spreadsheet or a labelling tool."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal
from xml.sax.saxutils import quoteattr

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.core.collection import Collection
from esci_mlops.core.designs import FOUR_WAY
from esci_mlops.core.draws import UNRATABLE
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.judgements import Judgements
from esci_mlops.core.pairs import NO_LOCALE

Tool = Literal["quepid", "label-studio"]
Scale = dict[str, str]

_MOST_GRADES = 11
_WIDTHS = {"query": 28, "product_id": 16, "title": 50, "details": 90, "label": 14}
_WHEN_UNRATABLE = "You cannot tell from what is shown. Choose this rather than leave a blank."


def scale_of(judgements: Judgements) -> Scale:
    """The labels that a rater may give, best first, and what each means."""
    labels = list(judgements.gains) or (["3", "0"] if judgements.gain_rule else FOUR_WAY.keys)
    if set(labels) == set(FOUR_WAY.keys):
        return {one.key: one.description.partition(": ")[2] for one in FOUR_WAY.options}
    if judgements.gain_rule:  # Averaged ratings are no grades to choose from.
        ratings = list(map(float, labels))
        top, bottom = math.ceil(max(ratings)), math.floor(min(ratings))
        bottom = 0 if bottom == top else min(bottom, 1)
        step = math.ceil((top - bottom + 1) / _MOST_GRADES)
        labels = list(map(str, range(top, bottom - 1, -step)))
    ends = {labels[-1]: "the worst match.", labels[0]: "the best match."}
    return {label: ends.get(label, "between the labels around it.") for label in labels}


def sheet_of(draw: pd.DataFrame, collection: Collection) -> pd.DataFrame:
    """A draw's rows in their order. Nothing in them shows a system, a rank or a guess."""
    pairs = draw[draw["row"] > 0].sort_values("row", ignore_index=True)
    sheet = pairs[["query", "product_id"]].assign(
        title=collection.titles_of(pairs), details=collection.texts_of(pairs), label=""
    )
    if collection.queries.duplicated(["locale", "query"]).any():
        sheet["query_id"] = pairs["query_id"]
    if (pairs["locale"] != NO_LOCALE).any():
        sheet["locale"] = pairs["locale"]
    return sheet


def writer_of(path: Path, tool: str | None) -> Callable[[pd.DataFrame, Scale, Path], None]:
    tools = {"quepid": _write_book, "label-studio": _write_tasks}
    suffix = path.suffix.lower()
    if tool is not None and tool not in tools:
        raise UserError(unknown("tool", tool, tools))
    if tool and suffix == ".json":
        return tools[tool]
    if not tool and suffix in (".csv", ".xlsx"):
        return _write_workbook if suffix == ".xlsx" else lambda sheet, _, to: write_csv(sheet, to)
    raise UserError(
        f"Cannot write the sheet as {path.name}. End `out=` in .xlsx or .csv; or end it in .json, "
        "and give `tool=quepid` or `tool=label-studio`."
    )


def _write_workbook(sheet: pd.DataFrame, scale: Scale, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book, wrapped = Workbook(write_only=True), Alignment(wrap_text=True, vertical="top")

    def page(name: str, table: pd.DataFrame, widths: list[int]) -> Any:
        def cell(text: str, header: bool = False) -> Any:
            made = WriteOnlyCell(new, ILLEGAL_CHARACTERS_RE.sub(" ", text) or None)
            # As text, nothing runs as a formula, and an id keeps its zeros.
            made.data_type, made.number_format, made.alignment = "s", "@", wrapped
            if header:
                made.font = Font(bold=True)
            return made

        new = book.create_sheet(name)
        new.freeze_panes = "A2"
        for letter, width in zip("ABCDEFG", widths, strict=False):
            new.column_dimensions[letter].width = width
        new.append([cell(str(header), header=True) for header in table.columns])
        for row in table.itertuples(index=False):
            new.append(list(map(cell, row)))
        return new

    meanings = pd.DataFrame((scale | {UNRATABLE: _WHEN_UNRATABLE}).items())
    choices = DataValidation(
        type="list",
        formula1=f"Labels!$A$2:$A${len(meanings) + 1}",
        sqref=f"E2:E{len(sheet) + 1}",
        prompt="Work from the top down, without sorting. The sheet Labels explains each label.",
        showInputMessage=True,
        showErrorMessage=True,
    )
    page("Pairs", sheet, list(_WIDTHS.values())).data_validations.append(choices)
    page("Labels", meanings.set_axis(["choice", "meaning"], axis=1), [14, 110])
    book.save(path)


def _write_book(sheet: pd.DataFrame, scale: Scale, path: Path) -> None:
    """Quepid's scale is of whole numbers, so each pair says which label each stands for."""
    labels = list(scale)[::-1]
    numbers = list(map(int, labels)) if all(map(str.isdecimal, labels)) else range(len(labels))
    names = dict(zip(map(str, numbers), labels, strict=True))
    pairs = [
        {
            "query_text": row["query"],
            "doc_id": row["product_id"],
            "position": 1,  # Quepid hands out small positions first.
            "document_fields": {name: row[name] for name in ("title", "details")},
            "options": {name: row[name] for name in ("query_id", "locale") if name in row}
            | {"labels": names},
        }
        for row in sheet.to_dict("records")
    ]
    book = {"name": path.stem, "show_rank": False, "support_implicit_judgements": False}
    scales = {"scale": list(numbers), "scale_with_labels": names}
    _write_json(book | scales | {"query_doc_pairs": pairs}, path)


def _write_tasks(sheet: pd.DataFrame, scale: Scale, path: Path) -> None:
    """Label Studio's tasks, and beside them the labelling interface that shows them."""
    _write_json([{"data": row} for row in sheet.drop(columns="label").to_dict("records")], path)
    choices = "".join(
        f"    <Choice value={quoteattr(label)} hint={quoteattr(meaning)}/>\n"
        for label, meaning in (scale | {UNRATABLE: _WHEN_UNRATABLE}).items()
    )
    path.with_name(f"{path.name}.xml").write_text(
        '<View>\n  <Header value="$query"/>\n  <Text name="product" value="$title"/>\n'
        '  <Text name="details" value="$details"/>\n'
        f'  <Choices name="label" toName="product" required="true">\n{choices}  </Choices>\n'
        "</View>\n",
        "utf-8",
    )


def _write_json(content: Any, path: Path) -> None:
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8")
