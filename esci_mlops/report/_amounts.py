"""Costs, times and gains, to the precision that matters in a choice."""

import math
from collections.abc import Sequence

from esci_mlops.comparison import MeasuredRun
from esci_mlops.core.pairs import NO_LOCALE
from esci_mlops.core.wording import counted, dollars, number

UNKNOWN = "unknown"
VISIBLE = 0.0005  # A smaller gain would be written as 0.000.
_NAMES_LISTED = 4


def figure(value: float | None, spec: str = ".3f") -> str:
    text = number(value, spec)
    return "–" if text == "-" else text


def signed(gain: float | None) -> str:
    return figure(gain, "+z.3f")


def rounded_up(bound: float) -> str:
    return f"{math.ceil(bound * 1000) / 1000:.3f}"


def share(part: float) -> str:
    """Only the whole is 100%, and only nothing is 0%."""
    return figure(min(max(part, 0.01), 0.99) if 0 < part < 1 else part, ".0%")


def money(usd: float) -> str:
    if math.isnan(usd):
        return UNKNOWN
    if 0 < usd < 0.0001:
        return "under US$0.0001"
    return f"US${usd:,.0f}" if usd >= 10 else f"US${dollars(usd)}"


def milliseconds(ms: float) -> str:
    if math.isnan(ms):
        return UNKNOWN
    return "under 0.1 ms" if ms < 0.1 else f"{ms:,.{0 if ms >= 10 else 1}f} ms"


def queries(count: float, kind: str = "") -> str:
    """`1 judged query`, `2.5 million queries`."""
    if count >= 1e6:
        return f"{round(count / 1e6, 2):,g} million {kind} queries".replace("  ", " ")
    return counted(round(count), f"{kind} query".strip(), f"{kind} queries".strip())


def listed(runs: Sequence[MeasuredRun]) -> str:
    names = ", ".join(run.name for run in runs[:_NAMES_LISTED])
    more = len(runs) - _NAMES_LISTED
    return f"{names} and {more} more" if more > 0 else names


def place(locale: str) -> str:
    return "" if locale == NO_LOCALE else locale.upper()
