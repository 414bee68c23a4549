"""report.html: one file that fetches nothing, and reads without its script."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic_core import to_json

from esci_mlops import __version__
from esci_mlops.core.commands import with_flags
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.core.tokens import language_of
from esci_mlops.core.wording import counted
from esci_mlops.report import _amounts as amounts
from esci_mlops.report._explorer import explorer

if TYPE_CHECKING:
    from esci_mlops.report._report import Report


def page(report: "Report") -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # A template is rendered once, so that would only slow its compiling.
    )
    # The explorer holds half a million numbers, which the standard library is slow to write.
    environment.policies["json.dumps_function"] = lambda value, **_: to_json(value).decode()
    environment.filters |= {
        name: getattr(amounts, name)
        for name in ("figure", "signed", "money", "milliseconds", "queries", "place")
    }
    environment.filters |= {
        "counted": counted,
        "with_flags": with_flags,
        "grouped": _grouped,
        "language": lambda locale: "" if locale == NO_LOCALE else language_of(locale),
    }
    environment.tests["starting_with"] = str.startswith
    comparison = report.comparison
    explored = report.locales.values() if report.tables["queries"] else ()
    script = files(__package__).joinpath("templates", "explorer.js").read_text("utf-8")
    return environment.get_template("report.html").render(
        report=report,
        comparison=comparison,
        collection=comparison.collection,
        measure=comparison.yardstick.deciding,
        locales=report.locales,
        tables=report.tables,
        explorers=[found for one in explored if (found := explorer(one.standings))],
        script=script,
        # The page's policy lets this script run, and no other.
        script_sha256=b64encode(sha256(script.encode()).digest()).decode(),
        today=datetime.now(UTC).date(),
        version=__version__,
    )


def _grouped(rows: Iterable[Mapping[str, Any]], *columns: str) -> dict[Any, list[Any]]:
    """Unlike Jinja's `groupby`, this keeps the rows' order and takes several columns."""
    groups: dict[Any, list[Any]] = {}
    for row in rows:
        key = tuple(row[column] for column in columns)
        groups.setdefault(key if len(key) > 1 else key[0], []).append(row)
    return groups
