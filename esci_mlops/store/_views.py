"""Views of MLflow's runs page. A link cannot name columns or charts, but it can name a view."""

import re
from typing import Any

# MLflow's table cuts the exponent off a small number, such as BM25's cost of 1,000 queries.
READABLE_COST = "usd_per_million_searches"
_LATENCY = "latency_p95_ms"
_NAME = "attributes.`Run Name`"
# In pixels. The start time takes 150 more, and cannot be hidden.
_WIDTHS = {
    _NAME: 200,
    "tags.`locale`": 70,
    "tags.`data`": 100,
    f"metrics.`{_LATENCY}`": 125,
    f"metrics.`{READABLE_COST}`": 185,
}
_MEASURE_WIDTH = 120


def tag_is(name: str, value: str) -> str:
    """A filter has no escapes, so a wildcard stands in for each character that might end it."""
    return f"tags.`{name}` LIKE '{re.sub(r'[^A-Za-z0-9 .-]', '_', value)}'"


def table_view(condition: str, metric: str) -> dict[str, Any]:
    """Quality, latency and cost, best first, in columns that fit 1280 pixels."""
    columns = ["tags.`locale`", *(f"metrics.`{name}`" for name in _shown(metric)), "tags.`data`"]
    return _best_first(condition, metric) | {
        "selectedColumns": columns,
        "columnOrder": [_NAME, *columns],
        "columnWidths": _WIDTHS | {f"metrics.`{metric}`": _MEASURE_WIDTH},
    }


def chart_view(condition: str, metric: str) -> dict[str, Any]:
    """A bar for each system in each of quality, latency and cost."""
    card = {"type": "BAR", "metricSectionId": "choice", "deleted": False, "isGenerated": False}
    charts = [card | {"uuid": name, "metricKey": name} for name in _shown(metric)]
    section = {"uuid": "choice", "name": "Quality, latency and cost", "display": True}
    return table_view(condition, metric) | {
        "compareRunCharts": charts,
        "compareRunSections": [section | {"isReordered": True, "columns": 3, "cardHeight": 360}],
        # Otherwise MLflow sorts its own section of all metrics above ours.
        "isAccordionReordered": True,
        "runsHiddenMode": "SHOW_ALL",
    }


def _shown(metric: str) -> list[str]:
    return [metric, _LATENCY, READABLE_COST]


def _best_first(condition: str, metric: str) -> dict[str, Any]:
    return {"searchFilter": condition, "orderByKey": f"metrics.`{metric}`", "orderByAsc": False}
