"""The bundled presets, and paths in files of settings."""

from pathlib import Path
from typing import Any

from esci_mlops._plumbing.environment import bundled
from esci_mlops._plumbing.yaml_files import read_yaml


def read_presets() -> dict[str, Any]:
    return read_yaml(bundled("experiments") / "presets" / "systems.yaml")


def over_preset_prices(written: Any) -> Any:
    """Anything but a mapping is left for validation."""
    presets = read_yaml(bundled("experiments") / "presets" / "prices.yaml")
    return presets | written if isinstance(written, dict) else written or presets


def anchored_model(model: Any, folder: Path) -> Any:
    """A checkpoint's path in a file of settings is relative to that file. A hub name stays."""
    is_path = isinstance(model, str) and (
        model.startswith(".") or (folder / model / "config.json").exists()
    )
    return str((folder / model).resolve()) if is_path else model
