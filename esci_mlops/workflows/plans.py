"""Plans: flat settings from a file and from options, as the records that each part needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from esci_mlops._plumbing.presets import over_preset_prices
from esci_mlops._plumbing.yaml_files import find_yaml, read_yaml
from esci_mlops.comparison import Limits, TestSettings
from esci_mlops.core.errors import shared_out, validated
from esci_mlops.core.measures import Measure, Yardstick
from esci_mlops.core.records import Record
from esci_mlops.data import DataSpec
from esci_mlops.training import TrainingChoices
from esci_mlops.workflows._first_stage import FirstStageSpec
from esci_mlops.workflows.lineup import Lineup, entries_of, systems_of

DEFAULT_PLAN = "demo"
_PARTS: tuple[type[Record], ...] = (
    DataSpec,
    FirstStageSpec,
    Lineup,
    Yardstick,
    TestSettings,
    Limits,
    TrainingChoices,
)


@dataclass(frozen=True)
class Plan:
    """A command reads it once, and hands on the parts.

    Attributes:
        given: The plan's name and the options, which would make it again.
    """

    data: DataSpec
    first_stage: FirstStageSpec
    lineup: Lineup
    yardstick: Yardstick
    tests: TestSettings
    limits: Limits
    training: TrainingChoices
    given: dict[str, Any]

    @property
    def for_comparing(self) -> dict[str, Any]:
        """What it says of how runs are to be compared. `compare` starts from the latest of
        these."""
        parts = (self.yardstick, self.tests, self.limits)
        return {
            k: v
            for part in parts
            for k, v in part.model_dump(mode="json", exclude_unset=True).items()
        }

    def as_json(self) -> dict[str, Any]:
        parts = (self.data, self.first_stage, self.lineup, self.yardstick, self.limits)
        flat = {key: value for part in parts for key, value in part.model_dump().items()}
        return dict(_plain(flat | {"given": self.given}))


def load_plan(
    name: str | Path | None, options: Mapping[str, Any] | None = None, default: str | None = None
) -> Plan:
    """A plan by path or by name, with options laid over it. An option that is None is not given."""
    options = {key: value for key, value in (options or {}).items() if value is not None}
    given = _plain(({"plan": str(name)} if name else {}) | options)
    written, folder, where = {}, Path.cwd(), "Options"
    if name or default:
        path = find_yaml(str(name or default), "experiments", "plan")
        written, folder = DataSpec.anchored(read_yaml(path), path.parent), path.parent
        where = str(path) if name else where
    asked = entries_of(options.pop("systems", None), "`systems=`")
    # The default plan's choices, such as English only, do not bind a system that the user names.
    entries = entries_of(written.pop("systems", None), where)
    entries = entries if name or not asked else {}
    entries |= {system: entries.get(system, {}) | entry for system, entry in asked.items() if entry}
    if "designs" in options:
        written.pop("designs_by_locale", None)
        entries = {system: entry | {"designs": ()} for system, entry in entries.items()}
    if not name and "traffic_queries" in options:
        written.pop("data", None)  # The traffic brings the queries, in place of the demo's.
    trusted = options.pop("trust_remote_code", False)
    values = written | options
    values |= systems_of(entries, list(asked or entries), folder, trusted)
    values["prices"] = over_preset_prices(values.get("prices"))
    parts: list[Any] = [
        validated(model, its, where)
        for model, its in zip(_PARTS, shared_out(values, _PARTS, where), strict=True)
    ]
    return Plan(*[*parts, given])


def _plain(value: Any) -> Any:
    """What JSON cannot hold, such as a function or a DataFrame, goes by its name."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Path | Measure):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    return getattr(value, "__qualname__", type(value).__name__)
