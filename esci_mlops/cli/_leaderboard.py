"""What `score` and `import` print at their end."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from esci_mlops.cli._terminal import say, show_links, show_table
from esci_mlops.core.measures import Measure
from esci_mlops.core.runs import AS_FROZEN, MAIN, RunRecord
from esci_mlops.core.wording import counted, dollars, number

if TYPE_CHECKING:
    from esci_mlops import Runs


def show_runs(runs: "Runs") -> None:
    if runs.estimates is not None:
        return _show_estimates(runs.estimates)
    by_id = {run.id: run for run in runs.records}
    for _, group in runs.leaderboard.groupby(["locale", "condition"], sort=False):
        _show_group([by_id[one] for one in group["run_id"]], runs.measures)
    if runs.spent:
        say(_spending(runs))
    if runs.next_step:
        say(f"Next, have people label the pairs that tell these systems apart:\n  {runs.next_step}")
    show_links(runs.links)


def _show_group(group: Sequence[RunRecord], measures: Sequence[Measure]) -> None:
    """One locale and condition, best first."""
    (_, _, locale, condition), counts, first = group[0].key, group[0].metrics, measures[0]
    title = locale if condition == MAIN else f"{locale}, {condition}"
    title += (
        f": {counted(int(counts['queries']), 'query', 'queries')}, "
        f"{counts['queries_hard']:,.0f} hard"
    )
    weighted = "_weighted" if "effective_queries" in counts else ""
    shown = [(measure.column + weighted, measure.title) for measure in measures]
    if weighted:
        title += f", worth {counts['effective_queries']:,.0f} when weighted by traffic"
        shown.insert(1, (first.column, "Unweighted"))
    else:
        shown.insert(1, (f"{first.column}_hard", "Hard"))
    columns = {name: (header, ".4f") for name, header in shown}
    if any(run.metrics["judged_share"] < 1 for run in group):
        columns["judged_share"] = ("Judged", ".0%")
    columns |= {"tied_share": ("Tied", ".0%"), "latency_p95_ms": ("p95 ms", ",.1f")}
    if unjudged := not counts["queries"]:
        title, columns = f"{locale}: nothing is judged", {"latency_p95_ms": ("p95 ms", ",.1f")}
    rows = (
        [
            *run.key[:2],
            *(number(run.metrics.get(name), spec) for name, (_, spec) in columns.items()),
            dollars(run.metrics.get("usd_per_1k_queries")),
        ]
        for run in group
    )
    headers = ["System", "Design", *(header for header, _ in columns.values()), "US$/1k queries"]
    show_table(title, headers, rows, left=(0, 1))
    if not unjudged and (counts["queries_without_exact"] or counts["queries_without_gain"]):
        say(
            f"Left out: {counts['queries_without_gain']:,.0f} with nothing to gain from nDCG, "
            f"{counts['queries_without_exact']:,.0f} without an Exact from MRR."
        )
    if "judged_share" in columns:
        say(
            "Unjudged results lower these figures. `compare` checks whether that changes "
            "the answer."
        )
    for run in group:
        for note in _notes(run):
            say(f"{run.key}: {note}")


def _notes(run: RunRecord) -> Iterator[str]:
    if cut := int(run.metrics.get("truncated_pairs", 0)):
        yield f"{counted(cut, 'product text')} cut to fit the model."
    if share := run.metrics.get("invalid_share"):
        yield f"{share:.1%} of the answers were invalid and count as uniform."
    if "version" in run.tags:
        yield f"version unverified; answered {run.tags.get('answered', 'now')}."
    if run.tags.get("cost") == "estimated":
        yield "the service reported no usage, so the cost is a cautious estimate."
    if (status := run.tags.get("freeze_status", AS_FROZEN)) != AS_FROZEN:
        yield f"not in the frozen plan ({status})."


def _spending(runs: "Runs") -> str:
    spent, reused = runs.spent, int(sum(run.metrics.get("reused_pairs", 0) for run in runs.records))
    summary = (
        f"\nThis launch paid vendors US${dollars(spent['spent_usd'])}, used "
        f"{spent.get('spent_gpu_seconds', 0):,.1f} GPU-seconds and "
        f"{spent.get('spent_cpu_seconds', 0):,.1f} CPU-seconds, and reused {reused:,} answers."
    )
    if estimated := spent["spent_usd_estimated"]:
        summary += f" US${dollars(estimated)} of that is estimated, for want of reported usage."
    if unconfirmed := spent["spent_usd_unconfirmed"]:
        summary += f" Requests whose bill never arrived may add about US${dollars(unconfirmed)}."
    return summary


def _show_estimates(estimates: pd.DataFrame) -> None:
    if estimates.empty:
        return
    asked = {"pairs": "Pairs", "pairs_to_ask": "To ask"}
    if has_extra := estimates["extra_pairs"].any():
        asked["extra_pairs"] = "Of which extra"
    show_table(
        "Estimates for what is not yet answered (nothing was sent)",
        ["Run", *asked.values(), "Tokens", "Vendors US$", "Hardware US$", "Minutes"],
        (
            [
                row["run"],
                *(f"{row[name]:,}" for name in asked),
                number(row["tokens"], ",.0f"),
                dollars(row["vendor_usd"]),
                dollars(row["hardware_usd"]),
                number(row["seconds"] / 60, ",.1f"),
            ]
            for row in estimates.to_dict("records")
        ),
    )
    if has_extra:
        say("Extra pairs have an answer, and are asked again to check a version or for timing.")
    say(
        f"\n{counted(len(estimates), 'run')}; about "
        f"US${dollars(estimates['vendor_usd'].sum())} to vendors."
    )
