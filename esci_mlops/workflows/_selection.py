"""Which stored runs are compared, and under which judgements."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from esci_mlops._plumbing.store_address import without_password
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.runs import PREVIOUS, RELEASED, Run, RunRecord
from esci_mlops.core.wording import counted
from esci_mlops.data import DataSpec, read_collection
from esci_mlops.store import Store, records_of, stored_records
from esci_mlops.workflows._namesakes import told_apart
from esci_mlops.workflows._stored_runs import StoredRuns

_COMPARED_COMMANDS = ("score", "import")


@dataclass(frozen=True)
class Selection:
    """Runs on one collection, newest first, and a line for each group that was left out."""

    collection: Collection
    runs: list[Run]
    left_out: list[str]


def latest_runs(store: Store, spec: DataSpec, references: Sequence[str] = ()) -> Selection:
    """The latest finished run of each system, design, locale, condition and first stage.

    Whatever `spec` does not set, the data or the gains, is as it was scored most recently.
    """
    records = [run for run in stored_records(store) if run.tags["command"] in _COMPARED_COMMANDS]
    finished = [run for run in records if run.status == "FINISHED"]
    if not finished:
        raise UserError(
            f"The experiment has no finished run in {without_password(store.uri)}. "
            "Run `score` first, or check `experiment=` and MLFLOW_TRACKING_URI."
        )
    stored = StoredRuns(store, finished[0], read_collection(spec) if spec.names_data() else None)
    earlier = {name.partition(PREVIOUS)[0] for name in references if PREVIOUS in name}
    chosen: dict[tuple[object, ...], RunRecord] = {}
    left_out = []
    for run in sorted(records, key=stored.is_another_sample):
        if _slot(run) in chosen and run.key.system in earlier:
            run = run.named(run.key.system + PREVIOUS)
        later = chosen.get(_slot(run))
        if later and later.tags["data"] == run.tags["data"]:
            left_out.append(("replaced by a later one", run))
        elif not stored.is_on_this_data(run):
            left_out.append((f"on other data ({run.tags['data']})", run))
        elif run.status != "FINISHED":
            left_out.append((f"with status {run.status}", run))
        elif later:
            left_out.append(("replaced by a later one", run))
        else:
            chosen[_slot(run)] = run
    if not chosen:
        raise UserError(
            f"No finished run is on {stored.name} as it is read here: a run must share its "
            "queries, "
            "its product ids and most of its titles. Score it first, or give "
            "the `plan=`, or the `catalog=` and other data options, that `score` had."
        )
    _require_every_locale([run for run in finished if run.key.system in earlier], chosen.values())
    collection, runs = stored.read(_without_trials(list(chosen.values()), stored, left_out), spec)
    runs = told_apart(runs, left_out)
    return Selection(collection, runs, _summarised(left_out))


def _slot(run: RunRecord) -> tuple[object, ...]:
    """A run replaces the earlier ones of its slot. A rerun of the study replaces none of theirs."""
    return run.key, run.first_stage, RELEASED in run.tags


def named_runs(store: Store, run_ids: Sequence[str], spec: DataSpec) -> Selection:
    """The runs with these ids. A launch stands for its finished runs."""
    records: dict[str, RunRecord] = {}
    left_out = []
    for run_id in run_ids:
        found = records_of(store, run_id)
        if not any(run.status == "FINISHED" for run in found):
            raise UserError(f"Run {run_id} has no finished predictions. Leave it out of `runs=`.")
        records |= {run.id: run for run in found if run.status == "FINISHED"}
        left_out += [(f"with status {run.status}", run) for run in found if run.id not in records]
    first = next(iter(records.values()))
    stored = StoredRuns(store, first, read_collection(spec) if spec.names_data() else None)
    for run in records.values():
        if not stored.is_on_this_data(run):
            raise UserError(
                f"Run {run.id} ({run.key}) is on other data ({run.tags['data']}) than "
                f"{stored.name}, so it cannot be paired. Score all the systems on the same."
            )
    collection, runs = stored.read(list(records.values()), spec)
    return Selection(collection, told_apart(runs, left_out, keep_all=True), _summarised(left_out))


def _without_trials(
    runs: list[RunRecord], stored: StoredRuns, left_out: list[tuple[str, RunRecord]]
) -> list[RunRecord]:
    """A trial on a small sample would set every other system against that sample."""
    kept = []
    for run in runs:
        pairs = run.metrics.get("pairs", 0)
        most = max(other.metrics.get("pairs", 0) for other in runs if other.key[2:] == run.key[2:])
        if stored.is_another_sample(run) and 2 * pairs < most:
            left_out.append((f"on a sample of {pairs:,.0f} of the {most:,.0f} pairs", run))
        else:
            kept.append(run)
    return kept


def _require_every_locale(history: list[RunRecord], chosen: Iterable[RunRecord]) -> None:
    """If a ranking has lost a whole locale, an earlier run must not stand in for it."""
    current = [run for run in chosen if run in history]
    for run in current:
        latest = next(one.launch_id for one in current if one.key.system == run.key.system)
        own = [one for one in history if one.key.system == run.key.system]
        now, then = (
            {one.key.locale for one in own if one.launch_id == at} for at in (latest, run.launch_id)
        )
        if run.is_given and run.key.locale not in now and now & then:
            raise UserError(
                f"The latest {run.key.system} has no results in the locale {run.key.locale}, which "
                "the one before it had. Check its export, and import it again."
            )


def _summarised(left_out: list[tuple[str, RunRecord]]) -> list[str]:
    lines = []
    for reason, count in Counter(reason for reason, _ in left_out).items():
        names = dict.fromkeys(str(run.key) for other, run in left_out if other == reason)
        lines.append(f"{counted(count, 'run')} {reason}: {', '.join(names)}")
    return lines
