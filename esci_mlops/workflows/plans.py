"""Plans: which systems answer which designs on which data."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt

from esci_mlops._plumbing.environment import LOOPBACK
from esci_mlops._plumbing.presets import anchored_model, over_preset_prices, read_presets
from esci_mlops._plumbing.yaml_files import find_yaml, read_yaml
from esci_mlops.core.designs import DESIGNS
from esci_mlops.core.errors import UserError, raise_together, unknown, validated
from esci_mlops.core.records import Names, Record, split_names
from esci_mlops.core.runs import MAIN
from esci_mlops.core.usage import Prices
from esci_mlops.data import NO_LOCALE, DataSpec

DEFAULT_PLAN = "demo"
CONDITIONS = (MAIN, "reversed", "shuffled", "resend-1", "resend-2")

# ESCI names a locale after its market.
_LANGUAGES = {"us": "en", "uk": "en", "gb": "en", "au": "en", "jp": "ja", "mx": "es"}
# These describe a preset's own model, and would mislead for another one.
_FACTS_OF_THE_MODEL = ("revision", "gpu_memory_gb", "seconds_per_pair")
# Likewise for its vendor: the budget would count another's bills at this price.
_FACTS_OF_THE_VENDOR = ("usd_per_million_tokens", "reports_version")


def _among(what: str, known: Any) -> AfterValidator:
    def check(names: tuple[str, ...]) -> tuple[str, ...]:
        if strays := [name for name in names if name not in known]:
            raise ValueError(unknown(what, strays[0], known).rstrip("."))
        return names

    return AfterValidator(check)


Designs = Annotated[Names, _among("design", DESIGNS)]
Conditions = Annotated[Names, _among("condition", CONDITIONS)]


class System(Record):
    """A system's part in a plan, and the `settings` of its scorer.

    Attributes:
        supplementary: Keep it out of the families of tests against other references.
        deployment_of: The system that runs the same model elsewhere, to be set against it.
    """

    settings: dict[str, Any]
    designs: Designs = ()
    locales: Names = ()
    conditions: Conditions = ()
    supplementary: bool = False
    deployment_of: str | None = None


class Plan(DataSpec):
    """
    Attributes:
        designs_by_locale: Takes the place of `designs` in the locales that it names.
        stability_queries: The size of the subset that conditions other than `main` run on.
        leave_out_seen: Drop the queries that a registered version saw, instead of refusing them.
        ray_address: The cluster whose workers run the models, instead of this process.
        stages: Systems that have no runs of their own but may be part of a cascade.
    """

    systems: dict[str, System] = Field(min_length=1)
    stages: dict[str, System] = {}
    designs: Designs = ("four-way",)
    designs_by_locale: dict[str, Designs] = {}
    locales: Names = ()
    conditions: Conditions = (MAIN,)
    stability_queries: PositiveInt = 50
    references: Names = ()
    leave_out_seen: bool = False
    ray_address: str | None = None
    prices: Prices


def load_plan(name: str | None = None, overrides: Mapping[str, Any] | None = None) -> Plan:
    """A plan by path or by name, with the command line's options laid over it."""
    overrides = {key: value for key, value in (overrides or {}).items() if value is not None}
    path = find_yaml(name or DEFAULT_PLAN, "experiments", "plan")
    written = DataSpec.anchored(read_yaml(path), path.parent)
    chosen = split_names(overrides.pop("systems", None))
    trusted = overrides.pop("trust_remote_code", False)
    # The default plan's choices, such as English only, do not bind a system that the user names.
    entries = _entries(written.get("systems"), path) if name or not chosen else {}
    chosen = chosen or list(entries)
    if "designs" in overrides:
        written.pop("designs_by_locale", None)
        entries = {system: entry | {"designs": ()} for system, entry in entries.items()}

    presets = read_presets()
    systems, problems = {}, []
    wanted = list(chosen)
    for system in wanted:
        try:
            systems[system] = _system(system, entries, presets, path.parent)
        except UserError as error:
            problems.append(str(error))
            continue
        if trusted and systems[system].settings["kind"] == "clef":
            systems[system].settings["trust_remote_code"] = True
        wanted.extend(stage for stage in stages_of(systems[system]) if stage not in wanted)
    raise_together(problems, "The systems cannot be set up:")

    resolved = {
        "systems": {system: systems[system] for system in chosen},
        "stages": {system: systems[system] for system in wanted if system not in chosen},
        "prices": over_preset_prices(written.get("prices")),
    }
    return validated(Plan, written | overrides | resolved, str(path) if name else "Options")


def stages_of(system: System) -> list[str]:
    """The names of the systems that a cascade is made of."""
    if system.settings.get("kind") != "cascade":
        return []
    return [str(system.settings[key]) for key in ("first", "second") if key in system.settings]


def covers(locales: tuple[str, ...], locale: str) -> bool:
    """Whether a list of locales or languages takes in a locale: `en` covers `us` and `en-gb`."""
    language = _LANGUAGES.get(locale, re.split("[-_]", locale)[0])
    return (
        not locales or locale == NO_LOCALE or bool({locale, language} & {*map(str.lower, locales)})
    )


def _entries(written: Any, path: Path) -> dict[str, dict[str, Any]]:
    listed = split_names(written or {})
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        listed = dict.fromkeys(listed)
    if not isinstance(listed, dict) or not all(isinstance(e, dict | None) for e in listed.values()):
        raise UserError(f"{path}: write each system as `name: {{}}` or `name: {{setting: value}}`.")
    return {str(name): entry or {} for name, entry in listed.items()}


def _system(
    name: str, entries: dict[str, dict[str, Any]], presets: dict[str, Any], folder: Path
) -> System:
    entry = dict(entries.get(name, {}))
    if "model" in entry:
        entry["model"] = anchored_model(entry["model"], folder)
    base = str(entry.pop("preset", name))
    preset = {"kind": "cross-encoder", "model": base} if base.startswith("models:/") else {}
    preset = presets.get(base, preset)
    if not preset and "kind" not in entry:
        message = unknown(
            "system", base, [*presets, *(other for other in entries if other != name)]
        )
        raise UserError(f"{message} Or define it in a plan, with a `kind`.")
    settings = _overridden(name, preset, entry)
    part = {key: settings.pop(key) for key in System.model_fields if key in settings}
    return validated(System, part | {"settings": settings}, name)


def _overridden(name: str, preset: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    changed = {key for key in preset if entry.get(key, preset[key]) != preset[key]}
    if "kind" in changed:
        return entry
    if "url" in changed and preset.get("api_key_env") and "api_key_env" not in entry:
        raise UserError(
            f"{name}: {preset['api_key_env']} is sent only to its vendor. With another `url`, "
            "also set `api_key_env` to the variable that holds that server's key, or to null."
        )
    dropped = list(_FACTS_OF_THE_MODEL if "model" in changed else ())
    if "url" in changed and _host(entry["url"]) not in (*LOOPBACK, _host(preset["url"])):
        dropped += _FACTS_OF_THE_VENDOR
    return {key: value for key, value in preset.items() if key not in dropped} | entry


def _host(url: Any) -> str | None:
    try:
        return urlsplit(str(url)).hostname
    except ValueError:  # The scorer's settings report it.
        return None
