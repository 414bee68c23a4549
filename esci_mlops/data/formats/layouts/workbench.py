"""Pairwise experiments of OpenSearch's Search Relevance Workbench, which rank each query under
two configurations. Its judgement lists and evaluations are read by `per_query`."""

from collections.abc import Iterable, Iterator

from esci_mlops.data.formats.layouts.per_query import listed
from esci_mlops.data.formats.records import Json
from esci_mlops.data.formats.schema import Schema


def is_experiment(record: Json) -> bool:
    return record.get("type") == "PAIRWISE_COMPARISON" and "results" in record


def experiment(experiments: Iterable[Json], schema: Schema) -> Iterator[Json]:
    for one in experiments:
        for query, rankings in _by_query(one):
            for configuration, ids in rankings.items():
                about = {"query": query, "searchConfigurationId": configuration}
                if isinstance(ids, list):
                    yield from (about | row for row in listed(ids, schema))


def _by_query(one: Json) -> Iterator[tuple[str, Json]]:
    if isinstance(one["results"], dict):  # Its first releases.
        yield from one["results"].items()
        return
    for result in one["results"]:
        rankings = {shot["searchConfigurationId"]: shot["docIds"] for shot in result["snapshots"]}
        yield result.get("queryText") or result["query_text"], rankings
