"""What `compare`, `train` and `promote` print of their tests."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from esci_mlops.cli._terminal import say, show_table
from esci_mlops.comparison import SKIPPING
from esci_mlops.core.measures import Measure
from esci_mlops.core.wording import number

if TYPE_CHECKING:
    from esci_mlops import Findings
    from esci_mlops.report import Answer, Cell, ShownTable


def show_findings(findings: "Findings") -> None:
    """The answers come last, where the eye rests."""
    report, comparison = findings.report, findings.report.comparison
    say(comparison.collection.describe())
    left_out = (f"Left out {line}" for line in comparison.left_out)
    for note in [*left_out, *report.freeze_notes, *report.caveats]:
        say(note)
    where = {name: f"{name}: " if len(report.locales) > 1 else "" for name in report.locales}
    for name, locale in report.locales.items():
        for table in [*locale.evidence, locale.systems]:
            _show_table(where[name], table)
        for line in locale.not_scored:
            say(line)
    say(f"\n{next(iter(findings.answers.values())).meaning}")
    for name, answer in findings.answers.items():
        _show_answer(where[name], answer)


def show_losses(findings: "Findings") -> None:
    say()
    for test in findings.losses.to_dict("records"):
        skipped = (
            test["subset"] == SKIPPING or findings.report.comparison.yardstick.unjudged == "skip"
        )
        say(
            f"{test['system']} is worse than {test['reference']} in {test['locale']}: "
            f"{test['diff']:+.4f} {test['measure']}, with unjudged results "
            f"{'skipped' if skipped else 'counted as irrelevant'}."
        )


def show_evidence(tests: pd.DataFrame, subject: str) -> None:
    measure, both_ways = Measure.parse(tests["measure"].iloc[0]), tests["unjudged"].nunique() > 1
    rows = (
        [
            row["reference"]
            + (", unjudged skipped" if both_ways and row["unjudged"] == "skip" else ""),
            row["locale"],
            f"{row['queries']:,}",
            number(row[measure.column]),
            number(row[f"reference_{measure.column}"]),
            f"{row['diff']:+.4f} {_interval(row)}",
            number(row["p"]),
        ]
        for row in tests.to_dict("records")
    )
    headers = ["Against", "Locale", "Queries", "This model", "That one", "Gain [95%]", "p"]
    show_table(f"{measure.title} {subject}", headers, rows, left=(0, 1))


def _show_answer(where: str, answer: "Answer") -> None:
    facts = (f"{fact.label + ':':<13} {fact.value:<11} {fact.note}" for fact in answer.facts)
    lines = [f"\n{where}{answer.headline}", *facts, *answer.sentences, *answer.caveats]
    say("\n  ".join([*lines, f"Next: {answer.step.words}:", f"  {answer.step.command}"]))


def _show_table(where: str, table: "ShownTable") -> None:
    headers = [header for header in table.headers if header not in table.page_only]
    rows = ([_written(row.get(header)) for header in headers] for row in table.rows)
    scope = f" ({table.scope})" if table.scope else ""
    show_table(where + table.title + scope, headers, rows, left=range(table.words))


def _written(cell: "Cell | None") -> str:
    return "" if cell is None else f"{cell.text} ({cell.note})" if cell.note else cell.text


def _interval(test: Any) -> str:
    return f"[{test['ci_low']:+.4f}, {test['ci_high']:+.4f}]"
