"""The one thing to do after a decision, with its command."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from esci_mlops.comparison import FEWEST_QUERIES, Decision, MeasuredRun
from esci_mlops.core.commands import command_text, values_of_option
from esci_mlops.core.runs import IMPORTED

_MOST_PAIRS_AT_ONCE = 1000
_ENOUGH_QUERIES = 5 * FEWEST_QUERIES
_MOST_NEW_QUERIES = 2000  # Systems that need more are too close for the labels to be worth buying.
_LEAST_DEPTH = 10
_OF_THE_SYSTEMS = {
    *("systems", "designs", "locales", "conditions", "references", "prices"),
    *("leave_out_seen", "trust_remote_code", "ray_address"),
}
Given = Mapping[str, Any]


class Step(NamedTuple):
    words: str
    command: str


def next_step(decision: Decision, scored_with: Given, compared_with: Given) -> Step:
    """The two mappings are the options that `score` and `compare` had."""
    if decision.comparison.gauge.model_labelled:
        return Step("Have people check it", _judging(decision, compared_with))
    if decision.regression:
        words = "See in the report which queries lost, undo the cause, and check it again"
        return Step(words, command_text("compare", **compared_with, fail_if_worse=True))
    if _is_too_deep(decision):
        words = "Re-order fewer results, which is faster and cheaper"
        return Step(words, command_text("score", **{**scored_with, "depth": _LEAST_DEPTH}))
    if decision.obstacle:
        return _past_the_obstacle(decision, scored_with, compared_with)
    choice = decision.featured
    if decision.can_judge_more and _is_in_doubt(decision):
        return Step("To be sure, have more results judged", _judging(decision, compared_with))
    if more_queries := _with_more_queries(decision, scored_with):
        return more_queries
    train = command_text("train", **_of_the_data(scored_with), recipe="cpu")
    if choice is decision.incumbent:
        return Step("Try a model trained on your own labels", train)
    if _uses_bm25(choice):
        why = "BM25 is for your search engine to run."
        if all(_uses_bm25(run) or run.is_chance for run in decision.comparison.runs):
            return Step(f"{why} To beat it, score more systems", _more_systems(scored_with))
        return Step(f"{why} To beat it, try a model trained on your own labels", train)
    if choice.record.is_given:
        options = {**compared_with, "reference": f"{choice.run.key.system}@previous", "runs": None}
        gate = command_text("compare", **options, fail_if_worse=True)
        return Step("Deploy it, and check it after each later import", gate)
    served = {
        name: scored_with[name] for name in ("plan", "experiment", "store") if name in scored_with
    }
    system, design, *_ = choice.run.key
    has_others = [run.run.key.system for run in decision.comparison.runs].count(system) > 1
    written = scored_with.get("systems")
    named = {system: written.get(system)} if isinstance(written, Mapping) else {}
    what = named if named.get(system) else system
    serve = command_text("serve", system=what, design=design if has_others else None, **served)
    shown = decision.certainty == "shown"
    return Step("Serve it" if shown else "Serve it, and try it on a part of your traffic", serve)


def _with_more_queries(decision: Decision, scored_with: Given) -> Step | None:
    if not (needed := _queries_worth_judging(decision)):
        return None
    comparison, traffic = decision.comparison, decision.comparison.gauge.collection.traffic
    if not (traffic and (drawn := scored_with.get("traffic_queries"))):
        words = f"To be sure, judge about {needed:,.0f} queries in all, then score again"
        return Step(words, command_text("score", **scored_with))
    if not (left := traffic.left_to_draw(comparison.locale)):
        return None
    more = int(drawn) + min(int(needed) - comparison.query_count, left)
    words = "To be sure, rank more queries and judge again"
    return Step(words, command_text("score", **{**scored_with, "traffic_queries": more}))


def _past_the_obstacle(decision: Decision, scored_with: Given, compared_with: Given) -> Step:
    def score(**changes: Any) -> str:
        return command_text("score", **{**scored_with, **changes})

    incumbent = decision.incumbent
    match decision.obstacle:
        case "pool" if incumbent:
            results = incumbent.record.params.get("predictions", "RESULTS")
            staged = {"first_stage": results} if incumbent.record.kind == IMPORTED else {}
            return Step("Measure the real gain", score(**staged, candidates=None))
        case "sample" if missing := decision.comparison.gauge.collection.sample.missing:
            labels = [*missing, *values_of_option(compared_with.get("labels", []))]
            again = command_text("compare", **{**compared_with, "labels": labels})
            return Step("Give every round's sheet", again)
        case "unjudged" | "sample" | "few queries" if decision.can_judge_more:
            words = "Have the results that matter most judged"
            return Step(words, _judging(decision, compared_with))
        case "chance":
            return Step("Judge better and worse products for each query, then score again", score())
        case "few queries" if decision.comparison.query_count >= _ENOUGH_QUERIES:
            words = (
                "Judge more of your busy queries. If a few have most of the searches, fix their "
                "results by hand and take them out of the traffic. Then score again"
            )
            return Step(words, score())
        case "few queries":
            words = f"Judge {_ENOUGH_QUERIES} queries or more in all, then score again"
            return Step(words, score())
    return Step("Score more systems", _more_systems(scored_with))


def _more_systems(scored_with: Given) -> str:
    options = _of_the_data(scored_with)
    options |= (
        {"systems": "bm25,minilm,multilingual"} if "plan" in options else {"plan": "shortlist"}
    )
    return command_text("score", **options)


def _uses_bm25(run: MeasuredRun) -> bool:
    """Its scores depend on every pair that was evaluated, so `serve` refuses it."""
    return "bm25" in (run.record.params.get(f"{stage}kind") for stage in ("", "first."))


def _judging(decision: Decision, compared_with: Given) -> str:
    """An ordinary comparison measures only the judged queries, and others may have been ranked."""
    gauge, runs = decision.comparison.gauge, decision.in_the_running or decision.allowed
    unjudged = sum(run.per_query("irrelevant")["unjudged_shown"].sum() for run in runs)
    if not unjudged or any(len(run.run.queries) > len(gauge.queries) for run in runs):
        unjudged = _MOST_PAIRS_AT_ONCE
    return command_text(
        "judge",
        **{k: v for k, v in compared_with.items() if k not in ("test", "slices")},
        pairs=min(math.ceil(unjudged), _MOST_PAIRS_AT_ONCE),
        out=gauge.collection.sample.next_sheet,
    )


def _is_too_deep(decision: Decision) -> bool:
    """Only the limits keep a reranker from replacing production, and none was tried shallower."""
    if decision.choice is not decision.incumbent or not (decision.choice and decision.forgone):
        return False
    run, lead = decision.forgone
    depths = (int(one.record.params.get("depth", 0)) for one in decision.ruled_out)
    return run.latency_ms >= 0 and lead > decision.margin and min(depths) > _LEAST_DEPTH


def _is_in_doubt(decision: Decision) -> bool:
    """It is a best bet, and is not known to beat production already."""
    choice, incumbent = decision.featured, decision.incumbent
    beats = incumbent and decision.comparison.outcome(choice, incumbent) == "better"
    return decision.certainty != "shown" and not beats


def _queries_worth_judging(decision: Decision) -> float | None:
    """How many in all should prove a best bet."""
    if not _is_in_doubt(decision):
        return None
    choice = decision.featured
    most = decision.comparison.query_count + _MOST_NEW_QUERIES
    needs = (decision.shortfalls[run].queries_needed for run in (choice, decision.leader))
    return next((needed for needed in needs if needed <= most), None)


def _of_the_data(scored_with: Given) -> dict[str, Any]:
    """With the measure and the limits: all that holds for other systems too."""
    return {name: value for name, value in scored_with.items() if name not in _OF_THE_SYSTEMS}
