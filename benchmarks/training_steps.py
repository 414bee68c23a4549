"""Our training steps beside the study's loop, on the same model and the same batches.

python -m benchmarks.training_steps [DATA] [BASE] [STEPS]

Both use the `paper` recipe's settings. They take turns, and the first step of each is not timed.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from benchmarks._timing import MINILM, REAL_DATA
from esci_mlops.cli._terminal import say, show_table
from esci_mlops.data import load_collection
from esci_mlops.training import load_recipe
from esci_mlops.training.fitting import Fitting
from esci_mlops.training.learner import Examples, Learner
from esci_mlops.training.steps import training_steps


class StudyLoop:
    """The model as Transformers loads it, and each batch padded to its longest pair."""

    def __init__(self, learner: Learner, steps: int) -> None:
        self.local, self.recipe = learner.local, learner.recipe
        settings = self.recipe.hyperparameters
        self.tokenizer = self.local.tokenizer()
        self.model = AutoModelForSequenceClassification.from_pretrained(
            **self.local.checkpoint.location,
            num_labels=len(learner.gains),
            ignore_mismatched_sizes=True,
            dtype=torch.float32,
        ).to(self.local.device)
        self.model.load_state_dict(learner.model.state_dict())
        self.optimizer = torch.optim.AdamW(
            self.model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
        )
        self.schedule = get_linear_schedule_with_warmup(
            self.optimizer, int(settings.warmup * steps), steps
        )

    def logits(self, batch: Examples) -> torch.Tensor:
        inputs = self.tokenizer(
            batch.pairs["query"].tolist(),
            batch.pairs["product_text"].tolist(),
            truncation=True,
            max_length=self.recipe.max_length,
            padding=True,
            return_tensors="pt",
        ).to(self.local.device)
        half = self.local.precision == "bfloat16"
        with torch.autocast(self.local.device.type, torch.bfloat16, enabled=half):
            return self.model(**inputs).logits.float()

    def step(self, batch: Examples) -> float:
        self.model.train()
        classes = torch.tensor(batch.classes, device=self.local.device)
        loss = torch.nn.functional.cross_entropy(self.logits(batch), classes)
        loss.backward()
        limit = self.recipe.hyperparameters.max_grad_norm
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), limit)
        self.optimizer.step()
        self.schedule.step()
        self.optimizer.zero_grad()
        return loss.item()


def timed(work: Callable[[], object]) -> list[float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return [time.perf_counter() - wall, time.process_time() - cpu]


def main(data: str = REAL_DATA, base: str = MINILM, steps: str = "4") -> None:
    recipe = load_recipe("paper", {"data": data, "base": base})
    judgements = load_collection(recipe.data)
    learner = Learner(recipe, base, None, judgements.judgements.gains)
    examples = learner.examples(judgements.judged)
    order = training_steps(examples.queries, recipe.hyperparameters, recipe.seed)
    batches = [examples[rows] for rows in order[: int(steps) + 1]]
    ours = Fitting(learner, recipe.hyperparameters)
    ours.prepare(examples, len(order))
    study = StudyLoop(learner, len(order))
    with torch.no_grad():
        gap = np.abs(study.logits(batches[0]).cpu().numpy() - learner.predict(batches[0])).max()

    seconds: dict[str, list[list[float]]] = {"study": [], "ours": []}
    for number, batch in enumerate(batches, 1):
        seconds["study"].append(timed(partial(study.step, batch)))
        # Ours tokenises once for all epochs and trials, but is charged for it at every step.
        tokenising = timed(partial(learner.examples, batch.pairs))
        seconds["ours"].append(np.add(timed(partial(ours.step, batch, number)), tokenising))

    lengths = np.array([[len(pair["input_ids"]) for pair in batch.tokens] for batch in batches[1:]])
    rates = {name: lengths.size / np.sum(times[1:], axis=0) for name, times in seconds.items()}
    rates["ratio"] = rates["ours"] / rates["study"]
    show_table(
        f"{base}, {learner.local.hosting.device}, {torch.get_num_threads()} thread(s)",
        ["Loop", "Pairs a second", "Pairs a CPU-second"],
        ([name, *(f"{rate:.2f}" for rate in both)] for name, both in rates.items()),
    )
    padding = lengths.max(axis=1).sum() / lengths.mean(axis=1).sum()
    say(f"Padding multiplies the study's tokens by {padding:.2f}. Logits differ by {gap:.1e}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
