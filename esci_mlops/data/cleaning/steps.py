"""The steps from tables of cells to judgements, in their order."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import PAIR_COLUMNS, SLICE_PREFIX, in_order
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.catalogs import with_catalog
from esci_mlops.data.cleaning.columns import ID_NAMES
from esci_mlops.data.cleaning.merging import merged
from esci_mlops.data.cleaning.pairs import distinct_pairs, label_places, require_few_candidates
from esci_mlops.data.cleaning.products import column_of, described, notes_on, template_of
from esci_mlops.data.cleaning.rows import judgement_rows
from esci_mlops.data.cleaning.sampling import sample_candidates, sample_queries
from esci_mlops.data.formats.tables import Table
from esci_mlops.data.spec import DataSpec

_DESCRIPTIONS = ["title", "product_text", "description"]


def judged_pairs(
    tables: list[Table], spec: DataSpec, name: str, source: str, text_needed: bool = False
) -> Collection:
    """Empties `tables`, so that a large file's cells are freed as each step replaces them."""
    notes: list[str] = []
    textless = [table.where for table in tables if "query" not in table.rows]
    if text_needed and textless and not spec.query_file:
        raise UserError(
            f"{textless[0]} has query ids, but no column for the query. Give the file that "
            "holds their text with `query_file=`, or name the column with `columns=query=HEADER`."
        )
    table, places = _all_pairs(tables, spec, notes)
    read, table = len(table.rows), _sampled(table, spec, notes)
    is_sample = len(table.rows) < read
    require_few_candidates(table)
    if spec.catalog:
        table = with_catalog(table, spec, notes)
    template = template_of(table, spec)
    about = described(table, template, spec)
    notes += notes_on(about["product_text"]) if text_needed or template.fields else []
    # A brand alone describes nothing: most likely, the title's header was not recognised.
    titled = spec.fields or (table.rows.filter(_DESCRIPTIONS) != "").any(axis=None)
    if titled and (about["product_text"] != "").any():
        headers = (table.headers[column_of(field)] for field in template.fields)
        table = table.told(f"Product text from {', '.join(headers)}.")
    elif text_needed and spec.catalog:
        raise UserError(
            f"{', '.join(map(str, spec.catalog))} has no text for the judged products. Name the "
            "column that holds it with `catalog_columns=title=HEADER`, or with `fields=`."
        )
    elif text_needed:
        raise UserError(
            f"{table.where} has no product text, such as a title, for a system to read. Give the "
            "file that holds it with `catalog=`, or name the column with `columns=title=HEADER`."
        )
    slices, not_slices = _slices(table.rows)
    columns = {**slices, **{name: about[name] for name in about.columns}}
    table = replace(table, rows=table.rows[[*PAIR_COLUMNS, "label"]].assign(**columns))
    pa.default_memory_pool().release_unused()  # Sorting copies the text, and is the peak.
    pairs = in_order(table.rows)
    told = {"notes": tuple(notes), "account": table.account, "not_slices": not_slices}
    collection = Collection.of_judged(
        pairs, template, name=name, source=source, is_sample=is_sample, **told
    )
    return replace(collection, judgements=replace(collection.judgements, places=places))


def _all_pairs(
    tables: list[Table], spec: DataSpec, notes: list[str]
) -> tuple[Table, dict[str, str]]:
    parts: list[Table] = []
    places: dict[str, str] = {}
    while tables:
        parts.append(judgement_rows(_announced(tables.pop(0)), spec, notes))
        places = label_places(parts[-1]) | places
    return distinct_pairs(merged(parts), spec, notes), places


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
