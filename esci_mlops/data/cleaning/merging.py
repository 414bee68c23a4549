"""Several judged files as one."""

from dataclasses import replace

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import FIELD_PREFIX, QUERY_KEY, default_pair_ids, looked_up, rows_in
from esci_mlops.core.text import FINISHED_TEXT, KNOWN_FIELDS
from esci_mlops.data.cleaning.labels import standard_labels
from esci_mlops.data.formats.tables import Table, joined_tables


def merged(parts: list[Table]) -> Table:
    """A file that lacks the queries' ids or a field of the products takes them from the others."""
    if len(parts) == 1:
        return parts[0]
    for name in ("locale", FINISHED_TEXT):
        having = {name in part.headers: part.where for part in parts}
        if len(having) > 1:
            raise UserError(
                f"{having[True]} has a {name} column and {having[False]} has none, so they cannot "
                "be merged. Give both the same columns, or add the second with `labels=`."
            )
    table = joined_tables([_completed(part, parts) for part in parts])
    table.require_one(QUERY_KEY, "query", "Give each query its own id in all the files.")
    return replace(table, rows=table.rows.assign(label=standard_labels(table.rows["label"])))


def _completed(part: Table, parts: list[Table]) -> Table:
    rows = part.rows
    for other in parts:
        if "query_id" in other.headers and "query_id" not in part.headers:
            ids = _taken("query_id", other.rows, rows, ["locale", "query"])
            rows = rows.assign(query_id=ids.where(ids != "", rows["query_id"]))
            if "pair_id" not in part.headers:
                rows = rows.assign(pair_id=default_pair_ids(rows["query_id"], rows["product_id"]))
        for name in other.rows.columns.difference(part.rows.columns):
            if name in KNOWN_FIELDS or name.startswith(FIELD_PREFIX):
                cells = _taken(name, other.rows, rows, ["locale", "product_id"])
                rows = rows.assign(**{name: cells.where(cells != "", rows.get(name, ""))})
    return replace(part, rows=rows)


def _taken(name: str, source: pd.DataFrame, rows: pd.DataFrame, key: list[str]) -> pd.Series:
    return looked_up(source[name], rows_in(source, rows, key)).set_axis(rows.index)
