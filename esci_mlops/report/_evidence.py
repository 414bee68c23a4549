"""The tables behind an answer: scores, paired tests, slices and the ceiling."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, product

from esci_mlops.comparison import ALL, HARD, SKIPPING, UNWEIGHTED, MeasuredRun, Row, outcome_of
from esci_mlops.core.measures import Measure
from esci_mlops.core.pairs import rows_in
from esci_mlops.report._amounts import figure, queries, share, signed
from esci_mlops.report._standings import Standings
from esci_mlops.report._table import Cell, ShownTable, named

_VERDICTS = {
    "better": Cell("better", tone="good"),
    "worse": Cell("worse", tone="bad"),
    "unclear": Cell("could be luck"),
    "depends": Cell("depends on unjudged", tone="open"),
    "unproven": Cell("needs more labels", tone="open"),
    "model": Cell("model-labelled", tone="open"),
}
_HEADERS = {
    ALL: "Difference",
    SKIPPING: "Skipping unjudged",
    UNWEIGHTED: "Unweighted",
    HARD: "Hard queries",
}
_COUNTS = "Queries up · same · down"
_CEILING = "The most that any reranker could reach"
_SYSTEMS_SLICED = 3
# Labels that nearly all come from the first stage's results cannot show what it misses.
_ALL_FROM_ONE_SOURCE = 0.95


def scores(standings: Standings, source: str) -> ShownTable:
    comparison, gauge = standings.comparison, standings.comparison.gauge
    lead = "A hard query has both an exact match and an irrelevant product."
    if gauge.weights is not None:
        lead += " All but the unweighted column are weighted by traffic."
    views = [name for name in _HEADERS if name != ALL and name in comparison.views]
    first, *others = gauge.yardstick.measure if gauge.is_estimate else gauge.measures
    if gauge.is_estimate:
        lead = " ".join(gauge.basis)
    rows = [
        {
            "System": named(run),
            first.title: Cell(figure(run.score), standings.fewer_queries(run)),
            **{_HEADERS[name]: Cell(figure(standings.score(run, name))) for name in views},
            **{one.title: Cell(figure(standings.score(run, ALL, one))) for one in others},
        }
        for run in standings.runs
    ]
    return ShownTable("scores", "Ranking quality", lead, rows, source=source)


def tests(standings: Standings) -> Iterator[ShownTable]:
    """A table for each measure and reference. Runs on the judged pool meet only each other."""
    comparison = standings.comparison
    scope = queries(comparison.query_count, "judged")
    if comparison.gauge.is_estimate:
        labels = "model-labelled" if comparison.gauge.model_labelled else "from a sample of labels"
        scope = f"{labels}, on {queries(comparison.query_count)}"
    if comparison.gauge.weights is not None:
        scope += f", worth {standings.decision.effective_queries:,.0f} once weighted by traffic"
    lead = (
        "Under a difference is its 95% interval, if the judged queries are a fair sample of your "
        "traffic. A verdict also allows for the number of systems."
    )
    measures = dict.fromkeys(comparison.gauge.yardstick.measure)
    for measure, reference in product(measures, comparison.references):
        rows = [
            _tested(standings, run, reference, measure)
            for run in (standings.apart if reference in standings.apart else standings.runs)
            if ALL in standings.tests(run, reference, measure)
        ]
        title = f"{measure.title} against {reference.name}"
        if rows:
            yield ShownTable("tests", title, lead, rows, 2, [_HEADERS[HARD], _COUNTS], scope)


def designs(standings: Standings) -> Iterator[ShownTable]:
    """These tests count unjudged results one way, so they give no verdict where that matters."""
    settled = SKIPPING not in standings.subsets
    rows = [
        {
            "System": Cell(test["system"]),
            "Designs": Cell(f"{test['design']} - {test['reference_design']}"),
            "Verdict": _VERDICTS[outcome_of([test]) if settled else "depends"],
            "Difference": _difference(test),
            "p (Holm)": Cell(figure(test["p_holm"], ".4f")),
        }
        for test in standings.comparison.tests
        if test["between_designs"] and test["measure"] == str(standings.measure)
    ]
    if rows:
        title, lead = f"{standings.measure.title} between designs", "Does the way of asking matter?"
        yield ShownTable("designs", title, lead, rows, 3, source="Table 4")


def slices(standings: Standings, rows: Sequence[Row]) -> Iterator[ShownTable]:
    """The leading systems against the first reference, with a table for each column."""
    comparison = standings.comparison
    own = (row for row in rows if row["locale"] == comparison.locale)
    for column, group in groupby(own, lambda row: row["column"]):
        reference = comparison.references[0]
        leading = [
            run
            for run in dict.fromkeys([standings.decision.featured, *standings.runs])
            if not (run is reference or run.is_chance or reference in standings.apart)
        ]
        by_run = {(row["slice"], row["system"], row["design"]): row for row in group}
        cells = [
            _sliced(run, by_run[value, *run.run.key[:2]])
            for value in dict.fromkeys(value for value, *_ in by_run)
            for run in leading[:_SYSTEMS_SLICED]
        ]
        lead = "The leading systems in each slice. A verdict allows for the number of slices."
        if cells:
            yield ShownTable("slices", f"By {column}, against {reference.name}", lead, cells, 3)


def ceiling(standings: Standings) -> Iterator[ShownTable]:
    if (found := standings.decision.ceiling) is None:
        return
    judged = standings.comparison.gauge.judged.pairs
    if (rows_in(found.first_stage.predictions, judged) >= 0).mean() > _ALL_FROM_ONE_SOURCE:
        why = Cell("unknown", "nearly all the judged products are among its own results")
        row = {"Ranking": Cell(f"{found.first_stage.name} in a perfect order"), "Score": why}
        yield ShownTable(
            "ceiling", _CEILING, "Judge products that it does not return, too.", [row], 2
        )
        return
    name, top = found.first_stage.name, f"top {found.depth}"
    lead = "All by today's labels, with unjudged results counted as irrelevant."
    scope = f"the {top} hold {share(found.recall)} of the exact matches" * (found.recall >= 0)
    orders = {
        f"{name} as it is": found.score,
        f"Its {top} in a perfect order": found.best_reordering,
        "Perfect retrieval as well": found.best_retrieval,
    }
    rows = [
        {"Ranking": Cell(words), standings.measure.title: Cell(figure(score))}
        for words, score in orders.items()
    ]
    yield ShownTable("ceiling", _CEILING, lead, rows, scope=scope)


def agreement(rows: Sequence[Row]) -> Iterator[ShownTable]:
    cells = [
        {
            "Between": Cell(row["between"]),
            "Pairs": Cell(figure(row["pairs"], ",")),
            "Same label": Cell(figure(row["same_label"], ".0%")),
            "Kappa": Cell(figure(row["kappa"], ".2f")),
            "Correlation of gains": Cell(figure(row["correlation"], ".2f")),
        }
        for row in rows
    ]
    lead = "Cohen's kappa is 0 for agreement by luck alone, and 1 for perfect agreement."
    if cells:
        yield ShownTable("agreement", "Agreement about labels", lead, cells)


def _tested(
    standings: Standings, run: MeasuredRun, reference: MeasuredRun, measure: Measure
) -> dict[str, Cell]:
    its, outcome = (
        standings.tests(run, reference, measure),
        standings.outcome(run, reference, measure),
    )
    scope = ["on the products that both ranked"] * its[ALL]["cut_to_shared_pairs"]
    scope += filter(None, [standings.fewer_queries(run, reference)])
    if math.isnan(its[ALL]["p"]):
        outcome = "model" if standings.comparison.gauge.model_labelled else "unproven"
    cells = {
        "System": Cell(run.name),
        "Verdict": _VERDICTS[outcome]._replace(note=", ".join(scope)),
    }
    ways = [its[name] for name in standings.subsets if name in its]
    cells |= {_HEADERS[test["subset"]]: _difference(test) for test in ways}
    for name in (name for name in (UNWEIGHTED, HARD) if name in its):
        cells[_HEADERS[name]] = Cell(signed(its[name]["diff"]))
    cells["p (Holm)"] = _both_ways([figure(test["p_holm"], ".4f") for test in ways])
    if its[ALL]["wins"] is not None:
        counts = [f"{test['wins']:,} · {test['ties']:,} · {test['losses']:,}" for test in ways]
        cells[_COUNTS] = _both_ways(counts)
    return cells


def _sliced(run: MeasuredRun, test: Row) -> dict[str, Cell]:
    cells = {
        "Slice": Cell(str(test["slice"])),
        "System": Cell(run.name),
        "Verdict": _VERDICTS[test["outcome"]],
        "Queries": Cell(figure(test["queries"], ",")),
    }
    if test["traffic_share"] >= 0:
        cells["Traffic"] = Cell(share(test["traffic_share"]))
    cells["Difference"] = Cell(signed(test["diff"]))
    if "diff_unjudged_skipped" in test:
        cells[_HEADERS[SKIPPING]] = Cell(signed(test["diff_unjudged_skipped"]))
    return cells


def _difference(test: Row) -> Cell:
    if math.isnan(test["ci_low"]):
        return Cell(signed(test["diff"]))
    return Cell(signed(test["diff"]), f"{signed(test['ci_low'])} to {signed(test['ci_high'])}")


def _both_ways(texts: Sequence[str]) -> Cell:
    return Cell(texts[0], detail="".join(f"skipping: {text}" for text in texts[1:]))
