"""Everything around the scorers, written once: reuse, budget, retries, progress and Ray."""

from esci_mlops.scoring._answering import Answerer
from esci_mlops.scoring._budget import Budget
from esci_mlops.scoring._cascade import CascadeSettings
from esci_mlops.scoring._conditions import design_under, stability_subset
from esci_mlops.scoring._costs import cost_metrics
from esci_mlops.scoring._estimates import Estimate, Estimator, check_budget
from esci_mlops.scoring._jobs import Job
from esci_mlops.scoring._receipts import Receipt, receipt_tags

__all__ = [
    "Answerer",
    "Budget",
    "CascadeSettings",
    "Estimate",
    "Estimator",
    "Job",
    "Receipt",
    "check_budget",
    "cost_metrics",
    "design_under",
    "receipt_tags",
    "stability_subset",
]
