"""The command line. Each public module is a command, which imports its libraries as it runs."""

import atexit
import gc
import re
import signal
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from esci_mlops import __version__
from esci_mlops._plumbing.environment import return_to_callers_folder, silence_libraries
from esci_mlops.core.commands import with_flags


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from esci_mlops.cli._terminal import listening

        try:
            with listening():
                return super().invoke(ctx)
        except Exception as error:
            if message := _message_for(error):
                raise click.ClickException(with_flags(message)) from error
            raise


def _message_for(error: Exception) -> str | None:
    """What to tell the user, or None for a fault of ours, which keeps its traceback."""
    from esci_mlops.core.errors import UserError

    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        return f"{error}. Check the path, its permissions and the free space."
    if type(error).__module__ == "mlflow.exceptions":
        from esci_mlops._plumbing.store_address import without_password

        return without_password(
            f"MLflow: {error}\nCheck the store that MLFLOW_TRACKING_URI names, then run the same "
            "command again. Answers and trials so far are kept."
        )
    return None


@click.group(
    cls=_Commands,
    commands=[
        import_module(f"{__name__}.{module.name}").command
        for module in iter_modules(__path__)
        if not module.name.startswith("_")
    ],
    context_settings={
        "help_option_names": ["-h", "--help"],
        # `mlflow run` passes an undeclared `-P dry_run=true` as `--dry_run true`.
        "token_normalize_func": lambda name: name.replace("_", "-"),
    },
)
@click.version_option(__version__)
def commands() -> None:
    """Choose a product-search reranker on judged queries, with every run tracked in MLflow."""


def main() -> None:
    silence_libraries()
    return_to_callers_folder()
    # Much of a short command is importing. The collector would sweep those objects again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A polite kill ends the open runs as an interrupt does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # MLproject has no optional parameters, so one that was not given arrives as `--name=`.
    given = [argument for argument in sys.argv[1:] if not re.fullmatch(r"--[\w-]+=", argument)]
    commands(given, prog_name="esci-mlops")
