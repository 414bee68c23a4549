"""A scorer behind a search engine: as a rerank endpoint, or as a model that the engine loads."""

from esci_mlops.serving._export import Export, write_export
from esci_mlops.serving._reranker import Reranker
from esci_mlops.serving._server import Server
from esci_mlops.serving._settings import ServerSettings

__all__ = ["Export", "Reranker", "Server", "ServerSettings", "write_export"]
