"""The steps from tables of cells to judgements, in their order."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.judgements import SLICE_PREFIX, Judgements, Thresholds
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.columns import ID_NAMES
from esci_mlops.data.cleaning.pairs import distinct_pairs, label_places, require_few_candidates
from esci_mlops.data.cleaning.products import with_catalog, with_product_text
from esci_mlops.data.cleaning.rows import judgement_rows
from esci_mlops.data.cleaning.sampling import sample_candidates, sample_queries
from esci_mlops.data.formats.tables import Table
from esci_mlops.data.spec import DataSpec

_DESCRIPTIONS = ["title", "product_text", "description"]
_KEPT = ["locale", "query_id", "query", "pair_id", "product_id", "label", "title", "product_text"]


def judged_pairs(
    tables: list[Table], spec: DataSpec, name: str, source: str, text_needed: bool = False
) -> Judgements:
    """Empties `tables`, so that a large file's cells are freed as each step replaces them."""
    notes: list[str] = []
    if text_needed and "query" not in tables[0].rows and not spec.query_file:
        raise UserError(
            f"{tables[0].where} has query ids, but no column for the query. Give the file that "
            "holds their text with `query_file=`, or name the column with `columns=query=HEADER`."
        )
    table, places = _all_pairs(tables, spec, notes)
    table = _sampled(table, spec, notes)
    require_few_candidates(table)
    if spec.catalog:
        table = with_catalog(table, spec, notes)
    # A brand alone describes nothing: most likely, the title's header was not recognised.
    described = spec.fields or (table.rows.filter(_DESCRIPTIONS) != "").any(axis=None)
    table = with_product_text(table, spec, notes)
    slices, not_slices = _slices(table.rows)
    table = replace(table, rows=table.rows[_KEPT].assign(**slices))
    if text_needed and not (described and (table.rows["product_text"] != "").any()):
        raise UserError(
            f"{table.where} has no product text, such as a title, for a system to read. Give the "
            "file that holds it with `catalog=`, or name the column with `columns=title=HEADER`."
        )
    return Judgements(
        table.rows.sort_values(["locale", "query_id", "pair_id"], ignore_index=True),
        name,
        source,
        tuple(notes),
        account=table.account,
        thresholds=Thresholds(spec.exact_from, spec.irrelevant_up_to),
        not_slices=not_slices,
        places=places,
    )


def _all_pairs(
    tables: list[Table], spec: DataSpec, notes: list[str]
) -> tuple[Table, dict[str, str]]:
    parts: list[Table] = []
    places: dict[str, str] = {}
    while tables:
        judged = judgement_rows(_announced(tables.pop(0)), spec, notes)
        places = label_places(judged) | places
        parts.append(distinct_pairs(judged, spec, notes))
    rows = pd.concat(part.rows for part in parts)
    return replace(parts[0], rows=rows, account=sum((part.account for part in parts), ())), places


def _announced(table: Table) -> Table:
    renamed = [
        f"{name} from {header!r}"
        for name in [*ID_NAMES, "label"]
        if (header := table.headers.get(name, name)) != name
    ]
    columns = f": {', '.join(renamed)}" if renamed else ""
    return table.told(
        f"Read {counted(len(table.rows), 'row')} of {Path(table.where).name}{columns}."
    )


def _sampled(table: Table, spec: DataSpec, notes: list[str]) -> Table:
    rows = table.rows
    if spec.queries is not None and spec.queries != "all":
        rows = sample_queries(rows, spec.queries, spec.seed)
    if spec.candidates:
        rows = sample_candidates(rows, spec.candidates, spec.seed)
    if rows is not table.rows:
        notes.append(f"Sampled {len(rows):,} of {len(table.rows):,} pairs with seed {spec.seed}.")
    return replace(table, rows=rows)


def _slices(pairs: pd.DataFrame) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The further columns that have one value a query, if only in one of its rows; and for each
    of the others, a query that has two."""
    further = [name for name in pairs.columns if name.startswith(SLICE_PREFIX)]
    filled = pairs[["locale", "query_id"]].assign(
        **{n: pairs[n].replace("", None) for n in further}
    )
    queries = filled.groupby(["locale", "query_id"])
    slices, others = {}, {}
    for name in further:
        cells, first = filled[name], queries[name].transform("first")
        if (differs := (cells.notna() & (cells != first)).to_numpy()).any():
            text, *values = (c.iloc[differs.argmax()] for c in (pairs["query"], first, cells))
            others[name] = f"the query {text!r} has {values[0][:60]!r} and {values[1][:60]!r}"
        elif cells.notna().any():
            slices[name] = first.fillna("")
    return slices, others
