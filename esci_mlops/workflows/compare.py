"""`compare`: stored runs in, what to do and its evidence out. Nothing is scored again."""

import html
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Unpack

import pandas as pd

from esci_mlops._plumbing.failures import as_user_errors
from esci_mlops.comparison import Comparison, Limits, Row, TestSettings, compare_runs
from esci_mlops.core.commands import command_text
from esci_mlops.core.errors import UserError, validated
from esci_mlops.core.measures import Yardstick
from esci_mlops.core.records import Record, split_names
from esci_mlops.paper.tables import numbered_tables
from esci_mlops.report import REPORT, Answer, Report, check_out_folder, replace_comparison
from esci_mlops.store import Store, links
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._draws import with_sample
from esci_mlops.workflows._earlier_options import Scorings
from esci_mlops.workflows._frozen import freeze_notes
from esci_mlops.workflows._selection import Selection, latest_runs, named_runs
from esci_mlops.workflows.options import CompareOptions
from esci_mlops.workflows.plans import Plan
from esci_mlops.workflows.results import Launch, Runs


class Criteria(NamedTuple):
    yardstick: Yardstick
    tests: TestSettings
    limits: Limits


@dataclass(frozen=True)
class Findings(Launch):
    """In a notebook it shows as the report."""

    report: Report = field(repr=False)

    @property
    def answers(self) -> dict[str, Answer]:
        """By locale: the `system`, the `certainty`, the `next_step`, and all of it in words."""
        return self.report.answers

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that has rows, by the name of its CSV file."""
        return {name: pd.DataFrame(rows) for name, rows in self.report.tables.items() if rows}

    @property
    def tests(self) -> pd.DataFrame:
        return self.tables["tests"]

    @property
    def losses(self) -> pd.DataFrame:
        """The tests in which a system is significantly worse than the reference."""
        return pd.DataFrame(self.report.comparison.losses, columns=self.tests.columns)

    def save(self, folder: str | Path) -> Path:
        """Write the report and its tables, in place of an earlier comparison's. Returns the
        report's path."""
        out = Path(folder).expanduser()
        with as_user_errors(), TemporaryDirectory() as made:
            self.report.write(Path(made))
            replace_comparison(Path(made), out)
        return (out / REPORT).absolute()

    @property
    def links(self) -> dict[str, str]:
        return links(self.store, self.launch_id, artifact=REPORT) if self.launch_id else {}

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles leave the notebook alone."""
        page = html.escape(self.report.page)
        return (
            f'<iframe srcdoc="{page}" sandbox="allow-scripts" '
            'style="width:100%;height:900px;border:0"></iframe>'
        )


@command
def compare(
    runs: Runs | str | Sequence[Runs | str] | None = None,
    *,
    out: str | Path | None = None,
    **options: Unpack[CompareOptions],
) -> Findings:
    """Say which system to use, with the evidence.

    Args:
        runs: What `score` and `import_` returned, or ids of runs or launches. By default, the
            latest run of each system on `data`, or on the data that was scored last.
        out: A folder that also gets the report and its tables.
    """
    plan, store, run_ids = plan_store_and_ids(runs, options)
    return findings_of(plan, store, run_ids, out)


def findings_of(
    plan: Plan,
    store: Store,
    run_ids: Sequence[str],
    out: str | Path | None,
    first_look: bool = False,
) -> Findings:
    if out is not None:
        check_out_folder(Path(out).expanduser())
    selection, settings = selected(plan, store, run_ids)
    compared_with = plan.given | store.as_options | {"runs": ",".join(run_ids)}
    comparison = _compared(selection, settings, compared_with, first_look)
    scorings = Scorings(store, selection)
    report = Report(
        comparison,
        _tables(comparison),
        freeze_notes(store, comparison),
        scored_with=scorings.again(plan),
        compared_with=compared_with,
        limited_to=scorings.limited_to,
    )
    collection, tests = comparison.collection, comparison.tests
    params = comparison.settings.model_dump(include={"test", "margin"})
    params |= {"data": collection.name, "gains": collection.judgements.gains_summary}
    chosen = {one.comparison.locale: one.choice.name for one in comparison.decisions if one.choice}
    with store.launch("compare", params) as launch:
        launch.log(
            metrics={"tests": len(tests), "significant": sum(row["significant"] for row in tests)},
            tags={
                "recommended": chosen or None,
                "measure": str(comparison.yardstick.deciding),
                "labels": _sort_of_labels(comparison),
            },
        )
        ids = {run.record.id: str(run.key) for run in selection.runs}
        launch.log_json("runs.json", {"compared": ids, "left_out": comparison.left_out})
        with launch.artifacts() as folder:
            report.write(folder)
            if out is not None:
                replace_comparison(folder, Path(out).expanduser())
    return Findings(store, launch.id, report)


def plan_store_and_ids(
    runs: Runs | str | Sequence[Runs | str] | None, options: Mapping[str, Any]
) -> tuple[Plan, Store, list[str]]:
    """Runs that a command returned are looked up in the store that they came from."""
    given = [runs] if isinstance(runs, Runs) else split_names(runs) or []
    plan, store = plan_and_store(options)
    launches = [one for one in given if isinstance(one, Runs)]
    if any(one.launch_id is None for one in launches):
        raise UserError("A dry run has nothing to compare. Score without `dry_run=`.")
    if launches and not (options.get("experiment") or options.get("store")):
        store = launches[0].store
    return plan, store, [str(one.launch_id if isinstance(one, Runs) else one) for one in given]


def selected(plan: Plan, store: Store, run_ids: Sequence[str]) -> tuple[Selection, Criteria]:
    """What the plan leaves unsaid of measures, tests and limits is as the latest launch had it."""
    if run_ids:
        selection = named_runs(store, run_ids, plan.data)
    else:
        selection = latest_runs(store, plan.data, plan.tests.reference)
    stored: dict[str, Any] = {}
    for record in (run.record for run in selection.runs):
        stored = json.loads(record.tags.get("for_comparing", "{}")) | stored
        if record.tags["command"] == "score":  # An import adds to the latest `score`'s settings.
            break
    if plan.lineup.references and not run_ids:
        known = {run.key.system for run in selection.runs}
        stored["reference"] = [
            name for name in plan.lineup.references if {name, name.rpartition(":")[0]} & known
        ]
    settings = stored | plan.for_comparing
    parts = (_part(model, settings) for model in (Yardstick, TestSettings, Limits))
    collection = with_sample(selection.collection, store)
    return replace(selection, collection=collection), Criteria(*parts)


def _compared(
    selection: Selection, settings: Criteria, given: Mapping[str, Any], first_look: bool
) -> Comparison:
    """An earlier first look stands only while people's labels give no answer."""
    collection, runs = selection.collection, selection.runs
    has_first_look, unjudged = collection.sample.has_first_look, collection.judgements.table.empty
    if unjudged and not (first_look or has_first_look):
        options = {k: v for k, v in given.items() if k not in ("test", "slices")}
        raise UserError(
            "Nothing is judged yet. Give a filled sheet with `labels=`, or draw one: "
            f"{command_text('judge', **options, pairs=1000, out=collection.sample.next_sheet)}"
        )
    try:
        comparison = compare_runs(collection, runs, *settings, first_look or unjudged)
        if has_first_look and comparison.decisions[0].obstacle in ("unjudged", "few queries"):
            comparison = compare_runs(collection, runs, *settings, first_look=True)
    except UserError as error:
        # A run that seems to be missing has often been left out.
        lines = [str(error), *(f"  Left out {line}" for line in selection.left_out)]
        raise UserError("\n".join(lines)) from None
    return replace(comparison, left_out=[*selection.left_out, *comparison.left_out])


def _tables(comparison: Comparison) -> dict[str, list[Row]]:
    """A CSV file travels without the report, so each row says if it rests on other labels."""
    tables = comparison.tables() | numbered_tables(comparison)
    if sort := _sort_of_labels(comparison):
        return {name: [row | {"labels": sort} for row in rows] for name, rows in tables.items()}
    return tables


def _sort_of_labels(comparison: Comparison) -> str | None:
    gauge = comparison.locales[0].gauge
    return "model-labelled" if gauge.model_labelled else "a sample" if gauge.is_estimate else None


def _part(model: type[Record], settings: Mapping[str, Any]) -> Any:
    return validated(
        model, {k: v for k, v in settings.items() if k in model.model_fields}, "Options"
    )
