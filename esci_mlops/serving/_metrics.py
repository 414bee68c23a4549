"""What a server tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1, 2, 5, 10, 30)


class ServerMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "rerank_requests", "Requests, by their reply's status.", ["status"], registry=registry
        )
        self.seconds = Histogram(
            "rerank_seconds", "From a request to its scores.", buckets=_SECONDS, registry=registry
        )
        self.documents = Counter("rerank_documents", "Documents scored.", registry=registry)
        self.searches = Gauge("rerank_searches", "Waiting or being scored.", registry=registry)
        self.model = Info("rerank_model", "The version that answers.", registry=registry)
        self.stale = Gauge(
            "rerank_stale", "1 while the alias cannot be read or loaded.", registry=registry
        )
