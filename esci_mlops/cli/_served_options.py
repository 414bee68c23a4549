"""The options that say which system `serve` and `export` take."""

import click

from esci_mlops.cli._options import Command, experiment_option, group


def served_options(command: Command) -> Command:
    options = {
        "--plan PLAN": "The plan that defines or changes the system.",
        "--fields A,B": "The fields that make the product text.  [default: its latest run's]",
        "--depth N": "How many results the engine is to send.  [default: its latest run's, or 30]",
        "--design NAME": "The way of asking a model, if its latest launch had several.",
    }
    system = click.option(
        "--system",
        required=True,
        metavar="NAME",
        help="A preset, a plan's system or a models:/ URI.",
    )
    return system(group("As evaluated", options)(experiment_option(command)))
