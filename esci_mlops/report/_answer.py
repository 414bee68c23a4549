"""A decision in plain words, for the page, the terminal and answer.json alike."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from esci_mlops.comparison import ALL, FEWEST_QUERIES, UNWEIGHTED, Decision, MeasuredRun
from esci_mlops.report._amounts import VISIBLE, listed, milliseconds, money, queries, share, signed
from esci_mlops.report._facts import Fact, facts, meaning
from esci_mlops.report._next_step import Step
from esci_mlops.report._standings import Standings


@dataclass(frozen=True)
class Answer:
    """
    Attributes:
        system: The one to serve. None if the action is to judge more, or if none fits the limits.
        certainty: `shown`, `best-bet` or `none`.
        gain: Over the incumbent, or else over the cheapest system. That of a best bet is shrunken.
        facts: Its gain, latency and monthly cost, and how sure that is.
        meaning: The measure in a line.
        caveats: Only those that could change the action. The report lists the routine ones.
    """

    system: str | None
    certainty: str
    gain: float | None
    headline: str
    facts: list[Fact]
    sentences: list[str]
    meaning: str
    caveats: list[str]
    step: Step

    @property
    def next_step(self) -> str:
        return f"{self.step.words}: {self.step.command}"

    def as_json(self) -> dict[str, Any]:
        names = ("system", "certainty", "next_step", "gain", "headline")
        return {name: getattr(self, name) for name in names}


def answer(standings: Standings, step: Step) -> Answer:
    decision = standings.decision
    headline, *sentences = _blocked(decision) if decision.obstacle else _chosen(standings)
    gauge = standings.comparison.gauge
    if loss := decision.regression:
        sentences = [
            f"It loses {-loss['diff']:.3f} of {standings.measure.title}, which is more than luck.",
            *([] if decision.obstacle == "alone" else [headline, *sentences]),
        ]
        headline = f"{loss['system']} is worse than its previous run."
    if gauge.model_labelled:
        headline = f"First look, model-labelled: {headline[0].lower()}{headline[1:]}"
    return Answer(
        system=decision.choice.run.key.system if decision.choice else None,
        certainty=decision.certainty,
        gain=None if math.isnan(decision.gain) else decision.gain,
        headline=headline,
        facts=list(facts(standings)),
        sentences=[*sentences, *_limits(standings), *_retrieval(decision)],
        meaning=meaning(decision),
        caveats=[*gauge.basis, *_caveats(standings)],
        step=step,
    )


def _chosen(standings: Standings) -> Iterator[str]:
    decision = standings.decision
    choice, leader, shown = decision.featured, decision.leader, decision.certainty == "shown"
    keeping = choice is decision.incumbent
    if keeping:
        yield f"Keep {choice.name}."
    elif decision.replaces_retrieval:
        action = f"retrieval{' and rerank' if choice.record.first_stage else ''} with {choice.name}"
        yield f"Replace {action}." if shown else f"Best bet: replace {action}."
    else:
        yield f"Use {choice.name}." if shown else f"Best bet: {choice.name}."
    if choice is not decision.baseline:
        yield from _as_measured(standings, choice)
    lead = min(reading.gain(leader) - reading.gain(choice) for reading in decision.readings)
    if lead < VISIBLE:
        if choice is decision.baseline:
            within = " within your limits" if decision.ruled_out else ""
            yield f"No other system{within} does measurably better."
    elif standings.outcome(leader, choice) == "depends":
        yield f"Whether {leader.name} is worth more depends on products that nobody has judged."
    else:
        why = "too little" if lead <= decision.margin else "too uncertain"
        worth = "a switch" if keeping else "its cost"
        yield f"{leader.name} scores {lead:.3f} higher. That is {why} to be worth {worth}."


def _as_measured(standings: Standings, choice: MeasuredRun) -> Iterator[str]:
    decision = standings.decision
    # The cheapest system need not be a reference, and then nothing was tested against it.
    other, lead = decision.baseline, f"lead over {decision.baseline.name}"
    if other not in standings.comparison.references and (gain := standings.gain(choice)) > 0:
        other = standings.anchor
        lead = f"lead of {gain:.3f} over {other.name}"
    tests, outcome = standings.tests(choice, other), standings.outcome(choice, other)
    if standings.comparison.gauge.model_labelled:
        yield f"Its {lead} could be the model's error."
    elif outcome == "depends":
        yield f"Whether its {lead} is luck depends on the unjudged results."
    elif tests or standings.tests(other, choice):
        proven = outcome == "better" or standings.outcome(other, choice) == "worse"
        text = f"Its {lead} {'is more than' if proven else 'could be'} luck."
        if tests and (wins := tests[ALL]["wins"]):
            text += f" It improves {queries(wins)} and worsens {tests[ALL]['losses']:,}."
        yield text
    first, *skipping = (signed(reading.gain(choice)) for reading in decision.readings)
    if other is not decision.baseline:
        first += f" over {decision.baseline.name}"
    if skipping:
        yield (
            f"It measures {first} if unjudged results are irrelevant, and {skipping[0]} without "
            "them."
        )
    elif decision.certainty != "shown":
        yield f"Before allowing for luck, it measures {first}."
    if UNWEIGHTED in tests and tests[UNWEIGHTED]["diff"] <= 0:
        yield f"The gain is on busy queries: unweighted, it is {signed(tests[UNWEIGHTED]['diff'])}."


def _blocked(decision: Decision) -> Iterator[str]:
    comparison, leader, incumbent = decision.comparison, decision.leader, decision.incumbent
    match decision.obstacle:
        case "alone":
            yield f"Only {leader.name} can be weighed here."
            yield f"It scores {leader.score:.3f}, and has no rival yet."
        case "limits" if incumbent:
            yield f"Keep {incumbent.name}: nothing else fits your limits."
        case "limits":
            yield "No system fits your limits."
        case "pool":
            yield f"Keep {leader.name} until a reranker has re-ordered its results."
            yield (
                f"{listed(decision.on_the_pool)} ranked the judged products, which are not what "
                f"{leader.name} returns. A gain there cannot be deployed."
            )
        case "chance":
            levels = comparison.gauge.judged.pairs.groupby("query_id")["gain"].nunique()
            yield "Judge more: these judgements cannot tell any system from chance."
            yield f"Random order is within {decision.margin:g} of the best."
            if flat := int((levels == 1).sum()):
                yield (
                    f"On {flat:,} of {queries(len(levels))} every product has the same gain, so no "
                    "order is better than another."
                )
        case "unjudged":
            least = min(decision.in_the_running, key=lambda run: run.judged_share)
            yield "Judge more: the answer depends on products that nobody has judged."
            judged = share(least.judged_share)
            yield f"Only {judged} of the results that {least.name} shows have a label."
            yield "Counting the rest as irrelevant gives one answer, and skipping them another."
        case "sample":
            yield "Judge more: the labels that were drawn cannot decide."
            yield str(decision.unproven)
        case "few queries":
            judged = queries(comparison.query_count, "judged")
            yield f"Judge more: {judged} cannot tell systems apart."
            if comparison.gauge.weights is not None:
                yield f"Weighted by traffic, they count as {decision.effective_queries:,.0f}."
            yield f"Even a best bet needs {FEWEST_QUERIES}."


def _limits(standings: Standings) -> Iterator[str]:
    decision, limits = standings.decision, standings.decision.limits
    by_reason: dict[str, list[MeasuredRun]] = {}
    for run, reasons in decision.ruled_out.items():
        by_reason.setdefault(" and ".join(reasons), []).append(run)
    if by_reason:
        parts = (f"{listed(runs)} ({reason})" for reason, runs in by_reason.items())
        yield f"Your limits rule out {'; '.join(parts)}.{_given_up(standings)}"
    if throttled := [run for run in decision.allowed if limits.outruns_rate_limit(run.record)]:
        yield (
            f"The rate limit of {listed(throttled)} cannot carry a peak of "
            f"{limits.peak_per_second:,.1f} queries a second. Ask the vendor for more first."
        )


def _given_up(standings: Standings) -> str:
    decision = standings.decision
    run, lead = decision.forgone or (decision.featured, 0)
    if lead < VISIBLE or decision.obstacle not in (None, "limits"):
        return ""
    needs = [f"a p95 latency of {milliseconds(run.latency_ms)}"] * (run.latency_ms >= 0)
    if (monthly := decision.limits.usd_per_month(run.record)) >= 0:
        needs.append(f"{money(monthly)} a month")
    gives = "gives" if standings.outcome(run, decision.featured) == "better" else "may give"
    which = f", at {' and '.join(needs)}" if needs else ""
    return f" That {gives} up a gain of {lead:.3f} from {run.name}{which}."


def _retrieval(decision: Decision) -> Iterator[str]:
    ceiling = decision.ceiling
    if ceiling and ceiling.retrieval_is_the_problem and decision.choice:
        yield (
            f"Retrieval is the bigger problem: {ceiling.first_stage.name} loses more by what is "
            f"missing from its top {ceiling.depth} than any reranker could win back."
        )


def _caveats(standings: Standings) -> Iterator[str]:
    decision, gauge = standings.decision, standings.comparison.gauge
    if (choice := decision.choice) is None:
        return
    if choice.record.ranks_the_pool and not (decision.incumbent or gauge.collection.is_the_papers):
        yield (
            "These systems ranked the judged products, not what your shop returns. To measure the "
            "gain over that, score with `first_stage=`."
        )
    marks = list(choice.marks)
    if invalid := choice.record.metrics.get("invalid_share"):
        marks.append(f"{share(invalid)} of its answers were invalid")
    if fewer := standings.fewer_queries(choice):
        marks.append(f"measured {fewer}")
    if marks:
        yield f"{choice.name}: {'; '.join(marks)}."
    for rival in decision.in_the_running:
        fewer = standings.fewer_queries(rival)
        if fewer and rival is not choice and decision.certainty != "shown":
            yield f"{rival.name} is in the running, but was measured only {fewer}."
