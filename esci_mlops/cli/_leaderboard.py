"""What a launch prints at its end."""

from collections.abc import Sequence

from esci_mlops.cli._terminal import say, show_table
from esci_mlops.core.runs import AS_FROZEN, MAIN
from esci_mlops.core.wording import counted, dollars, number
from esci_mlops.scoring import Estimate, Job
from esci_mlops.store import ScoredRun

_QUALITY = {"ndcg_at_10": "nDCG@10", "ndcg_at_10_hard": "Hard", "mrr": "MRR"}


def show_leaderboard(runs: Sequence[ScoredRun]) -> None:
    """A table for each locale and condition, best first."""
    for locale, condition in dict.fromkeys((run.key.locale, run.key.condition) for run in runs):
        group = [run for run in runs if (run.key.locale, run.key.condition) == (locale, condition)]
        group.sort(key=lambda run: -run.metrics.get("ndcg_at_10", 0))
        counts = {name: int(value) for name, value in group[0].metrics.items()}
        title = locale if condition == MAIN else f"{locale}, {condition}"
        show_table(
            f"{title}: {counted(counts['queries'], 'query', 'queries')}, "
            f"{counts['queries_hard']:,} hard",
            ["System", "Design", *_QUALITY.values(), "Tied", "US$/1k queries"],
            map(_row, group),
            left=(0, 1),
        )
        if counts["queries_without_exact"] or counts["queries_without_gain"]:
            say(
                f"Left out: {counts['queries_without_gain']:,} with nothing to gain from nDCG, "
                f"{counts['queries_without_exact']:,} without an Exact from MRR."
            )
        for run in group:
            for note in _notes(run):
                say(f"{run.key}: {note}")


def show_estimates(jobs: Sequence[Job], estimates: Sequence[Estimate]) -> None:
    show_table(
        "Estimates for what is not yet answered (nothing was sent)",
        ["Run", "Pairs", "To ask", "Tokens", "Vendors US$", "Hardware US$", "Minutes"],
        (
            [
                job.name,
                f"{len(job.pairs):,}",
                f"{estimate.pairs_to_ask:,}",
                f"{estimate.tokens:,.0f}" if job.scorer.identity else "-",
                dollars(estimate.vendor_usd),
                dollars(estimate.hardware_usd),
                number(estimate.seconds / 60, ",.1f"),
            ]
            for job, estimate in zip(jobs, estimates, strict=True)
        ),
    )
    vendors = sum(estimate.vendor_usd for estimate in estimates)
    say(f"\n{len(jobs)} runs; about US${dollars(vendors)} to vendors.")


def _row(run: ScoredRun) -> list[str]:
    return [
        run.key.system,
        run.key.design,
        *(number(run.metrics.get(name)) for name in _QUALITY),
        number(run.metrics.get("tied_share"), ".0%"),
        dollars(run.metrics.get("usd_per_1k_queries")),
    ]


def _notes(run: ScoredRun) -> list[str]:
    notes = []
    if cut := int(run.metrics.get("truncated_pairs", 0)):
        notes.append(f"{counted(cut, 'product text')} cut to fit the model.")
    if share := run.metrics.get("invalid_share"):
        notes.append(f"{share:.1%} of the answers were invalid and count as uniform.")
    if "version" in run.tags:
        notes.append(f"version unverified; answered {run.tags['answered']}.")
    if (status := run.tags.get("freeze_status", AS_FROZEN)) != AS_FROZEN:
        notes.append(f"not in the frozen plan ({status}).")
    return notes
