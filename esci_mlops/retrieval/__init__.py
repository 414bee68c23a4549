"""First stages that search: BM25 over a catalogue, and a shop's live engine."""

from esci_mlops.retrieval._base import Retrieved, Retriever
from esci_mlops.retrieval._bm25 import CatalogueSearch, CatalogueSearchSettings
from esci_mlops.retrieval._engine import LiveSearch
from esci_mlops.retrieval._kinds import RetrieverSettings, retriever_settings
from esci_mlops.retrieval._settings import EngineSettings

__all__ = [
    "CatalogueSearch",
    "CatalogueSearchSettings",
    "EngineSettings",
    "LiveSearch",
    "Retrieved",
    "Retriever",
    "RetrieverSettings",
    "retriever_settings",
]
