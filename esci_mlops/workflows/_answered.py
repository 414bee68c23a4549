"""A planned run answered, or only estimated."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.runs import Run
from esci_mlops.core.usage import Prices
from esci_mlops.scoring import Answerer, Estimate, cost_metrics, receipt_tags
from esci_mlops.store import OpenRun
from esci_mlops.workflows._planning import PlannedRun

MAX_INVALID_SHARE = 0.02


def answered(
    planned: PlannedRun, answerer: Answerer, prices: Prices, opened: OpenRun | None = None
) -> Run:
    """With its cost and latency. An `opened` run gets those even if the answers are refused."""
    job = planned.job
    predictions, receipts = answerer.predict(job)
    searches, tags = job.pairs["query_id"].nunique(), receipt_tags(receipts)
    metrics = cost_metrics(receipts, searches, prices) | {"searches_ranked": searches}
    if invalid := max(receipt.invalid / receipt.pairs for receipt in receipts):
        metrics["invalid_share"] = invalid
    if opened:
        opened.log(metrics=metrics, tags=tags)
    if invalid > MAX_INVALID_SHARE:
        raise UserError(
            f"{invalid:.1%} of the answers were invalid, above {MAX_INVALID_SHARE:.0%}. "
            "Check that the engine enforces JSON schemas, then `score` it alone: "
            f"`systems={job.system}` `fresh=True`."
        )
    run = planned.as_run(predictions)
    record = replace(
        run.record,
        params=job.params | prices.model_dump(),
        tags=planned.tags | tags,
        metrics=metrics | {"queries": len(run.queries)},
    )
    return replace(run, record=record)


def estimates_table(planned: Sequence[PlannedRun], estimates: Sequence[Estimate]) -> pd.DataFrame:
    return pd.DataFrame(
        run.job.key._asdict() | {"run": run.job.name, "pairs": len(run.job.pairs)} | asdict(its)
        for run, its in zip(planned, estimates, strict=True)
    )
