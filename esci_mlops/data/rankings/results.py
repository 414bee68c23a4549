"""A file of results, plain or a TREC run, as scores."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from esci_mlops.core.designs import DESIGNS, FOUR_WAY, NONE, YES_NO, Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.columns import ID_NAMES, TEXT_NAMES, product_columns
from esci_mlops.data.formats.numbers import numbers
from esci_mlops.data.formats.schema import Headerless, Schema, Spellings
from esci_mlops.data.formats.tables import Table, read_table
from esci_mlops.data.rankings.settings import RankingSpec
from esci_mlops.data.sources import InMemory
from esci_mlops.data.spec import DataSpec

_NAMES = ID_NAMES | {
    "score": Spellings("score", "prediction predicted_score relevance_score similarity"),
    "rank": Spellings("rank position doc_position place"),
    **{f"p_{key}": Spellings(f"p_{key}") for key in [*FOUR_WAY.keys, *YES_NO.keys]},
}
_TREC_RUN = Headerless(
    r"(\S+)\s+\S+\s+(\S+)\s+(\d+)\s+(\S+)\s+\S+",
    ("query_id", "product_id", "rank", "score"),
    "q1 Q0 P1 1 12.5 name",
)
_ROUNDING = 0.03  # How far rounded probabilities may sum from 1.


def read_results(
    path: Path | InMemory, options: RankingSpec, data: DataSpec | None, notes: list[str]
) -> Table:
    """With `data`, the products' fields that it asks for are read too."""
    schema = Schema(
        _NAMES | (TEXT_NAMES if data else {}),
        required=(
            ("query", "query_id", "pair_id"),
            ("product_id", "pair_id"),
            (options.order_by,) if options.order_by else ("score", "rank", "p_exact", "p_yes"),
        ),
        option="prediction_columns",
        chosen=options.prediction_columns,
        headerless=_TREC_RUN,
        **(product_columns(data) if data else {}),
    )
    table = read_table(path, schema)
    notes.extend([f"Read {counted(len(table.rows), 'row')} of {path.name}.", *table.account])
    # A query that found nothing is often written with its other cells empty.
    cells = table.rows.drop(columns=["query", "query_id", "locale"], errors="ignore")
    if (empty := (cells == "").all(axis=1)).any():
        notes.append(f"Skipped {counted(int(empty.sum()), 'row')} without a result.")
    if empty.all():
        raise UserError(f"{path} holds no result. Export the ranking again.")
    return replace(table, rows=table.rows[~empty])


def design_of(results: Table, options: RankingSpec) -> Design:
    """The design whose options the file has probabilities for."""
    found = FOUR_WAY if "p_exact" in results.rows else YES_NO if "p_yes" in results.rows else NONE
    design = DESIGNS[options.design] if options.design else found
    if absent := [f"p_{k}" for k in design.keys if f"p_{k}" not in results.rows and k != "no"]:
        raise UserError(
            f"{results.where} has no column {', '.join(absent)} for the design {design.name}. "
            "Add it, or import the scores alone with `design=none`."
        )
    return design


def values_of(
    results: Table, design: Design, options: RankingSpec, notes: list[str]
) -> pd.DataFrame:
    """Each row's `score`, its probabilities and, if the file has one, its `rank`."""
    rows = results.rows
    # A page shows its ranks, whatever the scores. A TREC run goes by score, as trec_eval reads
    # it, and in our own predictions `place` is only the order that settles ties.
    shown = "rank" in rows and not results.headerless and results.headers["rank"] != "place"
    by_rank = options.order_by == "rank" or (shown and options.order_by is None)
    values = _probabilities(results, design)
    if "rank" in rows:
        values["rank"] = numbers(results, "rank")
    if not by_rank and "score" in rows:
        values["score"] = numbers(results, "score")
    elif not by_rank and design.options:
        # The file may hold rounded probabilities, whose true ties noise must not split.
        values["score"] = design.expected_value(values.filter(like="p_").to_numpy()).round(12)
    elif "rank" not in rows:
        raise UserError(f"{results.where} has no score or rank. Add one, or leave out `design=`.")
    if "score" not in values or (
        "rank" in rows and options.order_by is None and values["score"].nunique() == 1
    ):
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
            "probabilities that sum to 1. Correct them, or use `design=none`."
        )
    return values
