"""What a run holds only so that it can be read in MLflow's pages. Nothing reads it back."""

import json
from html import escape

import pandas as pd
from mlflow.types import ColSpec, Schema

from esci_mlops.core.collection import Collection
from esci_mlops.core.pairs import among, looked_up, rows_in
from esci_mlops.core.predictions import in_served_order

_QUERIES, _RESULTS = 50, 10
# A page, because MLflow's preview of a table cuts each cell to about 20 characters.
_PAGE = """<!doctype html><meta charset="utf-8"><title>Top results</title>
<style>
body { font: 14px/1.4 system-ui, sans-serif; color: #1c2430; background: #fff; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; padding: 3px 8px; border-bottom: 1px solid #e3e7ec; }
[colspan] { padding-top: 20px; font-size: 16px; }
</style>
"""
_TEXT_COLUMNS = ["query_id", "query", "product_id", "label", "product_text"]
# MLflow's own choice goes by a hash, and often gives neighbours one colour.
_COLOURS = (
    *("#2f6fb3", "#e08a1e", "#0b7a5b", "#b3372f", "#8a5fbf", "#8c564b"),
    *("#e377c2", "#5b6675", "#a8ad1f", "#17becf", "#9ec9f0", "#f5c48a"),
)


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def top_results_page(collection: Collection, locale: str, predictions: pd.DataFrame) -> str:
    top = _top_results(collection, locale, predictions)
    lines = [
        f"<p>The first {_RESULTS} results of {top['query_id'].nunique()} of "
        f"{predictions['query_id'].nunique():,} queries. predictions.parquet has them all.</p>",
        "<table><tr><th>Rank<th>Title<th>Label<th>Score<th>Product",
    ]
    shown = top[["query", "rank", "title", "label", "score", "product_id"]]
    for query, rank, title, label, score, product in shown.itertuples(index=False):
        if rank == 1:
            lines.append(f'<tr><th colspan="5">{escape(query)}')
        cells = [str(rank), title, label or "not judged", f"{score:.4g}", product]
        lines.append("<tr>" + "".join(f"<td>{escape(cell)}" for cell in cells))
    return _PAGE + "\n".join([*lines, "</table>"])


def _top_results(collection: Collection, locale: str, predictions: pd.DataFrame) -> pd.DataFrame:
    """Every system shows the same queries: the most searched, or else the first."""
    queries = collection.queries[collection.queries["locale"] == locale]
    queries = queries[among(queries["query_id"], predictions["query_id"])]
    if "searches" in queries:
        queries = queries.sort_values("searches", ascending=False, kind="stable")
    queries = queries[["locale", "query_id", "query"]].head(_QUERIES)
    shown = predictions[among(predictions["query_id"], queries["query_id"])]
    ranked = in_served_order(shown, _RESULTS)[["query_id", "rank", "product_id", "score"]]
    top, labels = queries.merge(ranked, on="query_id"), collection.judgements.of(locale)
    labels = labels[among(labels["query_id"], queries["query_id"])]
    top["label"] = looked_up(labels["label"], rows_in(labels, top))
    top["title"] = collection.titles_of(top)
    return top


def schema() -> str:
    columns = [*(ColSpec("string", name) for name in _TEXT_COLUMNS), ColSpec("double", "gain")]
    return json.dumps({"mlflow_colspec": Schema([*columns]).to_dict()})


def profile(collection: Collection, locale: str) -> str:
    pairs = collection.judgements.of(locale)
    counts = {"num_rows": len(pairs), "queries": pairs["query_id"].nunique()}
    return json.dumps(counts | {"labels": pairs["label"].value_counts().head(20).to_dict()})
