"""`mlflow run`, made safe: for secrets, beside other launches, and for repeated parameters."""

import re
import sys
from collections import Counter

from esci_mlops._plumbing.environment import silence_libraries
from esci_mlops._plumbing.failures import as_user_errors
from esci_mlops._plumbing.secrets import holds_secret, redact_terminal
from esci_mlops._plumbing.store_address import SECRET_PARAMETER_REMEDY
from esci_mlops.core.errors import UserError

_PARAMETER = re.compile(r"(-P|--param-list=)?([^=-][^=]*)(=.*)", re.DOTALL)


def numbered(arguments: list[str]) -> list[str]:
    """MLflow takes a name once. The command reads `labels.2` as a second `labels`."""
    seen: Counter[str] = Counter()
    passed = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        parts = _PARAMETER.fullmatch(argument)
        if parts and (parts[1] or before in ("-P", "--param-list")):
            seen[name := parts[2]] += 1
            if seen[name] > 1:
                argument = f"{parts[1] or ''}{name}.{seen[name]}{parts[3]}"
        passed.append(argument)
    return passed


def launch(arguments: list[str]) -> None:
    if any(map(holds_secret, arguments)):
        raise UserError(
            "A parameter holds a key or password, which MLflow would log, so nothing was started. "
            + SECRET_PARAMETER_REMEDY
        )
    from mlflow.cli import run

    from esci_mlops.store import Store

    # This creates a new store under a lock, and lets a moved one find its files.
    Store().client  # noqa: B018
    run(numbered(arguments), prog_name="mlflow run")


if __name__ == "__main__":
    silence_libraries()
    redact_terminal()
    try:
        with as_user_errors():
            launch(sys.argv[1:])
    except UserError as error:
        sys.exit(f"Error: {error}")
