"""What a run holds only so that it can be read in MLflow's pages. Nothing reads it back."""

import json

import pandas as pd
from mlflow.types import ColSpec, Schema

from esci_mlops.core.collection import Collection
from esci_mlops.core.pairs import looked_up, rows_in
from esci_mlops.core.predictions import in_served_order

# MLflow shows the first 500 rows of a CSV file.
_QUERIES, _RESULTS = 50, 10
_TEXT_COLUMNS = ["query_id", "query", "product_id", "label", "product_text"]
# MLflow's own choice goes by a hash, and often gives neighbours one colour.
_COLOURS = (
    *("#2f6fb3", "#e08a1e", "#0b7a5b", "#b3372f", "#8a5fbf", "#8c564b"),
    *("#e377c2", "#5b6675", "#a8ad1f", "#17becf", "#9ec9f0", "#f5c48a"),
)


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def top_results(collection: Collection, locale: str, predictions: pd.DataFrame) -> pd.DataFrame:
    """The top of a ranking, in words. Every system shows the same queries: the most searched, or
    else the first."""
    queries = collection.queries[collection.queries["locale"] == locale]
    queries = queries[queries["query_id"].isin(predictions["query_id"].unique())]
    if "searches" in queries:
        queries = queries.sort_values("searches", ascending=False, kind="stable")
    queries = queries[["locale", "query_id", "query"]].head(_QUERIES)
    ranked = in_served_order(predictions[predictions["query_id"].isin(queries["query_id"])])
    ranked = ranked.loc[ranked["rank"] <= _RESULTS, ["query_id", "rank", "product_id", "score"]]
    top, labels = queries.merge(ranked, on="query_id"), collection.judgements.by_locale[locale]
    labels = labels[labels["query_id"].isin(queries["query_id"])]
    top["label"] = looked_up(labels["label"], rows_in(labels, top))
    top["title"] = collection.titles_of(top)
    return top[["query", "rank", "title", "label", "score", "product_id"]]


def schema() -> str:
    columns = [*(ColSpec("string", name) for name in _TEXT_COLUMNS), ColSpec("double", "gain")]
    return json.dumps({"mlflow_colspec": Schema([*columns]).to_dict()})


def profile(collection: Collection, locale: str) -> str:
    pairs = collection.judgements.by_locale[locale]
    counts = {"num_rows": len(pairs), "queries": pairs["query_id"].nunique()}
    return json.dumps(counts | {"labels": pairs["label"].value_counts().head(20).to_dict()})
