"""What `compare`, `train` and `promote` print of their tests."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

import pandas as pd

from esci_mlops.cli._terminal import say, show_table
from esci_mlops.comparison import ALL, SKIPPING, UNWEIGHTED, Row, outcome_of
from esci_mlops.core.measures import Measure
from esci_mlops.core.wording import counted, number

if TYPE_CHECKING:
    from esci_mlops import Findings

_VERDICTS = {"unclear": "could be chance", "depends": "depends on unjudged"}
_OTHER_VIEWS = {UNWEIGHTED: "Unweighted", SKIPPING: "Unjudged skipped"}
_TEST = ("locale", "measure", "system", "design", "reference", "reference_design")


def show_findings(findings: "Findings") -> None:
    report, comparison = findings.report, findings.report.comparison
    say(comparison.collection.describe())
    for line in comparison.left_out:
        say(f"Left out {line}")
    for note in report.freeze_notes:
        say(note)
    _show_tests(comparison.tests)
    _show_slices(report.tables["slices"])
    for locale, answer in findings.answers.items():
        where = f"{locale}: " if len(findings.answers) > 1 else ""
        lines = [f"\n{where}{answer.headline}", *answer.sentences, *answer.caveats]
        say("\n  ".join([*lines, f"Next: {answer.next_step}"]))


def show_losses(findings: "Findings") -> None:
    say()
    for test in findings.losses.to_dict("records"):
        skipped = (
            test["subset"] == SKIPPING or findings.report.comparison.yardstick.unjudged == "skip"
        )
        say(
            f"{test['system']} is worse than {test['reference']} in {test['locale']}: "
            f"{test['diff']:+.4f} {test['measure']}, with unjudged results "
            f"{'skipped' if skipped else 'counted as irrelevant'}."
        )


def show_evidence(tests: pd.DataFrame, subject: str) -> None:
    measure, both_ways = Measure.parse(tests["measure"].iloc[0]), tests["unjudged"].nunique() > 1
    rows = (
        [
            row["reference"]
            + (", unjudged skipped" if both_ways and row["unjudged"] == "skip" else ""),
            row["locale"],
            f"{row['queries']:,}",
            number(row[measure.column]),
            number(row[f"reference_{measure.column}"]),
            f"{row['diff']:+.4f} {_interval(row)}",
            number(row["p"]),
        ]
        for row in tests.to_dict("records")
    )
    headers = ["Against", "Locale", "Queries", "This model", "That one", "Gain [95%]", "p"]
    show_table(f"{measure.title} {subject}", headers, rows, left=(0, 1))


def _show_tests(tests: list[Row]) -> None:
    views = {(*(test[name] for name in _TEST), test["subset"]): test for test in tests}
    for family, members in groupby((t for t in tests if t["subset"] == ALL), lambda t: t["family"]):
        rows = sorted(members, key=lambda test: -test["diff"])
        others = [v for v in _OTHER_VIEWS if (*(rows[0][name] for name in _TEST), v) in views]
        most = max(rows, key=lambda test: test["queries"])
        cells = []
        for test in rows:
            its = {view: views.get((*(test[name] for name in _TEST), view)) for view in others}
            outcome = outcome_of([test, *filter(None, [its.get(SKIPPING)])])
            notes = ["on the pairs that both ranked"] * test["cut_to_shared_pairs"]
            notes += [f"on {_scope(test)}"] * (test["queries"] < most["queries"])
            same_system = test["system"] == test["reference"]
            cells.append(
                [
                    test["system"],
                    f"{test['design']} - {test['reference_design']}"
                    if same_system
                    else test["design"],
                    f"{test['diff']:+.4f}",
                    _interval(test),
                    f"{test['p_holm']:.4f}",
                    *(number(one["diff"] if one else None, "+.4f") for one in its.values()),
                    ", ".join([_VERDICTS.get(outcome, outcome), *notes]),
                ]
            )
        headers = [
            "System",
            "Design",
            f"Δ {Measure.parse(most['measure']).title}",
            "95% interval",
            "p (Holm)",
        ]
        headers += [*(_OTHER_VIEWS[view] for view in others), "Verdict"]
        show_table(f"{family} ({_scope(most)})", headers, cells, left=(0, 1, len(headers) - 1))


def _show_slices(rows: list[Row]) -> None:
    for (locale, column), group in groupby(rows, lambda row: (row["locale"], row["column"])):
        tested = [
            row
            for row in group
            if (row["system"], row["design"]) != (row["reference"], row["reference_design"])
        ]
        skipping = ["diff_unjudged_skipped"] * any("diff_unjudged_skipped" in row for row in tested)
        cells = (
            [
                row["slice"],
                f"{row['system']} {row['design']}".removesuffix(" none"),
                f"{row['queries']:,}",
                number(row["traffic_share"], ".0%"),
                number(row["diff"], "+.4f") + ("*" if row["significant"] else " "),
                *(number(row[name], "+.4f") for name in skipping),
            ]
            for row in sorted(tested, key=lambda row: (-row["queries"], row["slice"]))
        )
        if tested:
            title = f"{locale}, by {column}, against {tested[0]['reference']} (* is beyond chance)"
            headers = [
                column,
                "System",
                "Queries",
                "Traffic",
                "Δ ",
                *["Unjudged skipped"] * len(skipping),
            ]
            show_table(title, headers, cells, left=(0, 1))


def _scope(test: Row) -> str:
    queries = counted(test["queries"], "query", "queries")
    if not test["traffic_share"] >= 0:
        return queries
    return (
        f"{queries}, {test['traffic_share']:.0%} of the traffic, worth "
        f"{test['effective_queries']:,.0f} after weighting"
    )


def _interval(test: Any) -> str:
    return f"[{test['ci_low']:+.4f}, {test['ci_high']:+.4f}]"
