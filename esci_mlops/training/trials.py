"""A stored Optuna study, whose trials any number of processes share out among themselves."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import optuna
import sqlalchemy
from filelock import FileLock
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import FrozenTrial, Trial, TrialState

from esci_mlops._plumbing.processes import is_dead, this_process
from esci_mlops._plumbing.store_address import without_password
from esci_mlops.core.errors import UserError
from esci_mlops.training.recipe import Recipe

_RANDOM_TRIALS = 4  # Before the sampler starts to model the results.
_UNPRUNED_TRIALS = 2
_HEARTBEAT_SECONDS = 30
_SILENCE_SECONDS = 300


class SharedStudy:
    """It takes its name from `folder`, and lies there unless `uri` names a database."""

    def __init__(self, recipe: Recipe, folder: Path, uri: str | None, fresh: bool) -> None:
        self._recipe = recipe
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._lock = FileLock(folder / "study.lock")
        with self._lock:
            storage = _storage(uri or f"sqlite:///{quote(str(folder / 'study.db'))}")
            self._open(storage, folder.name)
            if fresh:
                if self.running_elsewhere():
                    raise UserError(
                        "Other processes are running trials of this search. Join them without "
                        "`fresh=`, or stop them."
                    )
                optuna.delete_study(study_name=folder.name, storage=storage)
                self._open(storage, folder.name)
            if not self.optuna.trials:
                own, spaces = recipe.hyperparameters.model_dump(), recipe.search.items()
                self.optuna.enqueue_trial({k: own[k] for k, space in spaces if own[k] in space})

    def done(self) -> int:
        return sum(map(_counts, self.optuna.trials))

    def running_elsewhere(self) -> int:
        return sum(not _is_abandoned(trial) for trial in self._running())

    def owed_trials(self) -> Generator[Trial, None, None]:
        """Each is this process's own until the next is asked for."""
        while trial := self._claim():
            # A seed for each trial, or a resumed or parallel search would draw the same values.
            seed = (self._recipe.seed + trial.number + 1) % 2**32
            self.optuna.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=_RANDOM_TRIALS
            )
            with _heartbeat(trial):
                yield trial

    def _open(self, storage: optuna.storages.RDBStorage, name: str) -> None:
        self.optuna = optuna.create_study(
            storage=storage,
            study_name=name,
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_UNPRUNED_TRIALS),
            load_if_exists=True,
        )

    def _running(self) -> list[FrozenTrial]:
        return self.optuna.get_trials(states=[TrialState.RUNNING])

    def _claim(self) -> Trial | None:
        with self._lock:
            for lost in filter(_is_abandoned, self._running()):
                with suppress(UpdateFinishedTrialError, ValueError):  # Another host was quicker.
                    self.optuna.tell(lost.number, state=TrialState.FAIL)
                    # Only once, since the trial itself may be what gets the process killed.
                    if "repeats" not in lost.user_attrs:
                        self.optuna.enqueue_trial(lost.params, {"repeats": lost.number})
            if self._all_taken(self.optuna.trials):
                return None
            trial = self.optuna.ask()
            trial.set_user_attr("process", this_process())
        # Another host may have taken the last one in the same moment.
        if self._all_taken(self.optuna.trials[: trial.number]):
            self.optuna.tell(trial, state=TrialState.FAIL)
            return None
        return trial

    def _all_taken(self, trials: list[FrozenTrial]) -> bool:
        taken = sum(_counts(trial) or trial.state == TrialState.RUNNING for trial in trials)
        return taken >= self._recipe.trials


def _storage(uri: str) -> optuna.storages.RDBStorage:
    try:
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
        # Each would take the other's record of its schema for its own.
        if sqlalchemy.inspect(engine).has_table("experiment_tags"):
            raise UserError("`study_store=` names MLflow's database. Give Optuna one of its own.")
        return optuna.storages.RDBStorage(uri, engine_kwargs={"pool_pre_ping": True})
    except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        raise UserError(
            without_password(f"Cannot open the study store {uri}: {error}")
            + " Check the URI; PostgreSQL needs the `postgres` extra."
        ) from None


@contextmanager
def _heartbeat(trial: Trial) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_HEARTBEAT_SECONDS):
            with suppress(optuna.exceptions.OptunaError):
                trial.set_user_attr("alive_at", time.time())

    trial.set_user_attr("alive_at", time.time())
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _is_abandoned(trial: FrozenTrial) -> bool:
    """This is asked between our own trials, so one that bears our name is an earlier launch's."""
    process = trial.user_attrs.get("process")
    if process and (process == this_process() or is_dead(process)):
        return True
    started = trial.datetime_start.timestamp() if trial.datetime_start else time.time()
    return bool(time.time() - trial.user_attrs.get("alive_at", started) > _SILENCE_SECONDS)


def _counts(trial: FrozenTrial) -> bool:
    """Whether it has used up one of the trials asked for. One that was cut short once has not."""
    if trial.state == TrialState.FAIL:
        return bool({"error", "repeats"} & set(trial.user_attrs))
    return trial.state.is_finished()
