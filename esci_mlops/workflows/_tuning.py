"""The search for hyperparameters: Optuna trials as nested runs."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from typing import Any, cast

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, Trial, TrialState

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.core.pairs import QUERY_KEY
from esci_mlops.core.wording import counted
from esci_mlops.store import OpenRun, Store
from esci_mlops.systems import Usage
from esci_mlops.training.fitting import Evaluation, FailedTrainingError, Fitting
from esci_mlops.training.learner import Learner
from esci_mlops.training.objective import objective_on
from esci_mlops.training.recipe import SHAPE, Hyperparameters, Range
from esci_mlops.training.trials import SharedTrials
from esci_mlops.workflows._training_log import log_evaluation, training_cost


class Tuner:
    """It is given no test query.

    Args:
        learners: One for each base and input length that it may choose.
    """

    def __init__(
        self,
        learners: Sequence[Learner],
        training: pd.DataFrame,
        validation: pd.DataFrame,
        shared: SharedTrials,
    ) -> None:
        self._learners = {learner.recipe.shape: learner for learner in learners}
        self._recipe = learners[0].recipe
        training = _whole_queries(training, self._recipe.trial_pairs, self._recipe.seed)
        self._examples = cache(lambda one: (one.examples(training), one.examples(validation)))
        self._objective = objective_on(validation, self._recipe)
        self._shared = shared
        self._study = shared.optuna

    @property
    def usage(self) -> Usage:
        """Of every trial, whichever launch ran it."""
        trials = self._study.trials
        return sum((Usage(*trial.user_attrs.get("usage", ())) for trial in trials), Usage())

    def run(self, store: Store, launch: OpenRun) -> tuple[Learner, Hyperparameters] | None:
        """Run the trials that are still owed, and give the best one's choices, unless other
        processes have trials to finish."""
        if done := self._shared.done():
            tell(f"Resuming the search after {counted(done, 'trial')}; `fresh=` starts it anew.")
        with closing(self._shared.owed_trials()) as trials:
            for trial in trials:
                outcome = self._try(trial, store, launch)
                tell(f"[{self._shared.done()}/{self._recipe.trials}] {outcome}")
        if self._shared.running_elsewhere():
            return None
        self._log_study(launch)
        if not self._completed:
            errors = [t.user_attrs["error"] for t in self._study.trials if "error" in t.user_attrs]
            raise UserError(f"Every trial failed. {''.join(errors[-1:])}")
        launch.log(tags={"best_trial": self._study.best_trial.user_attrs["run_id"]})
        return self._chosen(self._study.best_params)

    def _chosen(self, values: dict[str, Any]) -> tuple[Learner, Hyperparameters]:
        values = dict(values)
        learner = self._learners[values.pop("shape", self._recipe.shape)]
        return learner, self._recipe.hyperparameters.model_copy(update=values)

    @property
    def _completed(self) -> list[FrozenTrial]:
        return self._study.get_trials(states=[TrialState.COMPLETE])

    def _try(self, trial: Trial, store: Store, launch: OpenRun) -> str:
        spaces = {key: space for key, space in self._recipe.search.items() if key not in SHAPE}
        values: dict[str, Any] = {key: _suggest(trial, key, space) for key, space in spaces.items()}
        if len(self._learners) > 1:
            # One choice for both, since a limit on latency allows only some of the combinations.
            values["shape"] = trial.suggest_categorical("shape", list(self._learners))
        learner, settings = self._chosen(values)
        fitting = Fitting(learner, settings)
        tags = {"command": "train", "trial": str(trial.number)}
        try:
            with store.nested(launch, f"trial {trial.number}", tags) as run:
                trial.set_user_attr("run_id", run.id)
                run.log(params=settings.model_dump() | learner.recipe.model_dump(include={*SHAPE}))
                state = self._fit(fitting, learner, settings, trial, run)
        except FailedTrainingError as error:
            trial.set_user_attr("error", str(error))
            self._study.tell(trial, state=TrialState.FAIL)
            outcome = f"failed. {error}"
        else:
            value = fitting.kept.validation
            self._study.tell(trial, value if state == TrialState.COMPLETE else None, state)
            outcome = f"validation {self._objective.title} {value:.4f}, {state.name.lower()}"
        shown = (value if key == "shape" else f"{key}={value:.3g}" for key, value in values.items())
        return f"{' '.join(shown)}: {outcome}"

    def _fit(
        self,
        fitting: Fitting,
        learner: Learner,
        settings: Hyperparameters,
        trial: Trial,
        run: OpenRun,
    ) -> TrialState:
        def report(evaluation: Evaluation) -> None:
            log_evaluation(run, evaluation, self._objective)
            # Counted in evaluations, which fall on the same epochs whatever the batch size.
            trial.report(evaluation.validation, len(fitting.history))
            trial.set_user_attr("usage", fitting.usage.amounts())
            if evaluation.epoch < settings.epochs and trial.should_prune():
                raise optuna.TrialPruned

        state = TrialState.FAIL
        try:
            fitting.run(*self._examples(learner), report)
            state = TrialState.COMPLETE
        except optuna.TrialPruned:
            state = TrialState.PRUNED
        finally:
            trial.set_user_attr("usage", fitting.usage.amounts())
            learner.close()
            cost = training_cost(fitting.usage, learner)
            run.log(metrics=cost, tags={"trial_state": state.name.lower()})
        run.log(metrics={"objective": fitting.kept.validation})
        return state

    def _log_study(self, launch: OpenRun) -> None:
        import matplotlib

        matplotlib.use("agg")
        from matplotlib import pyplot
        from optuna.visualization.matplotlib import (
            plot_optimization_history,
            plot_param_importances,
        )

        results = {trial.value for trial in self._completed}
        plots: dict[str, Callable[..., Any]] = {}
        if results:
            plots["optimisation_history.png"] = plot_optimization_history
        if len(results) > 1 and self._study.best_params:
            plots["parameter_importances.png"] = plot_param_importances
        with launch.artifacts() as folder, warnings.catch_warnings(), matplotlib.rc_context():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            trials = self._study.trials_dataframe(("number", "state", "value", "params"))
            run_ids = [trial.user_attrs.get("run_id", "") for trial in self._study.trials]
            write_csv(trials.assign(run_id=run_ids), folder / "trials.csv")
            for name, plot in plots.items():
                figure = plot(self._study, target_name=f"Validation {self._objective.title}").figure
                figure.savefig(folder / name, bbox_inches="tight")
                pyplot.close(figure)


def _suggest(trial: Trial, name: str, space: Range | list[Any]) -> float:
    whole = Hyperparameters.model_fields[name].annotation is int
    if isinstance(space, list):
        choices = list(map(int, space)) if whole else space
        return cast(float, trial.suggest_categorical(name, choices))
    if whole:
        return trial.suggest_int(name, int(space.low), int(space.high), log=space.log)
    return trial.suggest_float(name, space.low, space.high, log=space.log)


def _whole_queries(pairs: pd.DataFrame, most: int, seed: int) -> pd.DataFrame:
    """Randomly drawn queries, until they hold so many pairs."""
    queries = pairs.groupby(QUERY_KEY).ngroup()
    sizes = np.bincount(queries)
    order = np.random.default_rng(seed).permutation(len(sizes))
    return pairs[queries.isin(order[sizes[order].cumsum() - sizes[order] < most])]
