"""Which settings each kind of first stage takes."""

from collections.abc import Mapping
from typing import Any

from esci_mlops.core.errors import UserError, unknown, validated
from esci_mlops.retrieval._bm25 import CatalogueSearchSettings
from esci_mlops.retrieval._json_api import JsonApiSettings
from esci_mlops.retrieval._opensearch import ElasticsearchSettings, OpenSearchSettings
from esci_mlops.retrieval._settings import EngineSettings
from esci_mlops.retrieval._solr import SolrSettings

RetrieverSettings = CatalogueSearchSettings | EngineSettings

_KINDS: dict[str, type[RetrieverSettings]] = {
    "bm25": CatalogueSearchSettings,
    "opensearch": OpenSearchSettings,
    "elasticsearch": ElasticsearchSettings,
    "solr": SolrSettings,
    "json": JsonApiSettings,
}


def retriever_settings(given: Mapping[str, Any]) -> RetrieverSettings:
    """What stands under `first_stage:` in a plan, checked."""
    kind = str(given.get("kind", ""))
    if kind not in _KINDS:
        raise UserError(f"first_stage: {unknown('kind', kind, _KINDS)}")
    settings: RetrieverSettings = validated(_KINDS[kind], given, "first_stage")
    return settings
