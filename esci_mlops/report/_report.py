"""A comparison made readable: its answers, its page and its files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.comparison import Comparison, Row
from esci_mlops.report._answer import Answer, answer
from esci_mlops.report._figures import figures
from esci_mlops.report._next_step import next_step
from esci_mlops.report._page import page

REPORT = "report.html"
ANSWER_FORMAT = 1


@dataclass(frozen=True)
class Report:
    """
    Attributes:
        tables: Rows by the table's name. A table whose runs are absent has none.
        scored_with, compared_with: Those commands' options, from which a next step's are made.
    """

    comparison: Comparison
    tables: Mapping[str, list[Row]]
    freeze_notes: Sequence[str]
    scored_with: Mapping[str, Any]
    compared_with: Mapping[str, Any]

    @cached_property
    def answers(self) -> dict[str, Answer]:
        return {
            one.comparison.locale: answer(one, next_step(one, self.scored_with, self.compared_with))
            for one in self.comparison.decisions
        }

    @cached_property
    def figures(self) -> dict[str, str]:
        return figures(self.comparison)

    @cached_property
    def page(self) -> str:
        return page(self.comparison, self.answers, self.tables, self.figures, self.freeze_notes)

    def write(self, folder: Path) -> None:
        """Every file that applies."""
        (folder / REPORT).write_text(self.page, "utf-8")
        locales = {locale: one.as_json() for locale, one in self.answers.items()}
        text = json.dumps(
            {"format": ANSWER_FORMAT, "locales": locales}, indent=2, ensure_ascii=False
        )
        (folder / "answer.json").write_text(text, "utf-8")
        for name in ("tables", "figures"):
            (folder / name).mkdir()
        for name, rows in self.tables.items():
            if rows:
                write_csv(
                    pd.DataFrame(rows),
                    folder / ("" if name == "tests" else "tables") / f"{name}.csv",
                )
        for name, svg in self.figures.items():
            if svg:
                (folder / "figures" / f"{name}.svg").write_text(svg, "utf-8")
