"""Which of a file's columns holds the product ids that the judgements use."""

from collections.abc import Set
from dataclasses import replace

from esci_mlops.core.wording import plain
from esci_mlops.data.cleaning.ids import composed
from esci_mlops.data.formats.schema import ID_PREFIX, Schema
from esci_mlops.data.formats.tables import Table


def with_product_ids(table: Table, schema: Schema, judged: Set[str]) -> Table:
    """Of the columns that `Schema.open_ids` left, the one with the most judged ids."""
    names = [name for name in table.rows.columns if name.startswith(ID_PREFIX)]
    if not names:
        return table
    columns = {name: composed(table.rows[name]) for name in names}
    found = {
        name: len(judged & set(ids.unique().tolist())) if names[1:] else 0
        for name, ids in columns.items()
    }
    tiers = [
        {"productid"},
        *(schema.names["product_id"].tiers() if not any(found.values()) else []),
    ]
    best = [name for name in names if found[name] == max(found.values())]
    for tier in tiers:
        best = [name for name in best if plain(table.headers[name]) in tier] or best
    # Columns that point each judged id at the same row are as good as each other.
    meant = [columns[name] for name in best]
    if meant[1:] and found[best[0]]:
        meant = [ids.where(ids.isin(judged), "") for ids in meant]
    if any(not other.equals(meant[0]) for other in meant[1:]):
        raise schema.ambiguous("product_id", [table.headers[name] for name in best], table.where)
    header = table.headers[best[0]]
    if names[1:] and found[best[0]]:
        table = table.told(f"The judged ids are those under {header!r}.")
    rows = table.rows.assign(product_id=table.rows[best[0]]).drop(columns=names)
    return replace(table, rows=rows, headers=table.headers | {"product_id": header})
