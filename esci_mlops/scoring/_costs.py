"""From usage to the cost metrics of a run."""

from collections.abc import Sequence

from esci_mlops.core.usage import Prices, usage_metrics, usd
from esci_mlops.scoring._answering import Receipt


def cost_metrics(receipts: Sequence[Receipt], queries: int, prices: Prices) -> dict[str, float]:
    """The totals of a run's stages. The first stage has seen every pair."""
    totals: dict[str, float] = {}
    for receipt in receipts:
        hosting = receipt.scorer.hosting
        stage = usage_metrics(receipt.usage, hosting) | {
            "seconds_per_pair": receipt.usage.seconds / receipts[0].pairs,
            "usd_per_1k_queries": usd(receipt.usage, hosting, prices) / queries * 1000,
            "reused_pairs": receipt.reused,
            "truncated_pairs": receipt.truncated,
        }
        totals = {name: totals.get(name, 0) + value for name, value in stage.items()}
    return totals
