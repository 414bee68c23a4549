"""One training: its steps, its evaluations on the validation queries, and its checkpoint."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import get_linear_schedule_with_warmup

from esci_mlops._plumbing.failures import writing_to
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import progress, tell
from esci_mlops.systems import Usage
from esci_mlops.training.learner import Examples, Learner
from esci_mlops.training.losses import Floats
from esci_mlops.training.objective import has_collapsed, validation_value
from esci_mlops.training.recipe import Hyperparameters
from esci_mlops.training.steps import step_losses, training_steps


class FailedTrainingError(UserError):
    """These hyperparameters give no usable model, though others may."""


class Evaluation(NamedTuple):
    step: int
    epoch: float
    train_loss: float
    validation: float


class Fitting:
    """Trains the learner from its base, and leaves it with the weights to keep: the best on the
    validation queries or, if the recipe has no `patience`, the last.

    Args:
        stop_at: The epoch at which to stop and keep the weights, whatever the validation shows.

    Attributes:
        kept: The evaluation of those weights, and `logits` theirs for the validation pairs.
        usage: What the training has taken, before any interruption too.
    """

    def __init__(
        self,
        learner: Learner,
        settings: Hyperparameters,
        checkpoint: Path | None = None,
        stop_at: float | None = None,
    ) -> None:
        self._stop_at = stop_at
        self._patience = None if stop_at else learner.recipe.patience
        self._learner = learner
        self._recipe = learner.recipe
        self._settings = settings
        self._checkpoint = checkpoint
        self._optimizer: Any = None
        self._schedule: Any = None
        self._losses: list[float] = []
        self._kept_weights: dict[str, torch.Tensor] = {}
        self.history: list[Evaluation] = []
        self.logits: Floats = np.empty(0)
        self.usage = Usage()

    @property
    def kept(self) -> Evaluation:
        if self._patience is None:
            return self.history[-1]
        return max(self.history, key=lambda evaluation: evaluation.validation)

    def run(
        self,
        training: Examples,
        validation: Examples,
        report: Callable[[Evaluation], None] = lambda evaluation: None,
    ) -> None:
        self._clocks = time.perf_counter(), time.process_time()
        try:
            self._train(training, validation, report)
        except (MemoryError, RuntimeError) as error:
            # A CPU's allocator raises a plain RuntimeError.
            if not isinstance(error, MemoryError) and "memory" not in str(error):
                raise
            raise FailedTrainingError(
                "Training ran out of memory. Lower `batch_size` or `max_length`."
            ) from None
        finally:
            self._read_clocks()
            self._optimizer = self._schedule = None
        if has_collapsed(self.logits):
            raise FailedTrainingError(
                "The model has collapsed to the label prior: it gives every pair the same "
                "answer. Change the learning rate, add labels, or start from a reranker "
                "with `recipe=cpu` or `base=`."
            )

    def _train(
        self, training: Examples, validation: Examples, report: Callable[[Evaluation], None]
    ) -> None:
        settings = self._settings
        steps = training_steps(training.queries, settings, self._recipe.seed)
        evaluations = settings.epochs * self._recipe.evaluations_per_epoch
        evaluated = {math.ceil(len(steps) * n / evaluations) for n in range(1, evaluations + 1)}
        self.prepare(training, len(steps))
        self._resume()
        for evaluation in self.history:
            report(evaluation)
        saved_at = time.monotonic()
        with progress("training", len(steps), len(self._losses), "steps") as bar:
            while (step := len(self._losses) + 1) <= len(steps) and not self._may_stop():
                self._losses.append(self.step(training[steps[step - 1]], step))
                bar.update()
                if step in evaluated:
                    report(self._evaluate(validation, step, step / len(steps) * settings.epochs))
                if time.monotonic() - saved_at >= 60 * self._recipe.checkpoint_minutes:
                    self._save()
                    saved_at = time.monotonic()
        if self._kept_weights:
            self._learner.model.load_state_dict(self._kept_weights)
        # What follows may be interrupted too, and needs only the weights.
        self._kept_weights = {}
        self._optimizer.state.clear()
        self._save()

    def prepare(self, training: Examples, steps: int) -> None:
        self._learner.start(training)
        self._optimizer = torch.optim.AdamW(
            self._learner.model.parameters(),
            lr=self._settings.learning_rate,
            weight_decay=self._settings.weight_decay,
            fused=True,
        )
        self._schedule = get_linear_schedule_with_warmup(
            self._optimizer, int(self._settings.warmup * steps), steps
        )

    def step(self, batch: Examples, step: int) -> float:
        # Dropout guards against noisy labels. It only keeps a student from matching its teacher.
        model = self._learner.model.train(not self._recipe.teacher)
        torch.manual_seed(self._recipe.seed + step)  # A resumed training draws the same dropout.
        total = 0.0
        for loss in step_losses(self._learner, batch, self._settings):
            loss.backward()
            total += loss.item()
        _require_finite(total, "loss", step)
        self._learner.densify_gradients()
        torch.nn.utils.clip_grad_norm_(model.parameters(), self._settings.max_grad_norm)
        self._optimizer.step()
        self._schedule.step()
        self._optimizer.zero_grad()
        return total

    def _evaluate(self, validation: Examples, step: int, epoch: float) -> Evaluation:
        logits = self._learner.predict(validation)
        _require_finite(logits.sum(), "validation score", step)
        loss = np.mean(self._losses[self.history[-1].step if self.history else 0 :])
        value = validation_value(self._learner, validation, logits)
        self.history.append(evaluation := Evaluation(step, epoch, float(loss), float(value)))
        self._read_clocks()
        if self.kept is evaluation:
            self.logits = logits
            if self._patience is not None:
                weights = self._learner.model.state_dict()
                self._kept_weights = {key: w.to("cpu", copy=True) for key, w in weights.items()}
        return evaluation

    def _may_stop(self) -> bool:
        if not self.history:
            return False
        if self._stop_at:
            return self.history[-1].epoch >= self._stop_at
        return bool(self._patience and self.kept not in self.history[-self._patience :])

    def _read_clocks(self) -> None:
        (wall, cpu), self._clocks = self._clocks, (time.perf_counter(), time.process_time())
        seconds = self._clocks[0] - wall
        self.usage += Usage(seconds, seconds, self._clocks[1] - cpu)

    def _save(self) -> None:
        if self._checkpoint is None:
            return
        self._read_clocks()
        state = {
            "weights": self._learner.model.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "schedule": self._schedule.state_dict(),
            "losses": self._losses,
            "history": list(map(tuple, self.history)),
            "kept_weights": self._kept_weights,
            "logits": torch.tensor(self.logits),
            "usage": self.usage.amounts(),
        }
        # A kill while writing must leave the previous checkpoint whole.
        with writing_to(self._checkpoint.parent):
            torch.save(state, partial := self._checkpoint.with_suffix(".partial"))
        partial.replace(self._checkpoint)

    def _resume(self) -> None:
        if self._checkpoint is None or not self._checkpoint.exists():
            return
        state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
        self._learner.model.load_state_dict(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._schedule.load_state_dict(state["schedule"])
        self._losses, self._kept_weights = state["losses"], state["kept_weights"]
        self.history = [Evaluation(*values) for values in state["history"]]
        self.logits = state["logits"].numpy()
        self.usage += Usage(*state["usage"])
        tell(f"Resuming after step {len(self._losses):,}.")


def _require_finite(value: float, what: str, step: int) -> None:
    if not math.isfinite(value):
        raise FailedTrainingError(
            f"The {what} is not finite at step {step:,}. Lower the learning rate, and check the "
            "base's weights."
        )
