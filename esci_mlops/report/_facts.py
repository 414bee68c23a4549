"""The few figures at the top of an answer: gain, latency, monthly cost, and how sure."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from esci_mlops.comparison import Decision, MeasuredRun
from esci_mlops.report._amounts import (
    UNKNOWN,
    milliseconds,
    money,
    queries,
    rounded_up,
    share,
    signed,
)
from esci_mlops.report._standings import Standings

_MEANINGS = {
    "ndcg": "scores the {top} from 0 to 1, where 1 is the best order of the judged products",
    "sdcg": "scores the {top} from 0 to 1, where 1 is a page of nothing but perfect matches",
    "p": "is the share of the {top} that are exact matches",
    "recall": "is the share of the exact matches that are among the {top}",
    "mrr": "is 1 if the first result is an exact match, 1/2 if the second is, and so on",
    "map": "runs from 0 to 1, and is 1 if every exact match comes before everything else",
}


class Fact(NamedTuple):
    label: str
    value: str
    note: str


def meaning(decision: Decision) -> str:
    """The measure in a line, and what it is averaged over."""
    comparison = decision.comparison
    gauge, measure = comparison.gauge, comparison.gauge.measure
    top = f"top {measure.cutoff} results" if measure.cutoff else "results"
    line = f"{measure.title} {_MEANINGS[measure.kind].format(top=top)}."
    if gauge.weights is None:
        return line
    drawn = gauge.collection.traffic and gauge.collection.traffic.is_drawn_from
    which = "ranked" if gauge.is_estimate else "judged"
    return (
        f"{line} It is weighted by traffic. The {which} queries "
        f"{'stand for' if drawn else 'cover'} "
        f"{share(gauge.traffic_share(comparison.counted))} of that."
    )


def facts(standings: Standings) -> Iterator[Fact]:
    """There are none when the action is to judge more: that answer has no gain and no choice."""
    decision, title = standings.decision, standings.measure.title
    if (choice := decision.choice) is None:
        return
    if choice is decision.incumbent:
        yield Fact("Quality", f"{choice.score:.3f}", f"{title}, as today")
        yield Fact("Latency", "No change", "nothing is added to a query")
        yield Fact("Monthly cost", "No change", "nothing new to run")
    else:
        yield _gain(decision, choice)
        yield _latency(choice)
        assumed = "" if decision.limits.searches_per_month else "an assumed "
        load = f"for {assumed}{queries(standings.load.searches_per_month or 0)} a month"
        yield Fact("Monthly cost", money(standings.usd_per_month(choice)), load)
    if decision.obstacle is None:
        yield _certainty(decision, choice)


def _gain(decision: Decision, choice: MeasuredRun) -> Fact:
    title, baseline = decision.comparison.gauge.measure.title, decision.baseline
    if choice is baseline:
        return Fact("Quality", f"{choice.score:.3f}", f"{title}, from the cheapest system")
    note = f"{title} over {baseline.name}"
    if decision.certainty != "shown":
        note += ", after allowing for luck"
    elif len(decision.readings) > 1:
        note += ", by the lower of two estimates"
    return Fact("Gain", signed(decision.gain), note)


def _latency(run: MeasuredRun) -> Fact:
    if math.isnan(run.latency_ms):
        return Fact("Latency", UNKNOWN, "it was not timed")
    median = milliseconds(run.record.metrics.get("latency_p50_ms", math.nan))
    note = f"added to a typical query; 1 in 20 takes over {milliseconds(run.latency_ms)}"
    return Fact("Latency", median, note)


def _certainty(decision: Decision, choice: MeasuredRun) -> Fact:
    if decision.certainty == "shown":
        others = "no system within your limits" if decision.ruled_out else "no system here"
        which = "ranked" if decision.comparison.gauge.is_estimate else "judged"
        note = (
            f"that {others} is over {decision.margin:g} better, if the {which} queries are a fair "
            "sample of your traffic"
        )
        return Fact("How sure", "95% sure", note)
    gauge = decision.comparison.gauge
    if gauge.model_labelled:
        return Fact("How sure", "Not proven", "no person has checked the model's labels")
    behind = rounded_up(decision.shortfalls[choice].behind_at_most)
    judged = queries(decision.comparison.query_count, "judged")
    judged = "the labels drawn so far" if gauge.is_estimate else judged
    best = "the best within your limits" if decision.ruled_out else "the best"
    return Fact("How sure", "Not proven", f"on {judged}, it could be {behind} behind {best}")
