"""From receipts to the metrics of a run's cost, latency and load."""

from collections.abc import Sequence

from esci_mlops.core.usage import Prices, usage_metrics, usd
from esci_mlops.scoring._receipts import Receipt, latencies_of


def cost_metrics(receipts: Sequence[Receipt], queries: int, prices: Prices) -> dict[str, float]:
    """The totals of a run's stages. The first has seen every pair. What is unknown is NaN."""
    totals: dict[str, float] = {}
    for receipt in receipts:
        hosting = receipt.scorer.hosting
        cost = usd(receipt.usage, hosting, prices) / queries * 1000
        stage = usage_metrics(receipt.usage, hosting) | {
            "seconds_per_pair": receipt.usage.seconds / receipts[0].pairs,
            "usd_per_1k_queries": cost,
            "vendor_usd_per_1k_queries": cost if hosting.tariff else 0,
            "requests_per_search": receipt.requests / queries if receipt.scorer.remote else 0,
            "reused_pairs": receipt.reused,
            "truncated_pairs": receipt.truncated,
        }
        totals = {name: totals.get(name, 0) + value for name, value in stage.items()}
    return totals | _latency_metrics(receipts) | _rate_limit_metrics(receipts, queries)


def _latency_metrics(receipts: Sequence[Receipt]) -> dict[str, float]:
    """A cascade's percentiles are its stages' added up, as if a slow search were slow in both."""
    if not (latencies := latencies_of(receipts)):
        return {}
    metrics = {
        "latency_p50_ms": 1000 * sum(latency.p50_seconds for latency in latencies),
        "latency_p95_ms": 1000 * sum(latency.p95_seconds for latency in latencies),
        "latency_searches": min(latency.searches for latency in latencies),
    } | dict.fromkeys(
        ["search_cpu_seconds", "search_cores", "search_gpu_seconds", "search_gpus"], 0
    )
    for receipt, latency in zip(receipts, latencies, strict=True):
        hosting = receipt.scorer.hosting
        if hosting.tariff:
            continue
        if hosting.gpus > 0:
            metrics["search_gpu_seconds"] += latency.mean_seconds * hosting.gpus
            metrics["search_gpus"] += hosting.gpus
        else:
            cores = latency.cpu_seconds / latency.mean_seconds
            metrics["search_cpu_seconds"] += latency.cpu_seconds
            metrics["search_cores"] = max(cores, metrics["search_cores"])
    return metrics


def _rate_limit_metrics(receipts: Sequence[Receipt], queries: int) -> dict[str, float]:
    """Those of the stage whose limit lets the fewest searches through."""
    limits = [
        (rate * queries / receipt.requests, rate)
        for receipt in receipts
        if (rate := receipt.scorer.pace.requests_per_second) and receipt.requests
    ]
    names = ["max_searches_per_second", "rate_limit_per_second"]
    return dict(zip(names, min(limits), strict=True)) if limits else {}
