"""BM25 over a whole catalogue."""

import math
from collections import Counter

import pandas as pd
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.core.tokens import tokenizer
from esci_mlops.retrieval import CatalogueSearch, _index, retriever_settings


def search(catalogue, queries, size=30, locale="us", **settings):
    asked = pd.DataFrame({"locale": locale, "query_id": queries, "query": queries})
    retriever = CatalogueSearch(retriever_settings({"kind": "bm25", **settings}), catalogue)
    return retriever.retrieve(asked, size)


def catalogue_of(texts, **columns):
    return pd.DataFrame({"product_id": list(texts), "product_text": texts.values(), **columns})


def ranked(found):
    return found.results.groupby("query_id")["product_id"].agg(list).to_dict()


def test_real_results_are_the_best_by_the_textbook_formula(real_data, monkeypatch):
    monkeypatch.setattr(_index, "_BATCH", 1000)
    rows = pd.read_parquet(real_data / "esci/esci_us_100q.parquet")
    texts = dict(zip(rows["product_id"], rows["product_title"], strict=True))
    tokenize = tokenizer()
    counts = {product: Counter(tokenize(text)) for product, text in texts.items()}
    having = Counter(term for terms in counts.values() for term in terms)
    mean_length = sum(terms.total() for terms in counts.values()) / len(texts)

    def score(asked, terms):
        idf = {t: math.log((len(texts) + 1) / (having[t] + 0.5)) for t in asked if t in terms}
        damping = idf and 1.5 * (0.25 + 0.75 * terms.total() / mean_length)
        return sum(weight * terms[t] / (terms[t] + damping) for t, weight in idf.items())

    queries = list(rows["query"].unique()[:25])
    found = ranked(search(catalogue_of(texts), queries))
    for query in queries:
        asked = set(tokenize(query))
        scores = {product: score(asked, terms) for product, terms in counts.items()}
        best = sorted(filter(None, scores.values()), reverse=True)[:30]
        assert [scores[product] for product in found.get(query, [])] == pytest.approx(best, 1e-5)


def test_every_word_counts_and_only_products_that_match_are_results():
    texts = {"b": "vitamin b", "c": "vitamin c", "who": "the who", "blank": "", "jp": "水筒です"}
    found = search(catalogue_of(texts), ["vitamin c", "the", "sofa", "!?", "水筒"])

    assert ranked(found) == {"vitamin c": ["c", "b"], "the": ["who"], "水筒": ["jp"]}
    assert found.results["place"].tolist() == [1, 2, 1, 1]
    assert len(found.searches) == 5
    assert search(catalogue_of(texts), ["!?"]).results.empty
    assert ranked(search(catalogue_of(texts), ["vitamins"], 1, tokens="language"))


def test_ties_follow_neither_the_ids_nor_the_rows():
    catalogue = catalogue_of({f"P{number:02}": "desk" for number in range(50)})
    first = ranked(search(catalogue, ["desk"], 10))["desk"]

    assert first == ranked(search(catalogue[::-1], ["desk"], 30))["desk"][:10]
    assert first not in (sorted(first), sorted(first, reverse=True))
    assert ranked(search(catalogue[::-1], ["desk"], 2, ties="id")) == {"desk": ["P00", "P01"]}


def test_each_locale_searches_its_own_products_and_they_are_its_identity():
    catalogue = catalogue_of({"1": "red usb", "2": "usb rojo"}, locale=["us", "es"])
    found = search(catalogue, ["usb", "usb"], locale=["es", "us"])

    assert found.results[["locale", "product_id"]].to_numpy().tolist() == [["es", "2"], ["us", "1"]]
    changed = search(catalogue.replace("red usb", "usb"), ["usb", "usb"], locale=["es", "us"])
    assert changed.identity != found.identity
    with pytest.raises(UserError, match="'jp'"):
        search(catalogue, ["usb"], locale="jp")
