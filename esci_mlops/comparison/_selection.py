"""Which runs are compared. They are measured on the same data, with the same gains."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlflow.exceptions import MlflowException

from esci_mlops._plumbing.store_address import without_password
from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import counted
from esci_mlops.data import (
    GRADING_SETTINGS,
    DataSpec,
    Judgements,
    grade,
    read_pairs,
    regrade,
    regrades,
)
from esci_mlops.store import ScoredRun, Store, read_judgements, scored_runs, scored_runs_of

_COMPARED_COMMANDS = ("score", "import")


@dataclass(frozen=True)
class Selection:
    """Runs on the same judgements, newest first, and a line for each group that was left out."""

    judgements: Judgements
    runs: list[ScoredRun]
    left_out: list[str]


def latest_runs(store: Store, spec: DataSpec) -> Selection:
    """The latest finished run of each system, design, locale and condition.

    Whatever `spec` does not set, the data or the gains, is as it was scored most recently. If
    it sets the gains, runs that were scored under others count too, and will be ranked anew.
    """
    runs = [run for run in scored_runs(store) if run.tags["command"] in _COMPARED_COMMANDS]
    finished = [run for run in runs if run.status == "FINISHED"]
    if not finished:
        raise UserError(
            f"The experiment has no finished run in {without_password(store.uri)}. "
            "Run `score` first, or check `experiment=` and MLFLOW_TRACKING_URI."
        )
    judgements = _judgements(store, spec, finished)
    chosen = {}
    left_out = []
    for run in runs:
        wanted = judgements.fingerprints.get(run.key.locale)
        if wanted is None or wanted.data_sha256 != run.fingerprint.data_sha256:
            left_out.append((f"on other data ({run.tags['data']})", run))
        elif wanted != run.fingerprint and not regrades(spec):
            left_out.append((f"with other gains ({run.tags['gains']})", run))
        elif run.status != "FINISHED":
            left_out.append((f"with status {run.status}", run))
        elif run.key in chosen:
            left_out.append(("replaced by a later one", run))
        else:
            chosen[run.key] = run
    if not chosen:
        raise UserError(
            f"No finished run is on {judgements.name} with the gains {judgements.gains_text}. "
            "Score it with them first."
        )
    return Selection(judgements, list(chosen.values()), _summarised(left_out))


def named_runs(store: Store, run_ids: Sequence[str], spec: DataSpec) -> Selection:
    """The runs with these ids. A launch stands for its finished runs."""
    if spec.model_fields_set - GRADING_SETTINGS:
        raise UserError("`runs=` already settles the data. Give one or the other.")
    runs: dict[str, ScoredRun] = {}
    left_out = []
    for run_id in run_ids:
        try:
            found = scored_runs_of(store, run_id)
        except MlflowException:
            raise UserError(f"The store has no run {run_id!r}. Copy its id from MLflow.") from None
        if not any(run.status == "FINISHED" for run in found):
            raise UserError(f"Run {run_id} has no finished predictions. Leave it out of `runs=`.")
        runs |= {run.id: run for run in found if run.status == "FINISHED"}
        left_out += [(f"with status {run.status}", run) for run in found if run.id not in runs]
    first = next(iter(runs.values()))
    judgements = read_judgements(store, first.launch_id)
    for run in runs.values():
        same_data = judgements.data_sha256.get(run.key.locale) == run.fingerprint.data_sha256
        if not same_data or not (
            regrades(spec) or judgements.fingerprints[run.key.locale] == run.fingerprint
        ):
            raise UserError(
                f"Runs {first.id} ({first.key}) and {run.id} ({run.key}) differ in their data "
                "or gains, so they cannot be paired. Score both on the same."
            )
    judgements = regrade(judgements, spec)
    return Selection(judgements, _told_apart(list(runs.values())), _summarised(left_out))


def _judgements(store: Store, spec: DataSpec, finished: list[ScoredRun]) -> Judgements:
    if spec.names_data():
        pairs = read_pairs(spec)
        hashes = pairs.data_sha256
        finished = [r for r in finished if hashes.get(r.key.locale) == r.fingerprint.data_sha256]
        if not finished:
            raise UserError(
                f"No finished run is on {pairs.name} as it is read here. Score it first, or give "
                "the `plan=`, or the `catalog=` and other data options, that `score` had."
            )
        stored = regrade(read_judgements(store, finished[0].launch_id), spec)
        return grade(replace(pairs, thresholds=stored.thresholds), spec.gains or stored.gains)
    return regrade(read_judgements(store, finished[0].launch_id), spec)


def _told_apart(runs: list[ScoredRun]) -> list[ScoredRun]:
    """Two runs of one system, such as before and after a change, are named by their ids."""
    counts = Counter(run.key for run in runs)
    return [
        replace(run, key=run.key._replace(system=f"{run.key.system}#{run.id[:8]}"))
        if counts[run.key] > 1
        else run
        for run in runs
    ]


def _summarised(left_out: list[tuple[str, ScoredRun]]) -> list[str]:
    lines = []
    for reason, count in Counter(reason for reason, _ in left_out).items():
        names = dict.fromkeys(str(run.key) for other, run in left_out if other == reason)
        lines.append(f"{counted(count, 'run')} {reason}: {', '.join(names)}")
    return lines
