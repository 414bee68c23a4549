"""Everything that a comparison finds, gathered for the report."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Literal

from pydantic import Field

from esci_mlops.comparison import _tables
from esci_mlops.comparison._contest import Contest, Row
from esci_mlops.comparison._families import Family, absent_references, families
from esci_mlops.comparison._freeze import freeze_notes
from esci_mlops.comparison._queries import side_by_side, slice_columns, slices
from esci_mlops.comparison._recommendation import Recommendation
from esci_mlops.comparison._results import Result
from esci_mlops.comparison._selection import Selection, latest_runs, named_runs
from esci_mlops.core.errors import UserError
from esci_mlops.core.records import Names, Record
from esci_mlops.core.runs import MAIN
from esci_mlops.data import DataSpec, Judgements
from esci_mlops.store import Store

_READERS = 4  # Fetching, unpacking and sorting all let other threads run.
_COMPARISON = ["family", "locale", "subset", "reference", "reference_design", "system", "design"]
_TEST = ["queries", "diff", "ci_low", "ci_high", "p", "p_holm", "significant"]
_OUTCOMES = ["queries", "wins", "ties", "losses"]
_EXTREMES = ["wins_most_on", "wins_most_by", "losses_most_on", "losses_most_by"]


class Options(Record):
    """The options of `compare` that are not about the data."""

    runs: Names = ()
    reference: Names = ()
    test: Literal["conservative", "bootstrap"] = "conservative"
    margin: Annotated[float, Field(ge=0, lt=1)] = 0.01
    slices: Names = ()


@dataclass(frozen=True)
class Findings:
    """
    Attributes:
        advice: For each locale, the one with the most queries first.
        tables: Rows by the table's name. A table whose runs are absent has none.
        left_out: A line for each group of runs that was not compared.
    """

    options: Options
    judgements: Judgements
    results: Sequence[Result]
    advice: Sequence[Recommendation]
    tables: dict[str, list[Row]]
    left_out: Sequence[str]
    freeze_notes: Sequence[str]


def compare(store: Store, spec: DataSpec, options: Options) -> Findings:
    selection = named_runs(store, options.runs, spec) if options.runs else latest_runs(store, spec)
    judgements = selection.judgements
    columns = slice_columns(judgements, options.slices)
    all_families = _families(selection, options.reference)
    with ThreadPoolExecutor(_READERS) as pool:
        results = list(pool.map(lambda run: Result.read(store, run, judgements), selection.runs))

    contests, left_out = [], list(selection.left_out)
    for name in [] if options.reference else absent_references(selection.runs):
        left_out.append(f"the plan's reference {name!r}, which has no finished run on this data")
    for locale, pairs in judgements.by_locale.items():
        main = [r for r in results if (r.run.key.locale, r.run.key.condition) == (locale, MAIN)]
        if main and not pairs["gain"].any():
            left_out.append(f"the locale {locale}, where no product has any gain")
        elif main:
            main.sort(key=lambda result: (-result.ndcg, result.name))
            its_families = [family for family in all_families if family.locale == locale]
            contests.append(Contest(locale, main, its_families, options.test))
    if not any(contest.families for contest in contests):
        raise UserError("There is nothing to compare: no locale with two systems has any gain.")
    contests.sort(key=lambda contest: (len(contest.results) < 2, -len(contest.queries)))
    advice = [Recommendation.of(contest, options.margin) for contest in contests]
    tables = _gathered(judgements, results, advice, columns)
    notes = freeze_notes(store, judgements, results, contests)
    return Findings(options, judgements, results, advice, tables, left_out, notes)


def _families(selection: Selection, references: Sequence[str]) -> list[Family]:
    """A run that seems to be missing has often been left out, so an error says which were."""
    try:
        if found := families(selection.runs, references):
            return found
        problem = "There is nothing to compare: score two systems in the same locale."
    except UserError as error:
        problem = str(error)
    lines = [problem, *(f"  Left out {line}" for line in selection.left_out)]
    if selection.left_out:
        lines.append("To count those, score or import them again with the same data options.")
    raise UserError("\n".join(lines))


def _gathered(
    judgements: Judgements,
    results: Sequence[Result],
    advice: Sequence[Recommendation],
    slice_by: Sequence[str],
) -> dict[str, list[Row]]:
    contests = [one.contest for one in advice]
    tests = [row for contest in contests for row in contest.tests]
    main = [result for contest in contests for result in contest.results]
    choosers = [result for result in main if result.chooses_a_label]
    labels = {r: _tables.classification(r, r.labelled) for r in main if r.labelled is not None}
    by_design = [labels[r] for c in contests for r in _by_name(c.results) if r in labels]
    between_designs = (row for row in tests if row["between_designs"])
    tables: dict[str, Iterable[Row]] = {
        "tests": _only(tests, _COMPARISON + _TEST),
        "recommendation": chain(*map(_tables.standings, advice)),
        "table_1_data": (_tables.data(contest, judgements) for contest in contests),
        "table_2_ranking": _tables.ranking(contests[0]),
        "table_3_other_locales": chain(*map(_tables.ranking, contests[1:])),
        "table_4_designs": _only(
            between_designs, ["locale", "system", "design", "reference_design", *_TEST]
        ),
        "table_5_classification": (labels[result] for result in choosers),
        "table_6_cost": chain(*map(_tables.costs, contests)),
        "table_7_stability": _tables.stability(results),
        "table_8_deployments": chain(*map(_tables.deployments, contests)),
        "table_a1_classification_by_design": _only(
            by_design if len(by_design) > len(choosers) else [],
            ["locale", "system", "design", "accuracy", "macro_f1", "ece"],
        ),
        "spearman": chain(*map(_tables.spearman, contests)),
        "confusion": _tables.confusions(choosers),
        "mistakes": _tables.mistakes(choosers),
        "wins_and_losses": _only(tests, _COMPARISON + _OUTCOMES + _EXTREMES),
        "side_by_side": chain(*map(side_by_side, advice)),
        "slices": chain(*(slices(contest, name) for contest in contests for name in slice_by)),
    }
    return {name: list(rows) for name, rows in tables.items()}


def _by_name(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.run.key)


def _only(rows: Iterable[Row], columns: Sequence[str]) -> list[Row]:
    return [{name: row.get(name) for name in columns} for row in rows]
