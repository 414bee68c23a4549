"""The systems of a launch: presets, changes to them, and systems of the user's own."""

import math
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt

from esci_mlops._plumbing.environment import LOOPBACK
from esci_mlops._plumbing.presets import anchored_model, over_preset_prices, read_presets
from esci_mlops.core.designs import DESIGNS
from esci_mlops.core.errors import UserError, raise_together, unknown, validated
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.core.records import Names, Record, split_names
from esci_mlops.core.runs import MAIN
from esci_mlops.core.tokens import language_of
from esci_mlops.core.usage import Prices, Tariff

CONDITIONS = (MAIN, "reversed", "shuffled", "resend-1", "resend-2")
_MOST_VARIANTS = 100
# A list is the one value of these. In any other setting it makes a system of each value.
_LISTS = ("designs", "locales", "conditions", "labels", "fields")
Entries = dict[str, dict[str, Any]]

# These describe a preset's own model, and would mislead for another one.
_FACTS_OF_THE_MODEL = ("revision", "gpu_memory_gb", "seconds_per_pair")
# Likewise for its vendor: the budget would count another's bills at this price.
_FACTS_OF_THE_VENDOR = (*vars(Tariff()), "requests_per_second", "reports_version")


def _among(what: str, known: Any) -> AfterValidator:
    def check(names: tuple[str, ...]) -> tuple[str, ...]:
        if strays := [name for name in names if name not in known]:
            raise ValueError(unknown(what, strays[0], known).rstrip("."))
        return names

    return AfterValidator(check)


Designs = Annotated[Names, _among("design", DESIGNS)]
Conditions = Annotated[Names, _among("condition", CONDITIONS)]


class System(Record):
    """A system's part in a launch, and the `settings` of its scorer.

    Attributes:
        depth: How many of a first stage's results it re-orders, if not the launch's number.
        fields: Those that it reads of a product, if not the launch's.
        supplementary: Keep it out of the families of tests against other references.
        deployment_of: The system that runs the same model elsewhere, to be set against it.
    """

    settings: dict[str, Any]
    designs: Designs = ()
    locales: Names = ()
    conditions: Conditions = ()
    depth: PositiveInt | None = None
    fields: Names = ()
    supplementary: bool = False
    deployment_of: str | None = None

    @property
    def stages(self) -> list[str]:
        """The names of the systems that a cascade is made of."""
        if self.settings.get("kind") != "cascade":
            return []
        return [str(self.settings[key]) for key in ("first", "second") if key in self.settings]


class Lineup(Record):
    """Which systems answer which designs, and where.

    Attributes:
        stages: Systems that have no runs of their own but are part of a cascade.
        designs_by_locale: Takes the place of `designs` in the locales that it names.
        stability_queries: The size of the subset that conditions other than `main` run on.
        leave_out_seen: Keep a registered version off the queries it saw, instead of refusing them.
        ray_address: The cluster whose workers run the models, instead of this process.
    """

    systems: dict[str, System] = {}
    stages: dict[str, System] = {}
    designs: Designs = ("four-way",)
    designs_by_locale: dict[str, Designs] = {}
    locales: Names = ()
    conditions: Conditions = (MAIN,)
    stability_queries: PositiveInt = 50
    references: Names = ()
    leave_out_seen: bool = False
    ray_address: str | None = None
    prices: Prices = Field(default_factory=lambda: Prices(**over_preset_prices(None)))

    @classmethod
    def of(cls, entries: Entries) -> "Lineup":
        """These systems, as a plan would write them, with every other setting at its default."""
        return cls.model_validate(systems_of(entries, list(entries), Path.cwd()))


def covers(locales: tuple[str, ...], locale: str) -> bool:
    """Whether a list of locales or languages takes in a locale: `en` covers `us` and `en-gb`."""
    named = {locale, language_of(locale)} & {*map(str.lower, locales)}
    return not locales or locale == NO_LOCALE or bool(named)


def entries_of(written: Any, where: str) -> Entries:
    """Names, or each name with its settings. In Python, a function or a `Scorer` class can
    stand for those."""
    listed = split_names(written or {})
    if isinstance(listed, list | tuple) and all(isinstance(name, str) for name in listed):
        listed = dict.fromkeys(listed)
    if isinstance(listed, Mapping):
        listed = {name: _as_settings(entry) for name, entry in listed.items()}
    if not isinstance(listed, dict) or not all(isinstance(e, Mapping) for e in listed.values()):
        raise UserError(
            f"{where}: write each system as `name: {{}}` or `name: {{setting: value}}`."
        )
    return {
        str(name): ({"kind": "function"} if "function" in entry else {}) | dict(entry)
        for name, entry in listed.items()
    }


def _as_settings(entry: Any) -> Any:
    if callable(entry):
        return {"kind" if isinstance(entry, type) else "function": entry}
    return entry or {}


def systems_of(
    entries: Entries, chosen: list[str], folder: Path, trusted: bool = False
) -> dict[str, dict[str, System]]:
    """The `systems` and `stages` of a lineup. `trusted` lets Clef run its released code."""
    variants = {name: _variants(name, entry) for name, entry in entries.items()}
    entries = {name: entry for its in variants.values() for name, entry in its.items()}
    chosen = [variant for name in chosen for variant in variants.get(name, [name])]
    presets, wanted = read_presets() if chosen else {}, list(chosen)
    systems, problems = {}, []
    for name in wanted:
        try:
            if len(variants.get(name, ())) > 1:
                raise UserError(
                    f"{name} is several systems. As a stage, name one: {', '.join(variants[name])}."
                )
            systems[name] = _system(name, entries, presets, folder)
        except UserError as error:
            problems.append(str(error))
            continue
        if trusted and systems[name].settings["kind"] == "clef":
            systems[name].settings["trust_remote_code"] = True
        wanted.extend(stage for stage in systems[name].stages if stage not in wanted)
    raise_together(problems, "The systems cannot be set up:")
    return {
        "systems": {name: systems[name] for name in chosen},
        "stages": {name: systems[name] for name in wanted if name not in chosen},
    }


def _variants(name: str, entry: dict[str, Any]) -> Entries:
    """
    >>> list(_variants("minilm", {"max_length": [64, 256], "depth": [10]}))
    ['minilm/max_length=64', 'minilm/max_length=256']
    """
    lists = {k: v for k, v in entry.items() if isinstance(v, list | tuple) and k not in _LISTS}
    if not 0 < math.prod(map(len, lists.values())) <= _MOST_VARIANTS:
        raise UserError(
            f"{name}: its lists must make between 1 and {_MOST_VARIANTS} systems. Change them."
        )
    variants = {}
    for values in product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        # Other commands take lists of names with commas.
        parts = [f"{k}={v}".replace(",", " ") for k, v in chosen.items() if len(lists[k]) > 1]
        variants["/".join([name, *parts])] = {"preset": name} | entry | chosen
    return variants


def _system(name: str, entries: Entries, presets: dict[str, Any], folder: Path) -> System:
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
