"""What holds for the options of every command, however it was launched."""

import os
import re
from collections.abc import Sequence
from copy import copy

import click

from esci_mlops._plumbing.secrets import holds_secret
from esci_mlops._plumbing.store_address import SECRET_PARAMETER_REMEDY, is_server, tracking_uri
from esci_mlops.core.errors import UserError


def option_name(typed: str) -> str:
    """`mlflow run` passes `-P dry_run=true` as `--dry_run true`, and takes each name only once.

    >>> option_name("dry_run"), option_name("labels.2")
    ('dry-run', 'labels')
    """
    return re.sub(r"\.\d+$", "", typed).replace("_", "-")


def without_empty_options(arguments: Sequence[str]) -> list[str]:
    """A script that fills in `-P name=` or `--name=` from an empty variable has given nothing.

    >>> without_empty_options(["score", "--plan=", "--data", "", "--fresh"])
    ['score', '--fresh']
    """
    kept: list[str] = []
    for argument in arguments:
        if not argument and kept and re.fullmatch(r"--[\w.-]+", kept[-1]):
            kept.pop()
        elif not re.fullmatch(r"--[\w.-]+=", argument):
            kept.append(argument)
    return kept


def refuse_repeats(command: click.Command, parent: click.Context, arguments: list[str]) -> None:
    """Click would keep the last value of an option that is given twice, and drop the others."""
    single = [p for p in command.params if isinstance(p, click.Option) and not p.multiple]
    collecting = copy(command)
    collecting.params = [copy(option) for option in command.params]
    for option in collecting.params:
        option.multiple = isinstance(option, click.Option)
    context = click.Context(collecting, parent, resilient_parsing=True)
    given = collecting.make_parser(context).parse_args(list(arguments))[0]
    for option in single:
        values = given.get(str(option.name))
        if isinstance(values, list) and len(set(values)) > 1:
            raise click.UsageError(
                f"{option.opts[0]} is given {len(values)} times, with different values. Give it "
                "once; an option that takes a list takes it with commas.",
                click.Context(command, parent, info_name=command.name),
            )


def warn_of_printed_password() -> None:
    """A bare `mlflow run` ends by printing its server's address, which we cannot prevent."""
    uri, quiet = tracking_uri(), os.environ.get("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT")
    if os.environ.get("MLFLOW_RUN_ID") and is_server(uri) and holds_secret(uri) and not quiet:
        click.echo(
            "`mlflow run` will print the password in MLFLOW_TRACKING_URI. Give it in "
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD instead.",
            err=True,
        )


def refuse_logged_secrets(arguments: Sequence[str]) -> None:
    """A bare `mlflow run` has logged its parameters before we start. Take back what we can."""
    run_id = os.environ.get("MLFLOW_RUN_ID")
    if run_id and any(map(holds_secret, arguments)):
        from esci_mlops.store import Store

        raise UserError(
            "A parameter holds a key or password, which MLflow has printed and logged. "
            f"{Store().withdraw_secrets(run_id)} Change the secret. {SECRET_PARAMETER_REMEDY}"
        )
