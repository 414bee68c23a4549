"""Reading a recipe's file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from esci_mlops._plumbing.presets import anchored_model, over_preset_prices
from esci_mlops._plumbing.yaml_files import find_yaml, read_yaml
from esci_mlops.core.errors import UserError, validated
from esci_mlops.data import DataSpec
from esci_mlops.training.recipe import Hyperparameters, Recipe

DEFAULT_RECIPE = "default"
_NESTED = ("hyperparameters", "search", "prices")


def load_recipe(
    name: str | Path | None = None, overrides: Mapping[str, Any] | None = None
) -> Recipe:
    """A recipe by path or by name, with the command line's options laid over it."""
    options = {key: value for key, value in (overrides or {}).items() if value is not None}
    path = find_yaml(str(name or DEFAULT_RECIPE), "training", "recipe")
    written = _for_the_teaching(read_yaml(path), options, path)
    written = DataSpec.anchored(written, path.parent)
    if "base" in written:
        written["base"] = anchored_model(written["base"], path.parent)
    if "base" in options:
        written.pop("revision", None)

    fixed = {key: options.pop(key) for key in Hyperparameters.model_fields if key in options}
    parts = {key: _part(written, key, path) for key in _NESTED}
    if isinstance(bases := parts["search"].get("base"), list):
        parts["search"]["base"] = [anchored_model(base, path.parent) for base in bases]
    merged = {
        "hyperparameters": parts["hyperparameters"] | fixed,
        # What the user has fixed is no longer searched.
        "search": {k: space for k, space in parts["search"].items() if k not in fixed | options},
        "prices": over_preset_prices(parts["prices"]),
    }
    values, where = written | options | merged, f"Recipe {name or DEFAULT_RECIPE}"
    data = {key: values.pop(key) for key in DataSpec.model_fields if key in values}
    return validated(Recipe, values | {"data": validated(DataSpec, data, where)}, where)


def _for_the_teaching(
    written: dict[str, Any], options: Mapping[str, Any], path: Path
) -> dict[str, Any]:
    """If there is a teacher, what stands under `with_teacher` is laid over the rest."""
    own = {key: value for key, value in written.items() if key != "with_teacher"}
    if not options.get("teacher", own.get("teacher")):
        return own
    taught = _part(written, "with_teacher", path)
    return own | taught | {key: _part(own, key, path) | _part(taught, key, path) for key in _NESTED}


def _part(written: Mapping[str, Any], name: str, path: Path) -> dict[str, Any]:
    if not isinstance(part := written.get(name) or {}, dict):
        raise UserError(f"{path}: write `{name}` as `name: value` lines.")
    return part
