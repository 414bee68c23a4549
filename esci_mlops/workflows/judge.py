"""`judge`: stored runs in, a sheet of the pairs most worth a person's label out."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from esci_mlops.core.commands import IN_MEMORY, command_text
from esci_mlops.core.draws import Assistant, Draw, no_pairs
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.judging import Dispute, Forecast, Round, Tool, scale_of, sheet_of, writer_of
from esci_mlops.store import log_draw, stored_draws
from esci_mlops.workflows._assistant import Guessing
from esci_mlops.workflows._command import command
from esci_mlops.workflows._disputes import disputes_of
from esci_mlops.workflows._earlier_options import promoting
from esci_mlops.workflows._ranking import spending
from esci_mlops.workflows.compare import Findings, findings_of, plan_store_and_ids, selected
from esci_mlops.workflows.options import CompareOptions
from esci_mlops.workflows.plans import load_plan
from esci_mlops.workflows.results import Launch, Runs

_SHEETS = (".csv", ".xlsx", ".json")


@dataclass(frozen=True)
class Judging(Launch):
    """
    Attributes:
        sheet: The pairs to judge. With its `label` column filled in, `labels=` takes it.
        unjudged: How many unjudged pairs they were chosen among. If they are all, the next
            comparison is an ordinary one.
        forecasts: For each locale, what their labels should buy.
        first_look: With no pairs, the model-labelled comparison.
        estimates: Of a dry run: what the assistant has yet to ask, and what that should cost.
    """

    sheet: pd.DataFrame = field(default_factory=no_pairs, repr=False)
    path: Path | None = None
    unjudged: int = 0
    forecasts: Sequence[Forecast] = ()
    labels: dict[str, str] = field(default_factory=dict, repr=False)
    next_step: str = ""
    first_look: Findings | None = field(default=None, repr=False)
    estimates: pd.DataFrame | None = field(default=None, repr=False)
    spent: dict[str, float] = field(default_factory=dict)


@command
def judge(
    runs: Runs | str | Sequence[Runs | str] | None = None,
    *,
    pairs: int,
    out: str | Path | None = None,
    tool: Tool | None = None,
    assistant: str | Mapping[str, Mapping[str, Any]] | None = None,
    budget_usd: float = 5.0,
    dry_run: bool = False,
    trust_remote_code: bool = False,
    **options: Unpack[CompareOptions],
) -> Judging:
    """Choose the pairs whose labels would best tell the systems apart.

    Args:
        runs: As for `compare`.
        pairs: The most to choose. With 0, the assistant gives a first look instead.
        out: A file for the sheet: .xlsx, .csv, or .json for a `tool`. For a first look, a folder.
        assistant: A system that gives the probabilities of labels. Its guesses save people's.
        budget_usd: The most that the assistant may pay vendors.
        dry_run: Only say what the labels would buy, and what the assistant would cost.
    """
    _check(pairs, assistant, budget_usd)
    plan, store, run_ids = plan_store_and_ids(runs, options)
    path, earlier = None if out is None else Path(out).expanduser(), stored_draws(store)
    if path and pairs:
        writer_of(path, tool)
        _check_free(path, earlier)
    selection, settings = selected(plan, store, run_ids)
    disputes = disputes_of(selection, settings)
    collection, guessing = selection.collection, None
    for draw in collection.sample.waiting[-1:]:
        tell(f"No label of the earlier sheet {draw.sheet} is here. If it has any, add `labels=`.")
    if fault := collection.sample.fault:
        raise UserError(fault)
    if assistant:
        asked = {"systems": assistant, "trust_remote_code": trust_remote_code}
        guessing = Guessing(
            load_plan(options.get("plan"), asked).lineup, disputes, store, budget_usd
        )
    chosen = Round(disputes, pairs)
    forecasts = chosen.forecasts(settings.tests.margin) if pairs and chosen.open_pairs else []
    planned = Judging(store, None, unjudged=chosen.open_pairs, forecasts=forecasts)
    if dry_run:
        planned = replace(planned, estimates=guessing.estimates if guessing else None)
    if guessing:
        guessing.check(planned if dry_run else None)
    if dry_run or not chosen.open_pairs:
        return planned

    params = {"data": collection.name, "pairs": pairs, "measure": str(disputes[0].measure)}
    with store.launch("judge", params) as launch:
        helper, spent = None, {}
        if guessing:
            try:
                helper = guessing.assistant()
            finally:
                launch.log(metrics=(spent := spending(guessing.answerer)))
        # Each round needs luck of its own.
        table = chosen.draw(np.random.default_rng([plan.data.seed, len(earlier)]))
        sheet, scale = sheet_of(table, collection), scale_of(collection.judgements)
        written = path if len(sheet) else None
        if written:
            written.parent.mkdir(parents=True, exist_ok=True)
            writer_of(written, tool)(sheet, scale, written)
        log_draw(launch, _draw(table, disputes, written, tool, helper, len(earlier) + 1))
        launch.log(metrics={"pairs_drawn": len(sheet), "pairs_unjudged": chosen.open_pairs})
    done = replace(
        planned, launch_id=launch.id, sheet=sheet, path=written, labels=scale, spent=spent
    )
    if pairs:
        labels = [*map(str, plan.data.labels), str(written or IN_MEMORY)]
        given = plan.given | store.as_options | {"runs": ",".join(run_ids), "labels": labels}
        back = len(run_ids) == 1 and promoting(store, run_ids[0], labels)
        return replace(done, next_step=back or command_text("compare", **given))
    folder = path if path and path.suffix.lower() not in _SHEETS else None
    return replace(done, first_look=findings_of(plan, store, run_ids, folder, True))


def _check(pairs: int, assistant: object, budget_usd: float) -> None:
    if not isinstance(pairs, int | np.integer) or pairs < 0:
        raise UserError("`pairs=` must be a whole number, zero or more. Correct it.")
    if not pairs and not assistant:
        raise UserError("`pairs=0` leaves all judging to a model. Name one with `assistant=`.")
    if not budget_usd >= 0:
        raise UserError("`budget_usd=` must be zero or more. Correct it.")


def _check_free(path: Path, earlier: Sequence[Draw]) -> None:
    """Only a sheet that is still as it was written may be replaced."""
    if path.is_dir() or (path.exists() and _digest(path) not in {d.sheet_sha256 for d in earlier}):
        raise UserError(f"{path} exists, and may hold someone's labels. Give `out=` a new name.")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _draw(
    table: pd.DataFrame,
    disputes: Sequence[Dispute],
    path: Path | None,
    tool: Tool | None,
    assistant: Assistant | None,
    number: int,
) -> Draw:
    return Draw(
        table,
        sheet=path.name if path else f"number {number}",
        sheet_sha256=_digest(path) if path else "",
        runs={run.record.id: str(run.key) for dispute in disputes for run in dispute.runs},
        follows={draw.id: draw.sheet for draw in disputes[0].collection.sample.draws},
        in_order=tool != "quepid",
        assistant=assistant,
    )
