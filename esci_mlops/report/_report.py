"""A comparison made readable: its answers, its page and its files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.comparison import Comparison, Row
from esci_mlops.report import _evidence as evidence
from esci_mlops.report._answer import Answer, answer
from esci_mlops.report._drawing import Figure
from esci_mlops.report._figures import figures
from esci_mlops.report._next_step import next_step
from esci_mlops.report._page import page
from esci_mlops.report._standings import Standings
from esci_mlops.report._systems import not_scored, systems
from esci_mlops.report._table import ShownTable

REPORT = "report.html"
ANSWER_FORMAT = 1


class LocaleReport(NamedTuple):
    """All that is said of one locale."""

    standings: Standings
    answer: Answer
    systems: ShownTable
    not_scored: list[str]
    scores: ShownTable
    evidence: list[ShownTable]


@dataclass(frozen=True)
class Report:
    """
    Attributes:
        tables: Rows by the table's name. A table whose runs are absent has none.
        scored_with, compared_with: Those commands' options, from which a next step's are made.
        limited_to: The locales or languages of the systems that their plan limits to some.
    """

    comparison: Comparison
    tables: Mapping[str, list[Row]]
    freeze_notes: Sequence[str]
    scored_with: Mapping[str, Any]
    compared_with: Mapping[str, Any]
    limited_to: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def locales(self) -> dict[str, LocaleReport]:
        decisions = self.comparison.decisions
        return {one.comparison.locale: self._of_locale(Standings(one)) for one in decisions}

    @property
    def answers(self) -> dict[str, Answer]:
        return {locale: one.answer for locale, one in self.locales.items()}

    @cached_property
    def caveats(self) -> list[str]:
        """Each once, with the runs that it is about."""
        about: dict[str, list[str]] = {}
        for locale in self.comparison.locales:
            where = f" in {locale.locale}" if len(self.locales) > 1 else ""
            for run in locale.runs:
                for caveat in run.caveats:
                    about.setdefault(caveat, []).append(run.name + where)
        return [f"{', '.join(names)}: {caveat}." for caveat, names in about.items()]

    @cached_property
    def figures(self) -> dict[str, Figure]:
        return figures([one.standings for one in self.locales.values()])

    @cached_property
    def page(self) -> str:
        return page(self)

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
        for name, figure in self.figures.items():
            (folder / "figures" / f"{name}.svg").write_text(figure.wide, "utf-8")

    def _of_locale(self, standings: Standings) -> LocaleReport:
        decision = standings.decision
        is_main = decision is self.comparison.decisions[0]
        return LocaleReport(
            standings,
            answer(standings, next_step(decision, self.scored_with, self.compared_with)),
            systems(standings),
            list(not_scored(self.comparison, standings, self.limited_to)),
            evidence.scores(standings, "Table 2" if is_main else "Table 3"),
            [
                *evidence.tests(standings),
                *evidence.ceiling(standings),
                *evidence.slices(standings, self.tables["slices"]),
                *evidence.designs(standings),
                *evidence.agreement(self.tables["agreement"] if is_main else ()),
            ],
        )
