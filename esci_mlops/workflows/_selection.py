"""Which stored runs are compared, and under which judgements."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from esci_mlops._plumbing.store_address import without_password
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import by_locale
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
    for run in records:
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
            f"No finished run is on {stored.name} as it is read here. Score it first, or give "
            "the `plan=`, or the `catalog=` and other data options, that `score` had."
        )
    collection, runs = stored.read(list(chosen.values()), spec)
    runs = _without_trials(runs, collection, left_out)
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
    runs: list[Run], collection: Collection, left_out: list[tuple[str, RunRecord]]
) -> list[Run]:
    """A trial on a few queries would set every other system against those few."""
    known = by_locale(collection.queries) | collection.judgements.by_locale
    judged = {name: set(pairs["query_id"].unique()) for name, pairs in known.items()}
    counts = {run: len(judged.get(run.key.locale, set()).intersection(run.queries)) for run in runs}
    kept = []
    for run, count in counts.items():
        most = max(n for other, n in counts.items() if other.key[2:] == run.key[2:])
        excused = run.record.is_given or {"left_out_seen", "model_version"} & {
            *run.record.tags,
            *run.record.params,
        }
        if count and (excused or 2 * count >= most):
            kept.append(run)
        else:
            left_out.append((f"on only {count:,} of the {most:,} queries", run.record))
    return kept


def _summarised(left_out: list[tuple[str, RunRecord]]) -> list[str]:
    lines = []
    for reason, count in Counter(reason for reason, _ in left_out).items():
        names = dict.fromkeys(str(run.key) for other, run in left_out if other == reason)
        lines.append(f"{counted(count, 'run')} {reason}: {', '.join(names)}")
    return lines
