"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from esci_mlops import __version__
from esci_mlops.comparison import Comparison, Row
from esci_mlops.core.commands import with_flags
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.core.wording import counted, number
from esci_mlops.report._amounts import amount, money, rounded_up
from esci_mlops.report._answer import Answer


def page(
    comparison: Comparison,
    answers: Mapping[str, Answer],
    tables: Mapping[str, list[Row]],
    figures: Mapping[str, str],
    freeze_notes: Sequence[str],
) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _number,
        "signed": lambda value: _number(value, "+z.3f"),
        "percent": lambda value: _number(value, ".1%"),
        "amount": amount,
        "rounded_up": rounded_up,
        "money": money,
        "counted": counted,
        "with_flags": with_flags,
        "grouped": _grouped,
        "place": lambda locale: "" if locale == NO_LOCALE else locale.upper(),
        "language": lambda locale: {"jp": "ja", "us": "en", NO_LOCALE: ""}.get(locale, locale),
    }
    environment.tests["starting_with"] = str.startswith
    return environment.get_template("report.html").render(
        **vars(comparison),
        judgements=comparison.collection.judgements,
        measure=comparison.yardstick.deciding,
        answers=answers,
        tables=tables,
        freeze_notes=freeze_notes,
        figures=figures,
        caveats=_caveats(comparison),
        today=datetime.now(UTC).date(),
        version=__version__,
    )


def _number(value: float | None, spec: str = ".3f") -> str:
    text = number(value, spec)
    return "–" if text == "-" else text.replace("-", "−")


def _grouped(rows: Iterable[Mapping[str, Any]], *columns: str) -> dict[Any, list[Any]]:
    """Unlike Jinja's `groupby`, this keeps the rows' order and takes several columns."""
    groups: dict[Any, list[Any]] = {}
    for row in rows:
        key = tuple(row[column] for column in columns)
        groups.setdefault(key if len(key) > 1 else key[0], []).append(row)
    return groups


def _caveats(comparison: Comparison) -> dict[str, list[str]]:
    """Each caveat once, with the runs that it is about."""
    about: dict[str, list[str]] = {}
    for decision in comparison.decisions:
        where = f" in {decision.comparison.locale.upper()}" if len(comparison.decisions) > 1 else ""
        for run in decision.comparison.runs:
            for caveat in run.caveats:
                about.setdefault(caveat, []).append(run.name + where)
    return about
