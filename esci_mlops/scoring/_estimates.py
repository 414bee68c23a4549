"""What a launch will take, worked out without sending anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.predictions import predictions_table
from esci_mlops.core.usage import Prices, usd
from esci_mlops.core.wording import dollars
from esci_mlops.scoring._answering import Answerer, second_stage
from esci_mlops.scoring._billing import expected_usage
from esci_mlops.scoring._jobs import Job
from esci_mlops.scoring._shelf import values_of
from esci_mlops.scoring._stage import Positions, Stage
from esci_mlops.scoring._work import remaining_work, to_probe
from esci_mlops.systems import UNKNOWN, Usage


@dataclass(frozen=True)
class Estimate:
    """What remains to be done for a run. Time is unknown unless the system states its speed.

    Attributes:
        extra_pairs: Those of `pairs_to_ask` that have an answer, and are asked again to check an
            unverified version or to time whole searches.
    """

    pairs_to_ask: int = 0
    tokens: float = 0
    vendor_usd: float = 0
    hardware_usd: float = 0
    seconds: float = 0
    extra_pairs: int = 0

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


class Estimator:
    """Estimates jobs in the order that they will run, since later ones may reuse answers."""

    def __init__(self, answerer: Answerer, prices: Prices) -> None:
        self._answerer = answerer
        self._prices = prices
        self._foreseen: set[str] = set()

    def __call__(self, job: Job) -> Estimate:
        if job.first is None:
            return self._single_stage(Stage(job))
        return self(job.first) + self(second_stage(job, self._likely_scores(job.first)))

    def _likely_scores(self, job: Job) -> pd.Series:
        scorer = job.scorer
        if scorer.scope != "locale":
            rows = self._answerer.shelf(Stage(job)).answers()
            if rows["answer"].notna().all():
                values = values_of(rows)
                return predictions_table(job.pairs, values, job.design, scorer.rounded)["score"]
        elif not (scorer.remote or scorer.hosting.tariff):
            return self._answerer.predict(job)[0]["score"]
        # The top is not known yet, so suppose that it holds the dearest pairs.
        return job.pairs["product_text"].str.len()

    def _single_stage(self, stage: Stage) -> Estimate:
        if stage.scorer.scope == "locale":
            return self._priced(stage, [list(range(len(stage.job.pairs)))])
        shelf, started = self._answerer.shelf(stage), self._answerer.started
        rows, kept = shelf.answers(), stage.scorer.identity is not None
        work = remaining_work(shelf, rows, started, self._foreseen if kept else set())
        timed = [one for search in [work.warm_up, *work.timed] for one in stage.requests(search)]
        probes = to_probe(stage, rows, started, self._foreseen)
        if kept:
            self._foreseen.update(stage.keys, map(stage.key_of, work.timed))
        estimate = self._priced(stage, [*probes, *timed, *work.rest])
        new = len({key for key, lacks in zip(stage.keys, work.missing, strict=True) if lacks})
        return replace(estimate, extra_pairs=estimate.pairs_to_ask - new)

    def _priced(self, stage: Stage, requests: Sequence[Positions]) -> Estimate:
        if not requests:
            return Estimate()
        scorer, pairs = stage.scorer, sum(map(len, requests))
        each = (expected_usage(scorer, stage.pairs(request), stage.design) for request in requests)
        usage = sum(each, Usage())
        seconds = (scorer.settings.seconds_per_pair or UNKNOWN) * pairs
        if scorer.remote:
            seconds /= scorer.pace.concurrency
        if rate := scorer.pace.requests_per_second:
            seconds = max(len(requests) / rate, seconds)
        timed = replace(
            usage, busy_seconds=seconds, cpu_seconds=UNKNOWN if scorer.remote else seconds
        )
        cost = usd(timed, scorer.hosting, self._prices)
        vendor, hardware = (cost, 0.0) if scorer.hosting.tariff else (0.0, cost)
        reads_tokens = scorer.scope != "locale" or scorer.hosting.tariff
        return Estimate(
            pairs, usage.billed_tokens if reads_tokens else 0, vendor, hardware, seconds
        )


def check_budget(estimates: Sequence[Estimate], cap_usd: float) -> None:
    vendors = sum(estimate.vendor_usd for estimate in estimates)
    if vendors > cap_usd:
        raise UserError(
            f"This launch would pay vendors about US${dollars(vendors)}, above the budget of "
            f"US${dollars(cap_usd)}, so nothing was sent. Raise `budget_usd=`, or score less; "
            "`dry_run=` shows each run's share."
        )
