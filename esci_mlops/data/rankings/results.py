"""A file of results, plain or a TREC run, as scores."""

from collections.abc import Set
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from esci_mlops.core.designs import DESIGNS, FOUR_WAY, NONE, YES_NO, Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.columns import ID_NAMES, TEXT_NAMES, product_columns
from esci_mlops.data.cleaning.id_columns import with_product_ids
from esci_mlops.data.formats.numbers import numbers
from esci_mlops.data.formats.schema import Headerless, Schema, Spellings
from esci_mlops.data.formats.tables import Table, read_table
from esci_mlops.data.rankings.orders import NUMBER, is_shown, with_order
from esci_mlops.data.rankings.settings import RankingSpec
from esci_mlops.data.sources import InMemory
from esci_mlops.data.spec import DataSpec

_NAMES = ID_NAMES | {
    "score": Spellings("score", "prediction predicted_score relevance_score similarity"),
    "rank": Spellings("rank position doc_position place"),
    "system": Spellings("search_configuration_id snapshot_name"),
    **{f"p_{key}": Spellings(f"p_{key}") for key in [*FOUR_WAY.keys, *YES_NO.keys]},
}
_NUMBER = r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)"
_RUNS = tuple(
    Headerless(line, ("query_id", "product_id", *values), example)
    for example, line, values in [
        (
            "q1 Q0 P1 1 12.5 name",
            r"(\S+)\s+\S+\s+(\S+)\s+(\d+)(?:\.0)?\s+(\S+)\s+\S.*",
            ("rank", "score"),
        ),
        ("q1 Q0 P1 1 12.5", rf"(\S+)\s+\S+\s+(\S+)\s+(\d+)\s+{_NUMBER}", ("rank", "score")),
        ("q1 Q0 P1 1", rf"(\S+)\s+Q?0\s+(\S+)\s+{_NUMBER}(?:\s+[^\d\s]\S*)?", (NUMBER,)),
        ("q1 P1 1 12.5", rf"(\S+)\s+(\S+)\s+(\d+)\s+{_NUMBER}", ("rank", "score")),
        ("q1 P1 1", rf"([^\t]+(?=\t)|\S+)\s+(\S+)\s+{_NUMBER}", (NUMBER,)),
    ]
)
_ROUNDING = 0.03  # How far rounded probabilities may sum from 1.


def read_results(
    path: Path | InMemory,
    options: RankingSpec,
    data: DataSpec | None,
    judged: Set[str],
    notes: list[str],
) -> Table:
    """With `data`, the products' fields that it asks for are read too."""
    schema = Schema(
        _NAMES | TEXT_NAMES | {NUMBER: Spellings(NUMBER)},
        required=(("query", "query_id", "pair_id"), ("product_id", "pair_id")),
        option="prediction_columns",
        chosen=options.prediction_columns,
        headerless=_RUNS,
        encoding=options.encoding,
        holds="results",
        open_ids=True,
        **(product_columns(data) if data else {"ignored": frozenset(TEXT_NAMES)}),
    )
    table = with_product_ids(read_table(path, schema), schema, judged)
    notes.extend([f"Read {counted(len(table.rows), 'row')} of {path.name}.", *table.account])
    table = _of_one_system(table, options)
    # A query that found nothing is often written with its other cells empty.
    cells = table.rows.drop(columns=["query", "query_id", "locale", "system"], errors="ignore")
    if (empty := (cells == "").all(axis=1)).any():
        notes.append(f"Skipped {counted(int(empty.sum()), 'row')} without a result.")
    if empty.all():
        raise UserError(f"{path} holds no result. Export the ranking again.")
    table = with_order(replace(table, rows=table.rows[~empty]), schema, options, notes)
    if table.headerless:  # Its first column may as well be the text.
        return replace(table, rows=table.rows.assign(query=table.rows["query_id"]))
    return table


def _of_one_system(table: Table, options: RankingSpec) -> Table:
    systems = table.rows["system"].unique().tolist() if "system" in table.rows else []
    if len(systems) < 2:
        return table
    if options.name not in systems:
        raise UserError(
            f"{table.where} holds the results of {', '.join(map(repr, systems[:10]))}. Keep one in "
            "the file or, with `import`, give the one to read as `name=`."
        )
    return replace(table, rows=table.rows[table.rows["system"] == options.name])


def design_of(results: Table, options: RankingSpec) -> Design:
    """The design whose options the file has probabilities for."""
    found = FOUR_WAY if "p_exact" in results.rows else YES_NO if "p_yes" in results.rows else NONE
    design = DESIGNS[options.design] if options.design else found
    if absent := [f"p_{k}" for k in design.keys if f"p_{k}" not in results.rows and k != "no"]:
        raise UserError(
            f"{results.where} has no column {', '.join(absent)} for the design {design.name}. "
            + _or_scores_alone("Add it", results)
        )
    return design


def values_of(
    results: Table, design: Design, options: RankingSpec, notes: list[str]
) -> pd.DataFrame:
    """Each row's `score`, its probabilities and, if the file has one, its `rank`."""
    rows = results.rows
    by_rank = is_shown(results, options)
    values = _probabilities(results, design)
    if "rank" in rows:
        values["rank"] = numbers(results, "rank")
    if not by_rank and "score" in rows:
        values["score"] = numbers(results, "score")
    elif not by_rank and design.options:
        # The file may hold rounded probabilities, whose true ties noise must not split.
        values["score"] = design.expected_value(values.filter(like="p_").to_numpy()).round(12)
    elif "rank" not in rows:
        raise UserError(f"{results.where} has probabilities, but no score or rank. Add one.")
    if "score" not in values or (
        "rank" in rows and options.order_by is None and values["score"].nunique() == 1
    ):
        if "rank" in results.headers:
            notes.append(f"Ordered by {results.headers['rank']!r}, the lowest first.")
        values["score"] = -values["rank"]
    return values


def _probabilities(results: Table, design: Design) -> pd.DataFrame:
    names = [f"p_{key}" for key in design.keys]
    values = pd.DataFrame(
        {name: numbers(results, name) for name in names if name in results.rows},
        index=results.rows.index,
    )
    if design is YES_NO and "p_no" not in values:
        values["p_no"] = 1 - values["p_yes"]
    bad = (values < 0).any(axis=1) | ~np.isclose(values.sum(axis=1), 1, atol=_ROUNDING)
    if names and bad.any():
        raise UserError(
            f"{results.place(bad.idxmax())}: {values[bad].iloc[0].to_dict()} are not "
            f"probabilities that sum to 1. {_or_scores_alone('Correct them', results)}"
        )
    return values


def _or_scores_alone(remedy: str, results: Table) -> str:
    has_scores = "score" in results.rows or "rank" in results.rows
    return (
        f"{remedy}, or import the scores alone with `design=none`." if has_scores else f"{remedy}."
    )
