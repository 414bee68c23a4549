"""What a launch will take, worked out without sending anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from esci_mlops.core.errors import UserError
from esci_mlops.core.usage import Prices, usd
from esci_mlops.core.wording import dollars
from esci_mlops.scoring._answering import Answerer
from esci_mlops.scoring._cascade import top_of_each_query
from esci_mlops.scoring._dispatch import batches
from esci_mlops.scoring._jobs import Job
from esci_mlops.systems import UNKNOWN, Usage


@dataclass(frozen=True)
class Estimate:
    """What remains to be done for a run. Time is unknown unless the system states its speed."""

    pairs_to_ask: int = 0
    tokens: float = 0
    vendor_usd: float = 0
    hardware_usd: float = 0
    seconds: float = 0

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


class Estimator:
    """Estimates jobs in the order that they will run, since later ones may reuse answers."""

    def __init__(self, answerer: Answerer, prices: Prices) -> None:
        self._answerer = answerer
        self._prices = prices
        self._counted: set[str] = set()

    def __call__(self, job: Job) -> Estimate:
        if job.first is None:
            return self._single_stage(job)
        if job.first.scorer.identity is None or not self._answerer.unanswered(job.first):
            scores = self._answerer.predict(job.first)[0]["score"]
        else:
            # The top is not known yet, so suppose that it holds the dearest pairs.
            scores = job.pairs["product_text"].str.len()
        top = top_of_each_query(job.pairs, scores, job.top_k)
        return self(job.first) + self(replace(job, first=None, pairs=top))

    def _single_stage(self, job: Job) -> Estimate:
        scorer, pairs = job.scorer, job.texts
        if scorer.identity is not None:
            missing = self._answerer.unanswered(job)
            pairs = [pair for key, pair in missing.items() if key not in self._counted]
            self._counted.update(missing)
        if not pairs:
            return Estimate()
        calls = [pairs[batch.start : batch.stop] for batch in batches(scorer, pairs)]
        usage = sum((scorer.estimate(call, job.design) for call in calls), Usage())
        seconds = (scorer.settings.seconds_per_pair or UNKNOWN) * len(pairs)
        if scorer.remote:
            seconds *= len(calls) / len(pairs) / scorer.pace.concurrency
        if rate := scorer.pace.requests_per_second:
            seconds = max(len(calls) / rate, seconds)
        timed = replace(
            usage, busy_seconds=seconds, cpu_seconds=UNKNOWN if scorer.remote else seconds
        )
        cost = usd(timed, scorer.hosting, self._prices)
        vendor, hardware = (cost, 0.0) if scorer.hosting.tariff else (0.0, cost)
        return Estimate(len(pairs), usage.billed_tokens, vendor, hardware, seconds)


def check_budget(estimates: Sequence[Estimate], cap_usd: float) -> None:
    vendors = sum(estimate.vendor_usd for estimate in estimates)
    if vendors > cap_usd:
        raise UserError(
            f"This launch would pay vendors about US${dollars(vendors)}, above the budget of "
            f"US${dollars(cap_usd)}, so nothing was sent. Raise `budget_usd=`, or score less; "
            "`dry_run=` shows each run's share."
        )
