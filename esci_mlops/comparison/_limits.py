"""What a system costs a month at the shop's load, and whether it fits the shop's limits."""

import math
from typing import Self

from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from esci_mlops.core.records import Record
from esci_mlops.core.runs import RunRecord

HOURS_A_MONTH = 720
# Machines and rate limits must carry a busy hour, with room to spare for queueing.
PEAK_OVER_MEAN = 5
_HARDWARE = (
    ("cpu_seconds", "search_cores", "usd_per_core_hour"),
    ("gpu_seconds", "search_gpus", "usd_per_gpu_hour"),
)


class Limits(Record):
    """What the recommendation must fit."""

    searches_per_month: PositiveFloat | None = None
    max_latency_ms: PositiveFloat | None = None
    max_usd_per_month: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _has_a_load(self) -> Self:
        if self.max_usd_per_month is not None and not self.searches_per_month:
            raise ValueError("`max_usd_per_month=` needs `searches_per_month=`. Give both")
        return self

    @property
    def peak_per_second(self) -> float:
        return (self.searches_per_month or math.nan) / (HOURS_A_MONTH * 3600) * PEAK_OVER_MEAN

    def usd_per_month(self, run: RunRecord) -> float:
        """A vendor is paid by use. Own hardware is always on, in whole cores or GPUs, and no fewer
        than one search was timed on. NaN if the load or the cost is unknown."""
        metrics = run.metrics
        if not self.searches_per_month or "usd_per_1k_queries" not in metrics:
            return math.nan
        by_use, machines = metrics["usd_per_1k_queries"], 0.0
        for seconds, least, price_name in _HARDWARE:
            price = float(run.params.get(price_name, 0))
            in_bulk = metrics.get(seconds, 0) / max(
                metrics.get("searches_ranked", metrics["queries"]), 1
            )
            if busy := metrics.get(f"search_{seconds}", in_bulk):
                units = max(math.ceil(busy * self.peak_per_second), round(metrics.get(least, 1)))
                machines += units * price * HOURS_A_MONTH
        if machines:
            by_use = metrics.get("vendor_usd_per_1k_queries", 0)
        return by_use * self.searches_per_month / 1000 + machines

    def outruns_rate_limit(self, run: RunRecord) -> bool:
        return self.peak_per_second > run.metrics.get("max_searches_per_second", math.inf)

    def broken_by(self, run: RunRecord) -> list[str]:
        """`latency`, `cost`, `unknown latency` or `unknown cost`. What is unknown does not fit."""
        checks = {
            "latency": (run.metrics.get("latency_p95_ms", math.nan), self.max_latency_ms),
            "cost": (self.usd_per_month(run), self.max_usd_per_month),
        }
        return [
            f"unknown {name}" if math.isnan(value) else name
            for name, (value, limit) in checks.items()
            if limit is not None and not value <= limit
        ]
