"""A decision in plain words, for the page, the terminal and answer.json alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from esci_mlops.comparison import FEWEST_QUERIES, SKIPPING, UNWEIGHTED, Decision, MeasuredRun
from esci_mlops.core.wording import counted
from esci_mlops.report._amounts import amount, money, rounded_up

_NAMES_LISTED = 4


@dataclass(frozen=True)
class Answer:
    """
    Attributes:
        system: The one to serve. None if the action is to judge more, or if none fits the limits.
        certainty: `shown`, `best-bet` or `none`.
        gain: Over the incumbent, or else over the cheapest system. That of a best bet is shrunken.
    """

    system: str | None
    certainty: str
    gain: float | None
    next_step: str
    headline: str
    sentences: list[str]
    caveats: list[str]

    def as_json(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("system", "certainty", "next_step", "gain", "headline")
        }


def answer(decision: Decision, next_step: str) -> Answer:
    choice = decision.choice
    headline, *sentences = _blocked(decision) if decision.obstacle else _chosen(decision)
    sentences += [*_limits(decision), *_ceiling(decision)]
    named = dict.fromkeys([decision.featured, decision.leader, *decision.comparison.references])
    caveats = [f"{run.name}: {caveat}." for run in named for caveat in run.caveats]
    gain = None if math.isnan(decision.gain) else decision.gain
    system = choice.run.key.system if choice else None
    return Answer(system, decision.certainty, gain, next_step, headline, sentences, caveats)


def _chosen(decision: Decision) -> Iterator[str]:
    choice, baseline, leader = decision.featured, decision.baseline, decision.leader
    title, shown = decision.comparison.gauge.measure.title, decision.certainty == "shown"
    if choice is decision.incumbent:
        yield f"Keep {choice.name}."
    elif decision.replaces_retrieval:
        reranked = " and rerank" if choice.record.first_stage else ""
        yield (
            f"{'Replace' if shown else 'Best bet: replace'} retrieval{reranked} with {choice.name}."
        )
    else:
        yield f"Use {choice.name}." if shown else f"Best bet: {choice.name}."
    yield from _gain(decision)
    behind = decision.shortfalls[choice].behind_at_most
    if shown:
        yield (
            f"No system here is more than {decision.margin:g} {title} ahead of it. That holds with "
            "95% confidence, if the judged queries are a fair sample of your searches."
        )
    else:
        yield (
            f"With {_queries(decision)}, it could still be up to {rounded_up(behind)} behind "
            "the best."
        )
    if leader not in (choice, baseline):
        lead = decision.readings[0].gain(leader) - decision.readings[0].gain(choice)
        yield (
            f"{leader.name} scores {lead:.3f} higher, at {_price(decision, leader)}. That is "
            "too little, or too likely to be luck, to "
            f"{'switch' if choice is decision.incumbent else 'pay'} for."
        )
    if not choice.record.is_given:
        yield _running_cost(decision, choice)
    if rivals := [run for run in decision.in_the_running if run is not choice and not shown]:
        yield f"Still in the running: {_listed(rivals)}."


def _gain(decision: Decision) -> Iterator[str]:
    choice, baseline, comparison = decision.featured, decision.baseline, decision.comparison
    gauge = comparison.gauge
    by_traffic = ", weighted by traffic" if gauge.weights is not None else ""
    if choice is baseline:
        yield f"It scores {choice.score:.3f} {gauge.measure.title}{by_traffic}."
        return
    luck = "" if decision.certainty == "shown" else " after allowing for luck"
    least = "at least " if len(decision.readings) > 1 else ""
    yield (
        f"It gains {least}{decision.gain:.3f} {gauge.measure.title} over "
        f"{baseline.name}{luck}{by_traffic}."
    )
    if test := comparison.against(choice, baseline):
        clear = (
            "beyond chance"
            if comparison.outcome(choice, baseline) == "better"
            else "which could be chance"
        )
        yield (
            f"As measured it is {test['diff']:+.3f}, {clear}: it ranks "
            f"{counted(test['wins'], 'query', 'queries')} better and {test['losses']:,} worse."
        )
    if test := comparison.against(choice, baseline, SKIPPING):
        yield (
            f"That counts unjudged results as irrelevant. Skipping them, it is {test['diff']:+.3f}."
        )
    if test := comparison.against(choice, baseline, UNWEIGHTED):
        yield f"With every query weighted alike, it is {test['diff']:+.3f}."


def _blocked(decision: Decision) -> Iterator[str]:
    comparison, leader, incumbent = decision.comparison, decision.leader, decision.incumbent
    title = comparison.gauge.measure.title
    match decision.obstacle:
        case "alone":
            yield f"Only {leader.name} was scored here."
            yield f"It scores {leader.score:.3f} {title}."
        case "limits":
            yield (
                f"Keep {incumbent.name}: nothing else fits your limits."
                if incumbent
                else "No system fits your limits."
            )
        case "pool":
            yield f"Keep {leader.name} until a reranker has re-ordered its results."
            yield (
                f"{_listed(decision.on_the_pool)} ranked the judged products, which are not what "
                f"{leader.name} returns. A gain there cannot be deployed, so each is set against "
                f"{leader.name} only on the pairs that both ranked."
            )
        case "chance":
            levels = comparison.gauge.judged.pairs.groupby("query_id")["gain"].nunique()
            yield "Judge more: these judgements cannot tell any system from chance."
            yield f"Random order is within {decision.margin:g} {title} of the best."
            yield (
                f"On {(levels == 1).sum():,} of {counted(len(levels), 'query', 'queries')} every "
                "product has the same gain, so no order is better than another."
            )
        case "unjudged":
            yield "Judge more: the answer depends on products that nobody has judged."
            shares = (
                f"{run.name} {run.judged_share:.0%}"
                for run in decision.in_the_running[:_NAMES_LISTED]
            )
            yield f"The judged share of what each system shows: {', '.join(shares)}."
            yield (
                "Counting the rest as irrelevant and skipping them lead to different answers, "
                "so neither is given."
            )
        case "few queries":
            yield f"Judge more: {_queries(decision)} cannot tell systems apart."
            yield (
                f"Even a best bet needs {FEWEST_QUERIES}. So far {leader.name} scores highest, "
                f"at {leader.score:.3f} {title}."
            )


def _limits(decision: Decision) -> Iterator[str]:
    by_reason: dict[str, list[MeasuredRun]] = {}
    for run, reasons in decision.ruled_out.items():
        by_reason.setdefault(" and ".join(reasons), []).append(run)
    for reason, runs in by_reason.items():
        yield f"Ruled out by {reason}: {_listed(runs)}."
    if forgone := decision.forgone:
        run, lead = forgone
        latency = f"{amount(run.latency_ms)} ms and " if run.latency_ms >= 0 else ""
        yield (
            f"The limits give up {run.name}, which scores {lead:.3f} higher, at "
            f"{latency}{_price(decision, run)}."
        )
    limits = decision.limits
    if throttled := [run for run in decision.allowed if limits.outruns_rate_limit(run.record)]:
        yield (
            f"The rate limit of {_listed(throttled)} cannot carry a peak of "
            f"{amount(limits.peak_per_second)} searches a second. Ask the vendor for more first."
        )


def _ceiling(decision: Decision) -> Iterator[str]:
    if (ceiling := decision.ceiling) is None:
        return
    name = ceiling.first_stage.name
    found = (
        f" hold {ceiling.recall:.0%} of the products judged Exact, and"
        if ceiling.recall >= 0
        else ""
    )
    yield (
        f"The top {ceiling.depth} of {name}{found} could score "
        f"{ceiling.best_reordering:.3f} in the "
        f"best order, by today's labels. They score {ceiling.score:.3f} now."
    )
    if ceiling.retrieval_is_the_problem:
        yield (
            f"{name} loses more by what it does not retrieve than any reranker could win back. "
            "Go deeper, or mend retrieval."
        )


def _running_cost(decision: Decision, run: MeasuredRun) -> str:
    median = run.record.metrics.get("latency_p50_ms", math.nan)
    latency = "Its latency is unknown"
    if median >= 0:
        latency = (
            f"It adds {amount(median)} ms to a search, or {amount(run.latency_ms)} ms at the "
            "95th percentile"
        )
    return f"{latency}. It comes at {_price(decision, run)}."


def _price(decision: Decision, run: MeasuredRun) -> str:
    if math.isnan(run.cost):
        return "an unknown cost"
    if searches := decision.limits.searches_per_month:
        return f"{money(decision.price(run))} a month for {searches:,.0f} searches"
    paid_for = " of machine time" if run.cost_basis in ("CPU", "GPU") else ""
    return f"{money(run.cost * 1000)}{paid_for} per million searches"


def _queries(decision: Decision) -> str:
    count = decision.comparison.query_count
    text = counted(count, "judged query", "judged queries")
    if decision.comparison.gauge.weights is None:
        return text
    return f"{text}, worth {decision.effective_queries:,.0f} after weighting"


def _listed(runs: Sequence[MeasuredRun]) -> str:
    names = ", ".join(run.name for run in runs[:_NAMES_LISTED])
    more = len(runs) - _NAMES_LISTED
    return f"{names} and {more} more" if more > 0 else names
