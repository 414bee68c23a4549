"""Small judged and predicted tables."""

from pathlib import Path

import pandas as pd

from esci_mlops import metrics
from esci_mlops.core.measures import MRR, NDCG_AT_10
from esci_mlops.core.study import ESCI_GAINS, ESCI_SPELLINGS
from esci_mlops.data import DataSpec, load_collection

HEADER = "query,product_id,label,title\n"


def judged(**labels_by_query):
    """`judged(q1="SE")` holds a Substitute and then an Exact, in the order of their ids."""
    rows = [
        (query, f"{query}-{position:03}", ESCI_SPELLINGS[letter.lower()])
        for query, letters in labels_by_query.items()
        for position, letter in enumerate(letters)
    ]
    table = pd.DataFrame(rows, columns=["query_id", "pair_id", "label"])
    return table.assign(
        query=table["query_id"],
        product_id=table["pair_id"],
        gain=table["label"].map(ESCI_GAINS),
        is_exact=table["label"] == "exact",
        is_irrelevant=table["label"] == "irrelevant",
    )


def predicted(pairs, score=None, **columns):
    """Without scores, the pairs are ranked in the order that they stand in."""
    score = range(len(pairs), 0, -1) if score is None else score
    return pairs[["pair_id", "query_id", "product_id", "label"]].assign(score=score, **columns)


def per_query(pairs, predictions, ties="average", measures=(NDCG_AT_10, MRR)):
    return metrics.JudgedQueries(pairs).measure(predictions, measures, ties)


def ranking_metrics(queries):
    return metrics.ranking_metrics(queries, (NDCG_AT_10, MRR))


def classification_metrics(pairs, predictions):
    labelled = metrics.classified(pairs, predictions)
    return {} if labelled is None else metrics.label_metrics(labelled)


def fingerprints(collection):
    hashes = collection.data_sha256.items()
    return {locale: (digest, collection.gains_sha256[locale]) for locale, digest in hashes}


def write(text, name="judged.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def load(data, **settings):
    return load_collection(DataSpec(data=str(data), **settings))


def read(text, **settings):
    return load(write(text), **settings)


def small_shop(name="judged.csv", queries=4):
    """The first English queries of the demo, as a user's file."""
    import esci_mlops.data

    demo = pd.read_csv(Path(esci_mlops.data.__file__).parent / "datasets/demo.csv")
    english = demo[demo["locale"] == "us"]
    english[english["query_id"].isin(english["query_id"].unique()[:queries])].to_csv(
        name, index=False
    )
    return name
