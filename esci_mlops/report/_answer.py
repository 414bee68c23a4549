"""The recommendation in plain words, for the page and the terminal alike."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from esci_mlops.comparison import Recommendation, Result
from esci_mlops.core.wording import counted, dollars

_NAMES_LISTED = 4


class Answer(NamedTuple):
    headline: str
    sentences: list[str]
    caveats: list[str]


def answer(advice: Recommendation) -> Answer:
    featured, contest = advice.featured, advice.contest
    if len(contest.results) < 2:
        headline = f"Only {featured.name} was scored here."
        sentences = [f"It scores {featured.ndcg:.3f}. {_cost(featured)} Score another to compare."]
    elif advice.chance_suffices:
        headline, sentences = (
            "These judgements cannot tell any system from chance.",
            _chance(advice),
        )
    elif advice.choice:
        headline, sentences = f"Use {featured.name}.", list(_why(advice))
    else:
        queries = counted(len(contest.queries), "judged query", "judged queries")
        headline, sentences = f"{queries} cannot tell which system to use.", list(_why_not(advice))
    named = dict.fromkeys([featured, advice.leader, *contest.references])
    caveats = [f"{result.name}: {caveat}." for result in named for caveat in result.caveats]
    return Answer(headline, sentences, caveats)


def amount(value: float) -> str:
    """A cost or a duration, to the precision that matters in a choice."""
    if math.isnan(value):
        return "–"
    return "<0.001" if 0 < value < 0.001 else f"{value:,.0f}" if value >= 10 else dollars(value)


def money(usd: float) -> str:
    return "unknown" if math.isnan(usd) else f"US${amount(usd)}".replace("US$<", "under US$")


def rounded_up(bound: float) -> str:
    return f"{math.ceil(bound * 1000) / 1000:.3f}"


def _why(advice: Recommendation) -> Iterator[str]:
    choice, leader = advice.featured, advice.leader
    alone = sum(its.behind_at_most <= advice.margin for its in advice.verdicts.values()) == 1
    which = "only" if alone else "highest-scoring" if math.isnan(choice.cost) else "cheapest"
    behind = advice.verdicts[choice].behind_at_most
    claim = f"it is at most {rounded_up(behind)} behind" if behind else "it is the best"
    yield (
        f"It is the {which} system shown to be within {advice.margin:g} nDCG@10 of the best. "
        f"It scores {choice.ndcg:.3f}, and with 95% confidence {claim}."
    )
    yield _cost(choice)
    yield from _against_references(advice)
    if leader is not choice:
        price = "an unknown cost" if math.isnan(leader.cost) else _per_thousand(leader)
        yield f"The highest score, {leader.ndcg:.3f}, is that of {leader.name}, at {price}."
    for rival in advice.promising[:1]:
        needed = advice.verdicts[rival].queries_needed
        yield f"{_scores_at(rival)}, and may be good enough too. {_to_settle(needed)}"
    if others := [result for result in advice.unsettled if result not in advice.promising[:1]]:
        yield f"Cheaper, and neither shown to be good enough nor ruled out: {_listed(others)}."
    if advice.unpriced:
        yield f"Also good enough, but of unknown cost: {_listed(advice.unpriced)}."


def _why_not(advice: Recommendation) -> Iterator[str]:
    leader = advice.leader
    behind = advice.verdicts[leader].behind_at_most
    yield (
        f"{leader.name} scores highest, at {leader.ndcg:.3f} nDCG@10, but that may be luck: it "
        f"could be up to {rounded_up(behind)} behind the best, and the margin is "
        f"{advice.margin:g}. {_cost(leader)}"
    )
    yield from _against_references(advice)
    for rival in advice.promising[:1]:
        if rival.cost < leader.cost:
            yield f"{_scores_at(rival)}, and may prove the better buy."
    yield f"Still in the running: {_listed(advice.unsettled)}."
    if len(advice.contest.queries) > 1:
        yield _to_settle(advice.queries_needed)


def _chance(advice: Recommendation) -> list[str]:
    levels = advice.contest.pairs.groupby("query_id")["gain"].nunique()
    return [
        f"Random order is within {advice.margin:g} nDCG@10 of the best.",
        f"On {(levels == 1).sum():,} of {counted(len(levels), 'query', 'queries')} every product "
        "has the same gain, so no order is better than another.",
        "Judge better and worse products for each query, or lower the margin.",
    ]


def _against_references(advice: Recommendation) -> Iterator[str]:
    for reference in advice.contest.references:
        if test := advice.contest.against(advice.featured, reference):
            verdict = "beyond chance" if test["significant"] else "which could be chance"
            yield (
                f"It is {abs(test['diff']):.3f} {'above' if test['diff'] >= 0 else 'below'} "
                f"{reference.name}, {verdict}: it ranks "
                f"{counted(test['wins'], 'query', 'queries')} better and {test['losses']:,} worse."
            )


def _cost(result: Result) -> str:
    if math.isnan(result.cost):
        return "Its cost is unknown."
    return f"It costs {_per_thousand(result)}, or {money(result.cost * 1000)} per million searches."


def _scores_at(result: Result) -> str:
    return f"{result.name} scores {result.ndcg:.3f} at {_per_thousand(result)}"


def _per_thousand(result: Result) -> str:
    return f"{money(result.cost)} per 1,000 queries"


def _to_settle(queries: float) -> str:
    if math.isinf(queries):
        return "No practical number of judged queries would settle it at this margin."
    return f"About {queries:,.0f} judged queries in all should settle it."


def _listed(results: Sequence[Result]) -> str:
    names = ", ".join(result.name for result in results[:_NAMES_LISTED])
    more = len(results) - _NAMES_LISTED
    return f"{names} and {more} more" if more > 0 else names
