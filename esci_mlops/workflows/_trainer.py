"""From splits to a saved model: the search, the training and the calibration."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from esci_mlops._plumbing.environment import home
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.core.measures import NDCG_AT_10
from esci_mlops.store import OpenRun, Store
from esci_mlops.systems import Usage
from esci_mlops.training.fitting import Evaluation, Fitting
from esci_mlops.training.learner import Learner
from esci_mlops.training.losses import fit_temperature
from esci_mlops.training.objective import objective_on
from esci_mlops.training.recipe import SHAPE, Hyperparameters
from esci_mlops.training.splits import Splits
from esci_mlops.workflows._training_log import log_evaluation

_SEARCH_FORMAT = 1
# These change no trial's result, or count through the hashes of the data and of the base.
_NOT_OF_THE_SEARCH = {
    *["name", "trials", "prices", "checkpoint_minutes", "base", "data", "measure"],
    *["teacher", "teaching_queries", "folds"],
}
_OF_TEACHING = {"teacher_weight", "learn_from_labels"}


@dataclass(frozen=True)
class Fitted:
    """
    Attributes:
        usage: Of the search and the training.
        metrics: `kept_epoch`, `temperature` and, if there were validation queries, `objective`.
    """

    learner: Learner
    settings: Hyperparameters
    checkpoint: Path
    usage: Usage
    metrics: dict[str, float]


@dataclass
class Trainer(ExitStack):
    """The models that it saves, and its claims on their trainings, last until it is left.

    Attributes:
        learners: One for each base and input length that a search may choose.
        fresh: Discard the trials and the checkpoints that the same training left earlier.
    """

    learners: Sequence[Learner]
    store: Store
    trials_uri: str | None = None
    fresh: bool = False
    _resumable: list[Path] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        super().__init__()

    def fit(self, splits: Splits, run: OpenRun, folds: Sequence[Fitted] = ()) -> Fitted | None:
        """None if another process of the search will do the rest.

        After `folds`, it learns from the validation queries too. It then stops and is calibrated
        as they were, at the median.
        """
        learner = self.learners[0]
        recipe, folder = learner.recipe, self._folder(splits)
        settings, usage = recipe.hyperparameters, Usage()
        training, validation = splits.to_learn_from(bool(learner.gains)), splits.to_validate_on
        if training.empty or validation.empty:
            raise UserError(
                "The teacher answered none of the training or validation queries. Check its "
                "`locales`, or give another `teacher=`."
            )
        if recipe.trials:
            from esci_mlops.training.trials import SharedTrials
            from esci_mlops.workflows._tuning import Tuner

            shapes = [one.recipe.shape for one in self.learners]
            shared = SharedTrials(recipe, folder, self.trials_uri, self.fresh, shapes)
            search = Tuner(self.learners, training, validation, shared)
            best = search.run(self.store, run)
            if best is None or not self._claim(folder):
                return None
            (learner, settings), usage = best, search.usage
        elif not self._claim(folder):
            raise UserError(
                "The same training is running in another process. Wait for it, or stop it."
            )
        chosen: dict[str, Any] = settings.model_dump()
        shape = learner.recipe.model_dump(include={*SHAPE})
        run.log(params={f"final.{name}": value for name, value in (chosen | shape).items()})
        chosen |= shape if len(self.learners) > 1 else {}
        if folds:
            training = splits.to_learn_from(bool(learner.gains), also_validation=True)
            share = median(one.metrics["kept_epoch"] / one.settings.epochs for one in folds)
            chosen["stop_at"] = round(share * settings.epochs, 6)
        self._resumable.append(resume_from := folder / f"final-{_digest(chosen)}.pt")
        if self.fresh:
            resume_from.unlink(missing_ok=True)
        objective = objective_on(validation, recipe)

        def report(evaluation: Evaluation) -> None:
            log_evaluation(run, evaluation, None if folds else objective)
            value = "" if folds else f", validation {objective.title} {evaluation.validation:.4f}"
            tell(f"Epoch {evaluation.epoch:.3g}: loss {evaluation.train_loss:.4f}{value}")

        fitting = Fitting(learner, settings, resume_from, chosen.get("stop_at"))
        fitting.run(learner.examples(training), examples := learner.examples(validation), report)
        metrics = {"kept_epoch": fitting.kept.epoch, "temperature": 1}
        if folds:
            metrics["temperature"] = median(one.metrics["temperature"] for one in folds)
        else:
            metrics["objective"] = fitting.kept.validation
            if recipe.calibrate and learner.gains and splits.labelled:
                metrics["temperature"] = fit_temperature(fitting.logits, examples.classes)
        checkpoint = Path(self.enter_context(TemporaryDirectory(dir=folder)), "checkpoint")
        learner.save(checkpoint, metrics["temperature"])
        learner.close()
        run.log(metrics=metrics)
        return Fitted(learner, settings, checkpoint, usage + fitting.usage, metrics)

    def forget(self) -> None:
        """The model is registered, so nothing is left to resume."""
        for path in self._resumable:
            path.unlink(missing_ok=True)

    def _folder(self, splits: Splits) -> Path:
        """Where the same command finds its trials and its checkpoint again."""
        (first, *others), collection = self.learners, splits.collection
        recipe = first.recipe
        unused = _NOT_OF_THE_SEARCH | (set() if recipe.teacher else _OF_TEACHING)
        settings = recipe.model_dump(exclude=unused) | {"seed": recipe.seed}
        if recipe.measure[0] != NDCG_AT_10:
            settings["measure"] = str(recipe.measure[0])
        hashes = {
            one: [digest, collection.gains_sha256[one]]
            for one, digest in collection.data_sha256.items()
        }
        identity = [_SEARCH_FORMAT, settings, first.local.identity, hashes, sorted(splits.seen)]
        identity += [[one.recipe.shape, one.local.identity] for one in others]
        if recipe.teacher:
            # Rounded, since a free teacher's sums may differ in their last digits.
            taught = splits.pairs[["query", "product_text", "teacher"]].round(4)
            identity.append(str(pd.util.hash_pandas_object(taught).sum()))
        folder = home() / "studies" / _digest(identity)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _claim(self, folder: Path) -> bool:
        try:
            self.enter_context(FileLock(folder / "final.lock").acquire(blocking=False))
        except Timeout:
            return False
        return True


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]
