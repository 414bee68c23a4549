"""Reading the YAML files that users edit."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from esci_mlops._plumbing.environment import bundled
from esci_mlops.core.errors import UserError, unknown

MAX_BYTES = 200_000
MAX_VALUES = 50_000


def find_yaml(name: str, folder: str, what: str) -> Path:
    """A file by its path or, failing that, by its name in a bundled folder."""
    path = Path(name).expanduser()
    if path.is_file():
        return path.absolute()
    shipped = {file.stem: file for file in sorted(bundled(folder).glob("*.yaml"))}
    if path.parent in (Path(), Path(folder)) and path.stem in shipped:
        return shipped[path.stem]
    raise UserError(f"{unknown(what, name, shipped)} Or give the path of a YAML file.")


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a file. YAML 1.2 refuses repeated keys and reads the locale `no` as text."""
    too_large = UserError(
        f"{path} is past the limit of {MAX_BYTES // 1000} kB or {MAX_VALUES:,} values for a file "
        "of settings. Check that it is the right file, or split it."
    )
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    try:
        content = YAML(typ="safe", pure=True).load(path)
        # Aliases let a few lines stand for any number of values.
        if any(islice(_values(content), MAX_VALUES, None)):
            raise too_large
    except RecursionError:
        raise UserError(f"{path} is nested too deeply, or holds itself. Flatten it.") from None
    except (YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML. Correct this and try again:\n{error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `name: value` lines. Start from a bundled file.")
    return content


def _values(content: Any) -> Iterator[bool]:
    yield True
    if isinstance(content, dict | list | tuple):
        for inner in content.values() if isinstance(content, dict) else content:
            yield from _values(inner)
