"""Costs, times and bounds, to the precision that matters in a choice."""

import math

from esci_mlops.core.wording import dollars


def amount(value: float) -> str:
    if math.isnan(value):
        return "–"
    return "<0.001" if 0 < value < 0.001 else f"{value:,.0f}" if value >= 10 else dollars(value)


def money(usd: float) -> str:
    return "unknown" if math.isnan(usd) else f"US${amount(usd)}".replace("US$<", "under US$")


def rounded_up(bound: float) -> str:
    return f"{math.ceil(bound * 1000) / 1000:.3f}"
