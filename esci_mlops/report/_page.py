"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from esci_mlops import __version__
from esci_mlops.comparison import Findings, shown_against
from esci_mlops.core.wording import counted, number
from esci_mlops.data import NO_LOCALE
from esci_mlops.report._answer import amount, answer, money, rounded_up


def page(findings: Findings, figures: Mapping[str, str]) -> str:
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
        "grouped": _grouped,
        "place": lambda locale: "" if locale == NO_LOCALE else locale.upper(),
        "language": lambda locale: {"jp": "ja", "us": "en", NO_LOCALE: ""}.get(locale, locale),
    }
    environment.tests["starting_with"] = str.startswith
    environment.globals |= {"answer": answer, "shown_against": shown_against}
    return environment.get_template("report.html").render(
        **vars(findings),
        figures=figures,
        caveats=_caveats(findings),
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


def _caveats(findings: Findings) -> dict[str, list[str]]:
    """Each caveat once, with the runs that it is about."""
    runs: dict[str, list[str]] = {}
    for advice in findings.advice:
        where = f" in {advice.contest.locale.upper()}" if len(findings.advice) > 1 else ""
        for result in advice.contest.results:
            for caveat in result.caveats:
                runs.setdefault(caveat, []).append(result.name + where)
    return runs
