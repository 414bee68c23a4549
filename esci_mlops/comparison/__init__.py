"""From runs and judgements to decisions. Nothing here scores anything, or talks to MLflow."""

from esci_mlops.comparison._comparison import (
    TEST_COLUMNS,
    Comparison,
    TestSettings,
    compare_runs,
    only,
)
from esci_mlops.comparison._decision import FEWEST_QUERIES, Decision
from esci_mlops.comparison._evidence import evidence, pairings, unproven
from esci_mlops.comparison._gauge import Gauge
from esci_mlops.comparison._gauges import gauges_for
from esci_mlops.comparison._limits import PEAK_OVER_MEAN, Limits
from esci_mlops.comparison._locale import (
    ALL,
    HARD,
    SKIPPING,
    UNWEIGHTED,
    LocaleComparison,
    Row,
    outcome_of,
)
from esci_mlops.comparison._measured import MeasuredRun
from esci_mlops.comparison._policy import Policy, Verdict, load_policy
from esci_mlops.comparison._queries import top_results

__all__ = [
    "ALL",
    "FEWEST_QUERIES",
    "HARD",
    "PEAK_OVER_MEAN",
    "SKIPPING",
    "TEST_COLUMNS",
    "UNWEIGHTED",
    "Comparison",
    "Decision",
    "Gauge",
    "Limits",
    "LocaleComparison",
    "MeasuredRun",
    "Policy",
    "Row",
    "TestSettings",
    "Verdict",
    "compare_runs",
    "evidence",
    "gauges_for",
    "load_policy",
    "only",
    "outcome_of",
    "pairings",
    "top_results",
    "unproven",
]
