from typing import Any

import click

from esci_mlops.cli._options import data_options, experiment_option, given, switch


@click.command("import")
@click.option(
    "--predictions",
    required=True,
    metavar="PATH",
    help="A file of results, a TREC run, or the study's released folder.",
)
@click.option("--name", help="The system's name.  [default: the file's]")
@data_options
@click.option("--plan", help="A plan whose data, prices and references to use.")
@click.option("--prediction-columns", help="Headers that are not recognised, as score=Punkte.")
@click.option("--order-by", help="score or rank.  [default: score, if the file has one]")
@click.option("--design", help="The design of the file's probabilities.  [default: by their names]")
@switch("--judged-only", "Leave unjudged results out, instead of counting them as irrelevant.")
@click.option("--usd-per-1k-queries", metavar="NUMBER", help="Its cost.  [default: unknown]")
@experiment_option
def command(plan: str | None, experiment: str | None, **settings: Any) -> None:
    """Make runs from rankings made elsewhere, such as your production search."""
    from esci_mlops.core.errors import validated
    from esci_mlops.data.rankings.settings import RankingSpec
    from esci_mlops.store import Store
    from esci_mlops.workflows.import_ import import_predictions

    ours = {name: settings.pop(name) for name in RankingSpec.model_fields}
    options = validated(RankingSpec, given(ours), "Options")
    import_predictions(Store(experiment), options, plan, given(settings))
