"""Planned runs that are answered, or only estimated, without a run of their own in the store."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.runs import Run
from esci_mlops.core.usage import Prices
from esci_mlops.scoring import Answerer, Estimate, cost_metrics, receipt_tags
from esci_mlops.workflows._planning import PlannedRun
from esci_mlops.workflows._ranking import MAX_INVALID_SHARE


def answered(planned: PlannedRun, answerer: Answerer, prices: Prices) -> Run:
    """With its cost and latency."""
    job = planned.job
    predictions, receipts = answerer.predict(job)
    if (invalid := max(one.invalid / one.pairs for one in receipts)) > MAX_INVALID_SHARE:
        raise UserError(
            f"{job.name}: {invalid:.1%} of the answers were invalid. Check that the engine "
            "enforces JSON schemas, then `score` it with `fresh=True`."
        )
    run, searches = planned.as_run(predictions), job.pairs["query_id"].nunique()
    counts = {"searches_ranked": searches, "queries": len(run.queries)}
    record = replace(
        run.record,
        params=job.params | prices.model_dump(),
        tags=planned.tags | receipt_tags(receipts),
        metrics=cost_metrics(receipts, searches, prices) | counts,
    )
    return replace(run, record=record)


def estimates_table(planned: Sequence[PlannedRun], estimates: Sequence[Estimate]) -> pd.DataFrame:
    return pd.DataFrame(
        run.job.key._asdict() | {"run": run.job.name, "pairs": len(run.job.pairs)} | asdict(its)
        for run, its in zip(planned, estimates, strict=True)
    )
