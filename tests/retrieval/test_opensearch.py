"""A real OpenSearch as the first stage."""

import pandas as pd
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.retrieval import LiveSearch, retriever_settings
from tests.support.engines import AWKWARD_QUERIES


def test_a_query_stays_text_in_each_language_that_the_engine_reads(opensearch):
    """Each awkward query is a product's whole name, which only that very text finds."""
    queries = [query.replace(" <3", "") for query in AWKWARD_QUERIES]
    words = {"type": "text", "analyzer": "whitespace"}
    mappings = {"properties": {"name": {"type": "keyword"}, "words": words}}
    products = {str(n): {"name": query, "words": query} for n, query in enumerate(queries)}
    opensearch.index("awkward-us", products, mappings=mappings)
    source = '{"size": {{n}}, "query": {"term": {"name": "{{text}}"}}}'
    opensearch.put("/_scripts/by-name", json={"script": {"lang": "mustache", "source": source}})
    asked = pd.DataFrame({"locale": "us", "query_id": list(products), "query": queries})

    def found(**settings):
        access = {"url": opensearch.url, "index": "awkward-{{locale}}", "requests_per_second": 999}
        engine = LiveSearch(retriever_settings({"kind": "opensearch", **access, **settings}))
        return engine.retrieve(asked, 5).results["product_id"].tolist()

    every_word = {"query": "{{query}}", "fields": ["words"], "default_operator": "and"}
    for query in (
        {"term": {"name": "{{query}}"}},
        {"query_string": every_word},
        {"simple_query_string": every_word},
        {"wildcard": {"name": "{{query}}*"}},
        {"regexp": {"name": {"value": "{{query}}.*"}}},
    ):
        assert found(body={"query": query}) == list(products), query
    stored = {"search_template": "by-name", "body": {"text": "{{query}}", "n": "{{size}}"}}
    assert found(**stored) == list(products)
    for index in ("awkward", "nothing-*"):
        with pytest.raises(UserError, match="`index`"):
            found(**stored, index=index)

    # One node can then hold only one of the two shards.
    halved = {"number_of_shards": 2, "routing.allocation.total_shards_per_node": 1}
    opensearch.put("/halved?wait_for_active_shards=0", json={"settings": halved})
    opensearch.get("/_cluster/health/halved?wait_for_active_shards=1")
    with pytest.raises(UserError, match="1 of 2 shards"):
        found(**stored, index="halved", attempts=1)
    opensearch.delete("/halved")
