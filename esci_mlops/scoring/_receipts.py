"""What each scorer's part in a run took, and where its answers came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pandas as pd

from esci_mlops.scoring._billing import billable_usage
from esci_mlops.scoring._database import USAGE_COLUMNS
from esci_mlops.scoring._latency import Latency, latency_of
from esci_mlops.scoring._shelf import Shelf
from esci_mlops.scoring._stage import Stage
from esci_mlops.systems import Scorer, Usage


@dataclass(frozen=True)
class Receipt:
    """Reused answers count with their original usage.

    Attributes:
        requests: How many it takes if every search is sent on its own.
        estimated: The service gave no usage for some answers, so their cost is a bound.
    """

    scorer: Scorer
    pairs: int
    usage: Usage
    devices: tuple[str, ...]
    reused: int = 0
    truncated: int = 0
    invalid: int = 0
    answered_between: tuple[float, float] | None = None
    requests: int = 0
    estimated: bool = False
    latency: Latency | None = None


def receipt_for(shelf: Shelf, rows: pd.DataFrame, reused: int) -> Receipt:
    stage, timings = shelf.stage, shelf.timings()
    usage, estimated = _usage_alone(stage, rows)
    if stage.scorer.hosting.gpus > 0:
        usage = replace(usage, busy_seconds=_busy_seconds(shelf, rows, set(timings["key"])))
    if (stage.scorer.identity or {}).get("on") == "cpu":
        # A model here keeps a core busy throughout. Any more time went to other programs.
        timings = timings.assign(seconds=timings[["seconds", "cpu_seconds"]].min(axis=1))
    return Receipt(
        scorer=stage.scorer,
        pairs=len(rows),
        usage=usage,
        devices=tuple(rows["device"].unique()),
        reused=reused,
        truncated=int(rows["truncated"].sum()),
        invalid=int(rows["invalid"].sum()),
        answered_between=(rows["answered_at"].min(), rows["answered_at"].max()),
        requests=len(stage.lists),
        estimated=estimated,
        latency=latency_of(timings, stage.scorer.machine),
    )


def receipt_tags(receipts: Sequence[Receipt]) -> dict[str, str]:
    """What a run's tags say of its answers, its cost and its latency."""
    devices = dict.fromkeys(device for receipt in receipts for device in receipt.devices)
    tags = {"device": "; ".join(devices)}
    if moments := [moment for receipt in receipts for moment in receipt.answered_between or ()]:
        tags["answered"] = " to ".join(dict.fromkeys([_day(min(moments)), _day(max(moments))]))
    if any(receipt.scorer.answer_lifetime is not None for receipt in receipts):
        tags["version"] = "unverified"
    if any(receipt.estimated for receipt in receipts):
        tags["cost"] = "estimated"
    if latencies := latencies_of(receipts):
        tags["latency_machine"] = "; ".join(dict.fromkeys(one.machine for one in latencies))
        tags["latency_date"] = _day(min(one.timed_at for one in latencies))
    return tags


def latencies_of(receipts: Sequence[Receipt]) -> list[Latency]:
    """Every stage's, or none: a part would pass for the whole."""
    known = [receipt.latency for receipt in receipts if receipt.latency]
    return known if len(known) == len(receipts) else []


def _usage_alone(stage: Stage, rows: pd.DataFrame) -> tuple[Usage, bool]:
    """What the job's own requests would take, whichever requests first brought its answers."""
    amounts = rows[USAGE_COLUMNS].to_numpy()
    tariff = stage.scorer.hosting.tariff
    priced = list(tariff.unit_prices) if tariff else []
    if "billed_searches" not in priced and (rows[priced] > 0).all(axis=None):
        return Usage(*amounts.sum(axis=0).tolist()), False
    searches = rows["billed_searches"].to_numpy()
    total, estimated = Usage(), False
    for request in stage.lists:
        reported = Usage(*amounts[request].sum(axis=0).tolist())
        reported = replace(reported, billed_searches=float(searches[request].max()))
        usage, bounded = billable_usage(stage.scorer, stage.pairs(request), stage.design, reported)
        total, estimated = total + usage, estimated or bounded
    return total, estimated


def _busy_seconds(shelf: Shelf, rows: pd.DataFrame, timed: set[str]) -> float:
    """A search that is timed alone leaves a GPU half idle. If most were not, they set the rate."""
    searches = zip(shelf.stage.searches, shelf.search_keys, strict=True)
    batched = rows.drop([p for search, key in searches if key in timed for p in search])
    typical = batched if 2 * len(batched) >= len(rows) else rows
    return float(typical["busy_seconds"].mean(skipna=False) * len(rows))


def _day(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
