"""Options that several commands share. Each is a keyword of the API, which checks its value."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from esci_mlops.core.commands import REPEATABLE

Command = TypeVar("Command", bound=Callable[..., Any])


class Grouped(click.Option):
    """An option that `--help` lists under a heading."""

    def __init__(self, *arguments: Any, heading: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.heading = heading


class WithHeadings(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Options": []}
        for option in self.get_params(ctx):
            if record := option.get_help_record(ctx):
                groups.setdefault(getattr(option, "heading", "Options"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def group(heading: str, options: dict[str, str]) -> Callable[[Command], Command]:
    """Options as `--name VALUE`, each with its description."""

    def add(command: Command) -> Command:
        for usage, description in reversed(options.items()):
            name, value = usage.split()
            settings = {"metavar": value, "multiple": name[2:] in REPEATABLE, "help": description}
            command = click.option(name, cls=Grouped, heading=heading, **settings)(command)
        return command

    return add


def switch(name: str, description: str) -> Callable[[Command], Command]:
    """A flag that also takes true or false, since `mlflow run` gives every parameter a value."""
    return click.option(
        name, type=bool, is_flag=False, flag_value=True, metavar="", help=description
    )


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def data_options(command: Command) -> Command:
    files = {
        "--plan PLAN": "A file of these options, or the name of one in experiments/.",
        "--data FILE": "Judged pairs: a file or folder, demo or esci. Several are merged.",
        "--catalog FILE": "Products and their text: a file or folder. Several are merged.",
        "--labels FILE": "More judgements, which add no candidates. The later label wins.",
        "--traffic FILE": (
            "Queries with their searches, to weight them by. Other columns are slices."
        ),
        "--query-file FILE": "Query ids and their text, for judgements with ids alone.",
    }
    reading = {
        "--columns MAP": "Headers that are not recognised, as query=Suchbegriff,label=Note.",
        "--catalog-columns MAP": "The same, for the catalogue alone.",
        "--encoding NAME": (
            "Of CSV files that are not UTF-8: cp1252, or for one file shop.csv=cp1252."
        ),
        "--fields A,B": (
            "The columns that make the product text.  [default: title,brand,color,bullets]"
        ),
        "--split NAME": "The split to read, of data that has several.  [default: test]",
        "--uncatalogued RULE": (
            "skip or refuse pairs that the catalogue lacks.  [default: skip up to 10%]"
        ),
        "--judges A,B": "The columns that each hold one judge's labels.",
        "--merge RULE": "For a pair's differing labels: mean, majority, lowest, highest or quepid.",
        "--queries N": "Sample so many queries: 500 a locale, us=1000,es=200, or all.",
        "--candidates N": "Sample so many judged products of each query.",
        "--seed N": "The seed of the sample.  [default: the study's]",
        "--mirror FOLDER": "A local copy of the ESCI mirror, to read instead of the hub.",
    }
    measuring = {
        "--measure A,B": (
            "ndcg@K, sdcg@K, p@K, recall@K, mrr or map. The first decides.  [default: ndcg@10]"
        ),
        "--gains GAINS": "linear, exponential, or a map such as Exact=1,Partial=0.1,Irrelevant=0.",
        "--exact-from LABEL": "The worst label that counts as relevant.  [default: the best grade]",
        "--irrelevant-up-to LABEL": (
            "The best label that stands for Irrelevant.  [default: the worst grade]"
        ),
        "--ties RULE": (
            "average over tied orders, or the study's id.  [default: average; id on ESCI]"
        ),
        "--unjudged RULE": (
            "Count unjudged results as irrelevant, or skip them.  [default: both must agree]"
        ),
    }
    for heading, options in reversed(
        {"Data": files, "Measuring": measuring, "Reading files": reading}.items()
    ):
        command = group(heading, options)(command)
    return experiment_option(command)


def first_stage_options(command: Command) -> Command:
    options = {
        "--first-stage FILE": (
            "The results to re-order: a file, bm25 over the catalogue, or runs:/ID of a launch."
        ),
        "--traffic-queries N": "Also rank so many queries drawn from the traffic. Needs no --data.",
        "--depth N": "How many of each query's results a system re-orders.  [default: 30]",
        "--prediction-columns MAP": "Headers of that file that are not recognised, as rank=Platz.",
        "--order-by COLUMN": "score, rank or row.  [default: rank, if the file has one]",
        "--rank-gaps RULE": (
            "keep a missing place for an unlisted result, or close the gaps.  [default: keep]"
        ),
    }
    return group("First stage", options)(command)


def comparing_options(command: Command) -> Command:
    options = {
        "--runs A,B": "Ids of runs or launches.  [default: each system's latest]",
        "--reference A,B": (
            "Systems to test the others against; NAME@previous is its run before the latest.  "
            "[default: the plan's, else the first stage, else BM25]"
        ),
        "--margin NUMBER": (
            "How much of the measure you would give up for a cheaper system.  [default: 0.01]"
        ),
    }
    return group("Options", options)(command)


def limit_options(command: Command) -> Command:
    options = {
        "--searches-per-month N": "Your load, for each system's monthly cost.",
        "--max-latency-ms N": (
            "The most that a reranker may add to a search, at the 95th percentile."
        ),
        "--max-usd-per-month N": "The most that it may cost at that load.",
    }
    return group("Limits", options)(command)


def system_options(command: Command) -> Command:
    options = {
        "--systems A,B": "Presets, systems of the plan, or models:/ URIs.  [default: the plan's]",
        "--designs A,B": "Ways of asking a model: four-way, ordinal, yes-no.  [default: four-way]",
        "--locales A,B": "Locales or languages.  [default: all]",
    }
    return group("Systems", options)(leave_out_seen_option(command))


experiment_option = click.option(
    "--experiment", metavar="NAME", help="The MLflow experiment.  [default: MLflow's choice]"
)
leave_out_seen_option = switch(
    "--leave-out-seen", "Measure a registered version only on the queries that it did not see."
)
