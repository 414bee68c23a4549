"""The one thing to do after a decision, with its command."""

import math
from collections.abc import Mapping
from typing import Any

from esci_mlops.comparison import FEWEST_QUERIES, Decision
from esci_mlops.core.commands import shell_command
from esci_mlops.core.runs import IMPORTED

_MOST_PAIRS_AT_ONCE = 1000
_ENOUGH_QUERIES = 5 * FEWEST_QUERIES
_OF_THE_DATA = (
    *("plan", "data", "catalog", "query_file", "labels", "traffic", "columns", "catalog_columns"),
    *("fields", "gains", "first_stage", "depth", "measure", "experiment"),
)


def next_step(
    decision: Decision, scored_with: Mapping[str, Any], compared_with: Mapping[str, Any]
) -> str:
    """The two mappings are the options that `score` and `compare` had."""
    score = shell_command("score", **scored_with)
    of_the_data = {name: scored_with[name] for name in _OF_THE_DATA if name in scored_with}
    match decision.obstacle:
        case "pool" if decision.incumbent:
            results = decision.incumbent.record.params.get("predictions", "RESULTS")
            staged = {"first_stage": results} if decision.incumbent.record.kind == IMPORTED else {}
            options = {k: v for k, v in {**scored_with, **staged}.items() if k != "candidates"}
            return f"Measure the real gain: {shell_command('score', **options)}"
        case "alone" | "limits":
            options = of_the_data | {"plan": of_the_data.get("plan", "shortlist")}
            options |= {"systems": "bm25,minilm,multilingual"} if "plan" in of_the_data else {}
            return f"Score more systems: {shell_command('score', **options)}"
        case "unjudged":
            shown = (
                run.per_query("irrelevant")["unjudged_shown"].sum()
                for run in decision.in_the_running
            )
            pairs = min(math.ceil(sum(shown)), _MOST_PAIRS_AT_ONCE)
            options = {k: v for k, v in compared_with.items() if k not in ("test", "slices")}
            judge = shell_command("judge", **options, pairs=pairs, out="to-judge.xlsx")
            return f"Have the pairs that matter most judged: {judge}"
        case "chance":
            return f"Judge better and worse products for each query, then: {score}"
        case "few queries":
            return f"Judge {_ENOUGH_QUERIES} queries or more in all, then: {score}"
    choice = decision.featured
    if decision.certainty != "shown":
        needed = decision.shortfalls[choice].queries_needed
        if not needed < math.inf:
            needed = decision.shortfalls[decision.leader].queries_needed
        count = f"about {needed:,.0f} queries in all" if needed < math.inf else "more queries"
        unclear = choice is decision.incumbent or decision.incumbent is None
        if unclear or decision.comparison.outcome(choice, decision.baseline) != "better":
            return f"To be sure, judge {count}, then: {score}"
    if choice is decision.incumbent:
        train = shell_command("train", **of_the_data, recipe="cpu")
        return f"Nothing here is worth a switch. To try a model trained on your labels: {train}"
    if choice.record.is_given:
        gate = shell_command(
            "compare",
            **{**compared_with, "reference": f"{choice.run.key.system}@previous"},
            fail_if_worse=True,
        )
        return f"Deploy it, and after each later import check it with: {gate}"
    served = {name: scored_with[name] for name in ("plan", "fields") if name in scored_with}
    return (
        "Put it behind your search: "
        f"{shell_command('serve', system=choice.run.key.system, **served)}"
    )
