"""An object for each column, as pandas writes JSON by default."""

from collections.abc import Iterable, Iterator

from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import Schema

_IDS = {"product_id", "doc_id", "docid", "docno", "sku", "id"}


def is_of_columns(record: Json) -> bool:
    are_columns = all(isinstance(one, list | dict) for one in record.values())
    return are_columns and not _IDS.isdisjoint(record) and len(set(map(len, record.values()))) == 1


def rows(records: Iterable[Json], schema: Schema) -> Iterator[Json]:
    for record in records:
        columns = {
            name: cells if isinstance(cells, dict) else dict(enumerate(cells))
            for name, cells in record.items()
        }
        for row in next(iter(columns.values())):
            yield {name: cells[row] for name, cells in columns.items()}
