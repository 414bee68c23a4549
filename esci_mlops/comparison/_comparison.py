"""Runs and a collection in; a decision for each locale and its evidence out."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Literal

from pydantic import Field

from esci_mlops.comparison._decision import Decision
from esci_mlops.comparison._families import find, reference_names
from esci_mlops.comparison._gauges import gauges_for
from esci_mlops.comparison._like_with_like import made_comparable
from esci_mlops.comparison._limits import Limits
from esci_mlops.comparison._locale import ALL, SKIPPING, LocaleComparison, Row
from esci_mlops.comparison._measured import MeasuredRun
from esci_mlops.comparison._queries import every_query, side_by_side, slice_columns, slices
from esci_mlops.comparison._raters import agreement
from esci_mlops.comparison._reading import Shortfall
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.measures import Yardstick
from esci_mlops.core.records import Names, Record
from esci_mlops.core.runs import MAIN, POOL, Run

_THREADS = 4  # Matching and sorting let other threads run.
_COMPARISON = ["family", "locale", "subset", "reference", "reference_design", "system", "design"]
TEST_COLUMNS = ["queries", "diff", "ci_low", "ci_high", "p", "p_holm", "significant"]
_SCOPE = ["measure", "effective_queries", "traffic_share", "cut_to_shared_pairs"]
_OUTCOMES = ["measure", "queries", "wins", "ties", "losses"]
_EXTREMES = ["wins_most_on", "wins_most_by", "losses_most_on", "losses_most_by"]


class TestSettings(Record):
    """Who is tested against whom, how, and what counts as good enough."""

    __test__ = False

    reference: Names = ()
    test: Literal["conservative", "bootstrap"] = "conservative"
    margin: Annotated[float, Field(ge=0, lt=1)] = 0.01
    slices: Names = ()


@dataclass(frozen=True)
class Comparison:
    """
    Attributes:
        decisions: For each locale, the one with the most queries first.
        left_out: A line for each thing that could not be compared.
    """

    collection: Collection
    yardstick: Yardstick
    settings: TestSettings
    limits: Limits
    runs: Sequence[MeasuredRun]
    decisions: Sequence[Decision]
    left_out: Sequence[str]

    @property
    def locales(self) -> list[LocaleComparison]:
        return [decision.comparison for decision in self.decisions]

    @property
    def tests(self) -> list[Row]:
        return [row for locale in self.locales for row in locale.tests]

    @property
    def losses(self) -> list[Row]:
        """The tests in which a system is significantly worse than the first reference, under
        either treatment of unjudged results."""
        tests = (
            locale.against(run, reference, subset)
            for locale in self.locales
            for reference in locale.references[: max(1, len(self.settings.reference))]
            for run in locale.runs
            for subset in (ALL, SKIPPING)
            if not run.is_chance
        )
        return [test for test in tests if test and test["significant"] and test["diff"] < 0]

    def tables(self) -> dict[str, list[Row]]:
        """Rows by the table's name. A table whose runs are absent has none."""
        columns = slice_columns(self.collection, self.settings.slices)
        tables: dict[str, Iterable[Row]] = {
            "tests": only(self.tests, _COMPARISON + TEST_COLUMNS + _SCOPE),
            "recommendation": chain(*map(_recommendation, self.decisions)),
            "ceiling": chain(*map(_ceiling, self.decisions)),
            "queries": chain(*map(every_query, self.locales)),
            "wins_and_losses": only(self.tests, _COMPARISON + _OUTCOMES + _EXTREMES),
            "side_by_side": chain(*map(side_by_side, self.decisions)),
            "slices": chain(*(slices(locale, name) for locale in self.locales for name in columns)),
        }
        tables["agreement"] = agreement(self.collection)
        if self.locales[0].gauge.is_estimate:  # One query's estimate is mostly luck.
            tables |= {"queries": [], "wins_and_losses": [], "side_by_side": [], "slices": []}
        return {name: list(rows) for name, rows in tables.items()}


def compare_runs(
    collection: Collection,
    runs: Sequence[Run],
    yardstick: Yardstick,
    settings: TestSettings,
    limits: Limits,
    first_look: bool = False,
) -> Comparison:
    """`runs` come newest first. In a `first_look`, the assistant's guesses count as labels."""
    slice_columns(collection, settings.slices)
    records = [run.record for run in runs]
    references = reference_names(records, settings.reference)
    left_out = [
        f"the plan's reference {name!r}, which has no finished run on this data"
        for name in references
        if find(name, records) is None
    ]
    main = [run for run in runs if run.key.condition == MAIN]
    comparable = {
        run.key: run
        for locale in dict.fromkeys(run.key.locale for run in main)
        for run in made_comparable(
            [r for r in main if r.key.locale == locale], references, left_out
        )
    }
    runs = [comparable.get(run.key, run) for run in runs]
    gauges = gauges_for(collection, yardstick, runs, first_look)
    if estimating := next((gauge for gauge in gauges.values() if gauge.is_estimate), None):
        yardstick = estimating.yardstick
        if any(run.is_chance for run in runs):
            left_out.append("random order, which no draw covers")
        if settings.slices:
            left_out.append("the slices, which need queries that are judged whole")
        runs = [run for run in runs if run.key.locale in gauges and not run.is_chance]
    measured = [MeasuredRun.of_stored(run, gauges[run.key.locale]) for run in runs]
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(lambda run: (run.per_query(), run.labelled), measured))
    locales = []
    for locale, gauge in gauges.items():
        own = [r for r in measured if (r.run.key.locale, r.run.key.condition) == (locale, MAIN)]
        if any(run.score >= 0 for run in own):
            locales.append(LocaleComparison(gauge, own, references, settings.test))
        elif own:
            left_out.append(f"the locale {locale}, where no product counts for {gauge.measure}")
    if not any(locale.tests for locale in locales):
        raise UserError(
            "There is nothing to compare: score two systems in the same locale, on queries that "
            "have a relevant product."
        )
    locales.sort(key=lambda locale: (len(locale.runs) < 2, -locale.query_count))
    decisions = [Decision(locale, settings.margin, limits) for locale in locales]
    return Comparison(collection, yardstick, settings, limits, measured, decisions, left_out)


def _recommendation(decision: Decision) -> Iterator[Row]:
    for run in decision.comparison.runs:
        why = ", ".join(decision.ruled_out.get(run, ()))
        apart = Shortfall(f"ruled out by {why}" if why else "not comparable", *[float("nan")] * 3)
        yield {
            **run.key,
            "model": run.model,
            "ranks": run.record.tags.get("ranks", POOL),
            "recommended": run is decision.choice,
            "certainty": decision.certainty if run is decision.choice else "",
            run.gauge.measure.column: run.score,
            "judged_share": run.judged_share,
            "latency_p95_ms": run.latency_ms,
            "usd_per_1k_queries": run.cost,
            "usd_per_million_searches": run.cost * 1000,
            "usd_per_month": decision.limits.usd_per_month(run.record),
            "margin": decision.margin,
            **decision.shortfalls.get(run, apart)._asdict(),
        }


def _ceiling(decision: Decision) -> Iterator[Row]:
    if ceiling := decision.ceiling:
        yield ceiling._asdict() | {
            "first_stage": ceiling.first_stage.name,
            "locale": decision.comparison.locale,
        }


def only(rows: Iterable[Row], columns: Sequence[str]) -> list[Row]:
    return [{name: row.get(name) for name in columns} for row in rows]
