"""The command line. Each public module is a command, which imports its libraries as it runs."""

import atexit
import gc
import sys
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from esci_mlops import __version__
from esci_mlops._plumbing.environment import silence_libraries
from esci_mlops._plumbing.failures import as_user_errors
from esci_mlops._plumbing.launcher import follow_launcher
from esci_mlops._plumbing.secrets import redact_terminal
from esci_mlops.cli._arguments import (
    option_name,
    refuse_logged_secrets,
    refuse_repeats,
    warn_of_printed_password,
    without_empty_options,
)
from esci_mlops.core.commands import with_flags
from esci_mlops.core.errors import UserError


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        redact_terminal()
        return super().main(*arguments, **options)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        refuse_logged_secrets(args)
        name, command, arguments = super().resolve_command(ctx, args)
        if command:
            refuse_repeats(command, ctx, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        from esci_mlops.cli._terminal import listening

        try:
            with listening(), as_user_errors():
                return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(with_flags(str(error))) from error


@click.group(
    cls=_Commands,
    commands=[
        import_module(f"{__name__}.{module.name}").command
        for module in iter_modules(__path__)
        if not module.name.startswith("_")
    ],
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": option_name},
)
@click.version_option(__version__)
def commands() -> None:
    """Choose a product-search reranker on judged queries, with every run tracked in MLflow."""


def _sweep_seldom() -> None:
    """Imports make a million objects and no garbage, so a short command ends before any sweep."""
    gc.set_threshold(2_000_000)
    gc.callbacks.append(lambda phase, details: gc.set_threshold(100_000))
    atexit.register(_skip_the_last_sweep)


def _skip_the_last_sweep() -> None:
    if "triton" not in sys.modules:  # It would print whatever is not swept as a leak.
        gc.freeze()


def _scan_for_plugins_once() -> None:
    """MLflow asks for a dozen groups of plugins, and each time every package's files are read."""
    metadata: Any = import_module("importlib.metadata")
    installed = cache(metadata.entry_points)
    metadata.entry_points = lambda **wanted: installed().select(**wanted) if wanted else installed()


def main() -> None:
    warn_of_printed_password()
    silence_libraries()
    follow_launcher()
    _sweep_seldom()
    if "--help" not in sys.argv:
        _scan_for_plugins_once()
    commands(without_empty_options(sys.argv[1:]), prog_name="esci-mlops")
