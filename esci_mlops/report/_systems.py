"""The table that a choice is made from: every system's standing, quality, latency and cost."""

import math
from collections.abc import Iterator, Mapping, Sequence

from esci_mlops.comparison import ALL, PEAK_OVER_MEAN, SKIPPING, Comparison, MeasuredRun
from esci_mlops.core.runs import FIRST_STAGE, PREVIOUS
from esci_mlops.core.tokens import language_of
from esci_mlops.report._amounts import figure, milliseconds, money, queries, share, signed
from esci_mlops.report._standings import Standings
from esci_mlops.report._table import Cell, ShownTable, named


def systems(standings: Standings) -> ShownTable:
    decision = standings.decision
    assumed = "" if decision.limits.searches_per_month else "an assumed "
    scope = f"a month is {assumed}{queries(standings.load.searches_per_month or 0)}"
    lead = (
        "A system adds more than its p95 latency to 1 query in 20. Your own machines are "
        "always on, and sized for "
        f"a peak of {PEAK_OVER_MEAN} times the mean."
    )
    if assumed:
        lead += (
            " The choice goes by the cost per million queries, which counts only the time in use. "
            "Give `searches_per_month=` to choose by your own monthly bill."
        )
    if SKIPPING in standings.subsets:
        lead += (
            " Some results have no label, so quality is worked out twice: counting them as "
            "irrelevant, and skipping them."
        )
    rows = [
        {
            "System": named(run)._replace(
                detail="" if run.model in (run.name, FIRST_STAGE) else run.model
            ),
            "Standing": _standing(standings, run),
            **({} if run in standings.apart else _quality(standings, run)),
            **_running(standings, run),
        }
        for run in [*standings.runs, *standings.apart]
    ]
    return ShownTable("systems", "The systems", lead, rows, words=2, scope=scope, source="Table 6")


def not_scored(
    comparison: Comparison, standings: Standings, limited_to: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    """`limited_to` has the locales or languages of the systems that their plan limits to some."""
    here = {run.run.key.system for run in standings.comparison.runs}
    elsewhere = {run.run.key.system: run.record for run in comparison.runs}
    locale = standings.comparison.locale
    for name in dict.fromkeys([*elsewhere, *limited_to]):
        if name in here or name.endswith(PREVIOUS):
            continue
        if name in limited_to and not {locale, language_of(locale)} & {
            *map(str.lower, limited_to[name])
        }:
            its = ", ".join(limited_to[name])
            yield f"{name} was not scored here: its plan limits it to {its}."
        elif name in elsewhere:
            lacks = "results" if elsewhere[name].is_given else "finished run"
            yield f"{name} was not scored here: it has no {lacks} in this locale."


def _standing(standings: Standings, run: MeasuredRun) -> Cell:
    decision = standings.decision
    if run in standings.apart:
        return Cell("not comparable", "ranked the judged pool", "muted")
    if run is decision.choice:
        word = "recommended" if decision.certainty == "shown" else "best bet"
        return Cell("keep" if run is decision.incumbent else word, tone="good")
    if run in decision.ruled_out:
        return Cell("ruled out", " and ".join(decision.ruled_out[run]), "bad")
    if run.is_chance or run not in decision.shortfalls:
        return Cell("yardstick", tone="muted")
    if decision.obstacle:
        return Cell("in use" if run is decision.incumbent else "undecided", tone="open")
    shortfall = decision.shortfalls[run]
    if shortfall.behind_at_most <= decision.margin:
        return Cell("close to the best")
    if run not in decision.in_the_running or standings.outcome(decision.featured, run) == "better":
        return Cell("behind", tone="muted")
    if decision.certainty == "shown":
        return Cell("not shown to be as good", tone="muted")
    return Cell("in the running", tone="open")


def _quality(standings: Standings, run: MeasuredRun) -> dict[str, Cell]:
    anchor, both = standings.anchor, SKIPPING in standings.subsets
    skipping = f"skipping: {figure(standings.score(run, SKIPPING))}" if both else ""
    own = Cell(figure(run.score), standings.fewer_queries(run), detail=skipping)
    cells = {standings.measure.title: own}
    headers = {ALL: f"Against {anchor.name}", SKIPPING: "Skipping unjudged"}
    for subset in standings.subsets:
        gain = None if run is anchor else standings.gain(run, subset)
        cells[headers[subset]] = Cell(signed(gain))
    if both or any(other.judged_share < 1 for other in standings.runs):
        cells["Judged"] = Cell(share(run.judged_share))
    return cells


def _running(standings: Standings, run: MeasuredRun) -> dict[str, Cell]:
    decision = standings.decision
    if run is decision.incumbent:
        return dict.fromkeys(["p95 latency", "Monthly cost"], Cell("as today", tone="muted"))
    if run.is_chance:
        return {}
    median = run.record.metrics.get("latency_p50_ms", math.nan)
    typical = f"median {milliseconds(median)}" if median >= 0 else ""
    throttled = "over its rate limit" if decision.limits.outruns_rate_limit(run.record) else ""
    cells = {
        "p95 latency": Cell(milliseconds(run.latency_ms), detail=typical),
        "Monthly cost": Cell(money(standings.usd_per_month(run)), throttled),
    }
    if not decision.limits.searches_per_month:
        cells["Per million queries"] = Cell(money(run.cost * 1000))
    return cells
