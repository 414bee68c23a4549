"""Measures and statistics: pure functions of the judged and the predicted table."""

from esci_mlops.metrics._agreement import design_agreement, label_changes
from esci_mlops.metrics._choice import ShortfallBounds, cheapest, on_frontier
from esci_mlops.metrics._classification import (
    classified,
    confusion_matrix,
    expected_calibration_error,
    label_metrics,
)
from esci_mlops.metrics._estimates import EstimatedGains, estimated_gains, levelled
from esci_mlops.metrics._means import effective_queries, ranking_metrics, weighted_mean
from esci_mlops.metrics._mistakes import mistake_metrics
from esci_mlops.metrics._ranked_pairs import RankedPairs, additive
from esci_mlops.metrics._ranking import JudgedQueries
from esci_mlops.metrics._sample_size import POWER, queries_to_tell
from esci_mlops.metrics._shrinkage import shrunken_gains
from esci_mlops.metrics._significance import ALPHA, holm, paired_tests, wins_and_losses

__all__ = [
    "ALPHA",
    "POWER",
    "EstimatedGains",
    "JudgedQueries",
    "RankedPairs",
    "ShortfallBounds",
    "additive",
    "cheapest",
    "classified",
    "confusion_matrix",
    "design_agreement",
    "effective_queries",
    "estimated_gains",
    "expected_calibration_error",
    "holm",
    "label_changes",
    "label_metrics",
    "levelled",
    "mistake_metrics",
    "on_frontier",
    "paired_tests",
    "queries_to_tell",
    "ranking_metrics",
    "shrunken_gains",
    "weighted_mean",
    "wins_and_losses",
]
