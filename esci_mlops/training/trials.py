"""The stored trials of a search, which any number of processes share out among themselves."""

import time
import warnings
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import optuna
import sqlalchemy
from filelock import FileLock
from optuna.exceptions import ExperimentalWarning, UpdateFinishedTrialError
from optuna.storages import RDBStorage, RetryHeartbeatStaleTrialCallback, fail_stale_trials
from optuna.storages._heartbeat import get_heartbeat_thread
from optuna.trial import FrozenTrial, Trial, TrialState

from esci_mlops._plumbing.processes import is_dead, this_process
from esci_mlops._plumbing.store_address import without_password
from esci_mlops.core.errors import UserError
from esci_mlops.training.recipe import Recipe

_RANDOM_TRIALS = 4  # Before the sampler starts to model the results.
_UNPRUNED_TRIALS = 2
_HEARTBEAT_SECONDS = 30
_SILENCE_SECONDS = 300


class SharedTrials:
    """They take their name from `folder`, and lie there unless `uri` names a database.

    Args:
        shapes: The bases and input lengths to choose among. The first trial has the first.
    """

    def __init__(
        self, recipe: Recipe, folder: Path, uri: str | None, fresh: bool, shapes: Sequence[str] = ()
    ) -> None:
        self._recipe = recipe
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.filterwarnings("ignore", category=ExperimentalWarning)
        warnings.filterwarnings("ignore", "Heartbeat of storage is supposed to be used with")
        self._lock = FileLock(folder / "study.lock")
        with self._lock:
            self._storage = _storage(uri or f"sqlite:///{quote(str(folder / 'study.db'))}")
            self._open(folder.name)
            if fresh:
                if self.running_elsewhere():
                    raise UserError(
                        "Other processes are running trials of this search. Join them without "
                        "`fresh=`, or stop them."
                    )
                optuna.delete_study(study_name=folder.name, storage=self._storage)
                self._open(folder.name)
            if not self.optuna.trials:
                own = recipe.hyperparameters.model_dump().items()
                first = {name: value for name, value in own if value in recipe.search.get(name, ())}
                self.optuna.enqueue_trial(first | ({"shape": shapes[0]} if shapes[1:] else {}))

    def done(self) -> int:
        return sum(map(_counts, self.optuna.trials))

    def running_elsewhere(self) -> int:
        self._retry_lost_trials()
        return len(self._running())

    def owed_trials(self) -> Generator[Trial, None, None]:
        """Each is this process's own until the next is asked for."""
        while trial := self._claim():
            # A seed for each trial, or a resumed or parallel search would draw the same values.
            seed = (self._recipe.seed + trial.number + 1) % 2**32
            self.optuna.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=_RANDOM_TRIALS
            )
            # Optuna starts this itself only in `optimize`, which cannot share a number of trials.
            with get_heartbeat_thread(trial._trial_id, self._storage):
                yield trial

    def _open(self, name: str) -> None:
        self.optuna = optuna.create_study(
            storage=self._storage,
            study_name=name,
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_UNPRUNED_TRIALS),
            load_if_exists=True,
        )

    def _running(self) -> list[FrozenTrial]:
        return self.optuna.get_trials(states=[TrialState.RUNNING])

    def _retry_lost_trials(self) -> None:
        with self._lock:
            fail_stale_trials(self.optuna)
            for lost in filter(_is_known_lost, self._running()):
                with suppress(UpdateFinishedTrialError, ValueError):  # Another host was quicker.
                    _retry_once(self.optuna, self.optuna.tell(lost.number, state=TrialState.FAIL))

    def _claim(self) -> Trial | None:
        with self._lock:
            self._retry_lost_trials()
            if self._all_taken(self.optuna.trials):
                return None
            trial = self.optuna.ask()
            self._storage.record_heartbeat(trial._trial_id)
            trial.set_user_attr("process", this_process())
        # Another host may have taken the last one in the same moment.
        if self._all_taken(self.optuna.trials[: trial.number]):
            self.optuna.tell(trial, state=TrialState.FAIL)
            return None
        return trial

    def _all_taken(self, trials: list[FrozenTrial]) -> bool:
        taken = sum(_counts(trial) or trial.state == TrialState.RUNNING for trial in trials)
        return taken >= self._recipe.trials


def _storage(uri: str) -> RDBStorage:
    try:
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
        # Each would take the other's record of its schema for its own.
        if sqlalchemy.inspect(engine).has_table("experiment_tags"):
            raise UserError("`study_store=` names MLflow's database. Give Optuna one of its own.")
        return RDBStorage(
            uri,
            engine_kwargs={"pool_pre_ping": True},
            heartbeat_interval=_HEARTBEAT_SECONDS,
            grace_period=_SILENCE_SECONDS,
            heartbeat_stale_trial_callback=_retry_once,
        )
    except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        raise UserError(
            without_password(f"Cannot open the store of trials {uri}: {error}")
            + " Check the URI; PostgreSQL needs the `postgres` extra."
        ) from None


def _retry_once(search: optuna.Study, lost: FrozenTrial) -> None:
    """Only once, since the trial itself may be what gets the process killed."""
    if not _is_retry(lost):
        lost.user_attrs = {}  # Its process, run and usage are its own.
        RetryHeartbeatStaleTrialCallback()(search, lost)


def _is_retry(trial: FrozenTrial) -> bool:
    # Format 1 marked a retry with `repeats`.
    retried = RetryHeartbeatStaleTrialCallback.retried_trial_number(trial)
    return retried is not None or "repeats" in trial.user_attrs


def _is_known_lost(trial: FrozenTrial) -> bool:
    """On this host there is no need to wait for the heartbeat to fail.

    This is asked between our own trials, so one that bears our name is an earlier launch's.
    """
    process = trial.user_attrs.get("process")
    if process and (process == this_process() or is_dead(process)):
        return True
    # Format 1 kept its heartbeat here, where Optuna does not look.
    return bool(time.time() - trial.user_attrs.get("alive_at", time.time()) > _SILENCE_SECONDS)


def _counts(trial: FrozenTrial) -> bool:
    """Whether it has used up one of the trials asked for. One that was cut short once has not."""
    if trial.state == TrialState.FAIL:
        return "error" in trial.user_attrs or _is_retry(trial)
    return trial.state.is_finished()
