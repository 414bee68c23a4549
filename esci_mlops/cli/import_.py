from typing import Any

import click

import esci_mlops
from esci_mlops.cli._options import WithHeadings, data_options, given, switch


@click.command("import", cls=WithHeadings)
@click.option(
    "--predictions",
    required=True,
    metavar="PATH",
    help="A file of results, a TREC run, or the study's released folder.",
)
@click.option("--name", help="The system's name.  [default: the file's]")
@click.option("--prediction-columns", help="Headers that are not recognised, as score=Punkte.")
@click.option("--order-by", help="score, rank or row.  [default: rank, if the file has one]")
@click.option(
    "--rank-gaps",
    help="keep a missing place for an unlisted result, or close the gaps.  [default: keep]",
)
@click.option("--design", help="The design of the file's probabilities.  [default: by their names]")
@switch("--judged-only", "Leave unjudged results out for good.")
@click.option("--usd-per-1k-queries", metavar="NUMBER", help="Its cost.  [default: unknown]")
@data_options
def command(**options: Any) -> None:
    """Make runs from rankings made elsewhere."""
    from esci_mlops.cli._leaderboard import show_runs

    show_runs(esci_mlops.import_(**given(options)))
