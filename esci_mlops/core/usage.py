"""What answering consumes, and where it is consumed."""

import math
import platform
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeFloat

from esci_mlops.core.records import Record

# Whatever is added to an unknown amount stays unknown, and NaN is never logged.
UNKNOWN = math.nan


@dataclass(frozen=True)
class Usage:
    """Totals over some pairs.

    Attributes:
        seconds: Wall time; for an endpoint, the sum of its requests' round trips.
        busy_seconds: Time that the device or server was kept busy. Overlap counts once.
    """

    seconds: float = 0
    busy_seconds: float = 0
    cpu_seconds: float = 0
    billed_tokens: float = 0
    output_tokens: float = 0
    billed_searches: float = 0

    def amounts(self) -> list[float]:
        return list(vars(self).values())

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(self.amounts(), other.amounts(), strict=True)))

    def __mul__(self, factor: float) -> "Usage":
        return Usage(*(amount * factor for amount in self.amounts()))


@dataclass(frozen=True)
class Tariff:
    """A vendor's prices, in US dollars."""

    usd_per_million_tokens: float = 0
    usd_per_million_output_tokens: float = 0
    usd_per_1k_searches: float = 0

    @property
    def unit_prices(self) -> dict[str, float]:
        """The price of one of each amount of `Usage` that is charged for."""
        prices = {
            "billed_tokens": self.usd_per_million_tokens / 1e6,
            "output_tokens": self.usd_per_million_output_tokens / 1e6,
            "billed_searches": self.usd_per_1k_searches / 1e3,
        }
        return {amount: price for amount, price in prices.items() if price}

    def bill(self, usage: Usage) -> float:
        return sum(price * vars(usage)[amount] for amount, price in self.unit_prices.items())


@dataclass(frozen=True)
class Hosting:
    """Where a system runs, which decides how it is costed.

    Attributes:
        device: The processor or the host that is timed.
        gpus: How many it keeps busy; unknown for a vendor's service.
        tariff: Present if a vendor bills for it.
    """

    device: str
    gpus: float = 0
    tariff: Tariff | None = None

    @classmethod
    def this_cpu(cls) -> "Hosting":
        with suppress(OSError):
            for line in Path("/proc/cpuinfo").read_text().splitlines():
                if line.startswith("model name"):
                    return cls(f"CPU: {line.partition(':')[2].strip()}")
        return cls(f"CPU: {platform.processor() or platform.machine()}")


class Prices(Record):
    usd_per_gpu_hour: NonNegativeFloat
    usd_per_core_hour: NonNegativeFloat


def usd(usage: Usage, hosting: Hosting, prices: Prices) -> float:
    """The vendor's bill, or else GPU time, or else CPU time. NaN if that amount is unknown."""
    if hosting.tariff:
        return hosting.tariff.bill(usage)
    if hosting.gpus > 0:
        return usage.busy_seconds * hosting.gpus * prices.usd_per_gpu_hour / 3600
    return usage.cpu_seconds * prices.usd_per_core_hour / 3600


def usage_metrics(usage: Usage, hosting: Hosting) -> dict[str, float]:
    # Nobody bills for the tokens of a model on the user's own hardware.
    own_hardware = hosting.tariff is None and hosting.gpus >= 0
    return {
        "gpu_seconds": usage.busy_seconds * hosting.gpus,
        "cpu_seconds": usage.cpu_seconds,
        "billed_tokens": 0 if own_hardware else round(usage.billed_tokens, 3),
    }


class BusyClock:
    """A clock that runs at 1/n speed while n calls overlap, so their readings add up to the
    time that at least one was under way."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._reading = 0.0
        self._read_at = 0.0

    def start(self) -> float:
        return self._advance(1)

    def stop(self) -> float:
        return self._advance(-1)

    def _advance(self, change: int) -> float:
        with self._lock:
            now = time.perf_counter()
            if self._calls:
                self._reading += (now - self._read_at) / self._calls
            self._read_at = now
            self._calls += change
            return self._reading
