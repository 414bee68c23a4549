"""The layouts in which other tools write their rows. RankLib's lines are in `ranklib`."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd

from esci_mlops.data.formats.layouts import (
    by_column,
    elasticsearch,
    keyed,
    label_studio,
    per_query,
    positives,
    quepid,
    rre,
    shopify,
    workbench,
)
from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import Content, Schema

Batches = Iterable[pd.DataFrame]


class Layout(NamedTuple):
    """
    Attributes:
        recognises: Whether an object of the file is in this layout.
        rows: Flat objects, from all of the file's.
        is_keyed: It has no names to know it by, so it counts only if nothing else fits.
    """

    name: str
    holds: tuple[Content, ...]
    recognises: Callable[[Json], bool]
    rows: Callable[[Iterable[Json], Schema], Iterable[Json]]
    is_keyed: bool = False


_JUDGED: tuple[Content, ...] = ("judgements",)
_RANKED: tuple[Content, ...] = ("results",)
_PRODUCTS: tuple[Content, ...] = ("products",)

JSON_LAYOUTS = (
    Layout("a Quepid book", _JUDGED + _RANKED, quepid.is_book, quepid.book),
    Layout("a Quepid snapshot", _RANKED, quepid.is_snapshot, quepid.snapshot),
    Layout("a pairwise experiment", _RANKED, workbench.is_experiment, workbench.experiment),
    Layout("Label Studio's tasks", _JUDGED, label_studio.is_task, label_studio.tasks),
    Layout("Label Studio's answers", _JUDGED, label_studio.is_answer, label_studio.answers),
    Layout("RRE's ratings", _JUDGED, rre.is_rated, rre.rows),
    Layout("a _rank_eval request", _JUDGED, elasticsearch.is_request, elasticsearch.requests),
    Layout("a _rank_eval response", _RANKED, elasticsearch.is_response, elasticsearch.responses),
    Layout("a bulk request", _PRODUCTS, elasticsearch.is_action, elasticsearch.bulk),
    Layout("search hits", _PRODUCTS, elasticsearch.is_hit, elasticsearch.hits),
    Layout("Shopify's products", _PRODUCTS, shopify.is_product, shopify.variants),
    Layout("positives and negatives", _JUDGED, positives.has_lists, positives.rows),
    Layout("ratings by query", _JUDGED, per_query.has_ratings, per_query.rows),
    Layout("results by query", _RANKED, per_query.has_results, per_query.rows),
    Layout("columns", _JUDGED + _RANKED + _PRODUCTS, by_column.is_of_columns, by_column.rows),
    Layout("numbers by query and product", _JUDGED + _RANKED, keyed.is_nested, keyed.pairs, True),
    Layout("products by id", _PRODUCTS, keyed.is_of_objects, keyed.products, True),
    Layout("queries by id", ("queries",), keyed.is_of_texts, keyed.queries, True),
)
# Each of these leaves a table that is not in its layout as it is.
SHEET_LAYOUTS: dict[Callable[[Batches, Schema], Batches], Content] = {
    shopify.sheet: "products",
    label_studio.sheet: "judgements",
    positives.sheet: "judgements",
}
