"""Quepid's books and snapshots. Its cases and ratings are read by `per_query`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from esci_mlops.core.draws import UNRATABLE
from esci_mlops.data.formats.records import DECODER, Json
from esci_mlops.data.formats.schema import Schema


def is_book(record: Json) -> bool:
    return isinstance(record.get("query_doc_pairs"), list)


def book(books: Iterable[Json], schema: Schema) -> Iterator[Json]:
    """The judges' addresses are not read."""
    for pair in (pair for one in books for pair in one["query_doc_pairs"]):
        row = _row(pair["query_text"], pair["doc_id"], pair.get("document_fields"))
        if schema.holds == "results":
            yield row | {"Doc Position": pair.get("position")}
            continue
        # A book that `judge` wrote says here which query it is, and what each rating stands for.
        options = _object(pair.get("options"))
        row |= {key: options[key] for key in ("query_id", "locale") if key in options}
        for judge, judged in enumerate(pair.get("judgements") or [{}]):
            label = _label(judged, _object(options.get("labels")))
            yield row | {"Rating": label, "judge": str(judge)}


def _label(judged: Json, labels: Json) -> Any:
    if (rating := judged.get("rating")) is None:
        return UNRATABLE if judged.get("unrateable") or judged.get("judge_later") else None
    return labels.get(rating.removesuffix(".0"), rating)


def is_snapshot(record: Json) -> bool:
    return isinstance(record.get("docs"), dict) and isinstance(record.get("queries"), list)


def snapshot(snapshots: Iterable[Json], schema: Schema) -> Iterator[Json]:
    for one in snapshots:
        for query in one["queries"]:
            docs = one["docs"].get(query.get("query_id") or query.get("queryId"), [])
            # Beside the results, it keeps what a search among the rated products found.
            for place, doc in enumerate((doc for doc in docs if not doc.get("rated_only")), 1):
                row = _row(query["query_text"], doc["id"], doc.get("fields"))
                yield row | {"Doc Position": place, "Snapshot Name": one.get("name")}


def _row(query: str, product: str, fields: Any) -> Json:
    """Under the headers of its CSV files, which no field of the shop's can be taken for."""
    return _object(fields) | {"Case ID": "", "Query Text": query, "Doc ID": product}


def _object(value: Any) -> Json:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = DECODER.decode(value)
    return value if isinstance(value, dict) else {}
