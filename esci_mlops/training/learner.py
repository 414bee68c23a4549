"""A base model with a head for the data's classes, on its device."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from esci_mlops._plumbing.failures import writing_to
from esci_mlops.core.errors import UserError, raise_together, validated
from esci_mlops.core.study import ESCI_GAINS, ESCI_SPELLINGS
from esci_mlops.runtime.classifier import Classifier
from esci_mlops.runtime.local import LocalModel, LocalSettings
from esci_mlops.runtime.pair_reader import PairReader, Tokens
from esci_mlops.systems import Pair
from esci_mlops.training.losses import Classes, Floats, fit_slopes, to_unit_scale
from esci_mlops.training.recipe import Recipe

_PAIRS_TO_FIT_THE_HEAD = 256


@dataclass(frozen=True)
class Examples:
    """Pairs with their tokens, and each one's class and query as a number.

    Attributes:
        classes: -1 for a pair without a label.
        targets: The teacher's scores, NaN where there is none.
    """

    pairs: pd.DataFrame
    tokens: list[Tokens]
    classes: Classes
    queries: Classes
    targets: Floats

    def __getitem__(self, rows: Classes) -> "Examples":
        tokens = [self.tokens[row] for row in rows]
        numbers = self.classes[rows], self.queries[rows], self.targets[rows]
        return Examples(self.pairs.iloc[rows], tokens, *numbers)


class Learner:
    """Weights stay in float32; on a GPU the passes run in bfloat16.

    Args:
        base: The hub name or folder that the recipe's `base` stands for.
        gains: The classes, in the order of the head's outputs. With none, it gives one score.
    """

    def __init__(
        self, recipe: Recipe, base: str, revision: str | None, gains: dict[str, float]
    ) -> None:
        settings = recipe.model_dump(include={"device", "precision", "batch_tokens"})
        settings |= {"model": base, "revision": revision}
        self.local = LocalModel(validated(LocalSettings, settings, "Recipe"))
        raise_together(self.local.problems(), "Training cannot start:")
        self.recipe = recipe
        self.gains = gains
        self.model: Any = None
        self._base = Classifier(self.local.checkpoint)
        if self._base.is_decoder:
            raise UserError(
                f"{recipe.base} is a decoder, and only encoders can be trained. Give `base=` one, "
                "such as cross-encoder/ettin-reranker-68m-v1."
            )
        self.local.checkpoint.require_room(recipe.max_length)
        try:
            self._reader = PairReader(self.local, recipe.max_length)
        except (OSError, ValueError) as error:
            raise self._unusable(error) from error

    @property
    def base_can_rank(self) -> bool:
        return self._base.has_head and bool(self._base.score_weights or self._base_gains)

    @property
    def is_large(self) -> bool:
        """At least the size of BERT-base."""
        return bool(self.local.checkpoint.config.get("hidden_size", 0) >= 768)

    def has_room_beside(self, query: str) -> bool:
        try:
            self._reader.encode([Pair(query, "")])
        except UserError:
            return False
        return True

    def examples(self, pairs: pd.DataFrame) -> Examples:
        tokens, _ = self._reader.encode(list(map(Pair, pairs["query"], pairs["product_text"])))
        classes = pd.Index(list(self.gains)).get_indexer(pd.Index(pairs["label"]))
        queries = pairs.groupby(["locale", "query_id"]).ngroup().to_numpy(copy=True)
        targets = pairs.reindex(columns=["teacher"])["teacher"].to_numpy(float)
        return Examples(pairs, tokens, classes, queries.astype(np.int64), targets)

    def start(self, training: Examples | None) -> None:
        """Load the base anew and give it its first head, which is random without `training`."""
        self.close()
        torch.manual_seed(self.recipe.seed)
        self.model = self.local.place(self._load_base())
        # A dense gradient of the whole vocabulary for each small batch is slow on a CPU.
        self.model.get_input_embeddings().sparse = not self.local.on_gpu
        name, old = self._head()
        outputs = list(self.gains) or ["score"]
        head = torch.nn.Linear(old.in_features, len(outputs), device=self.local.device)
        torch.nn.init.normal_(head.weight, std=0.02)
        torch.nn.init.zeros_(head.bias)
        if training and self.recipe.head == "base":
            self._inherit(head, old, training)
        self.model.set_submodule(name, head)
        self.model.config.id2label = dict(enumerate(outputs))
        self.model.config.label2id = {label: index for index, label in enumerate(outputs)}
        self.model.config.gains = self.gains

    def logits(self, tokens: Sequence[Tokens]) -> torch.Tensor:
        half = self.local.precision == "bfloat16"
        with torch.autocast(self.local.device.type, torch.bfloat16, enabled=half):
            return self._reader.logits(self.model, tokens).float()

    def densify_gradients(self) -> None:
        for weights in self.model.parameters():
            if weights.grad is not None and weights.grad.is_sparse:
                weights.grad = weights.grad.to_dense()

    @torch.no_grad()
    def predict(self, examples: Examples) -> Floats:
        self.model.eval()
        return self.logits(examples.tokens).cpu().double().numpy()

    @torch.no_grad()
    def save(self, folder: Path, temperature: float) -> None:
        """The temperature becomes part of the head, so that any reader gets calibrated logits."""
        for weights in self._head()[1].parameters():
            weights.div_(temperature)
        with writing_to(folder):
            self.model.save_pretrained(folder)
            self._reader.tokenizer.save_pretrained(folder)

    def close(self) -> None:
        self.model = None
        self.local.free_memory()

    @property
    def _base_gains(self) -> dict[str, float]:
        """The base's classes in the order of its outputs, if their worth is known."""
        if not self._base.has_head:
            return {}
        if gains := self.local.checkpoint.config.get("gains"):
            return {label: gains[label] for label in self._base.outputs}
        labels = [ESCI_SPELLINGS.get(label.lower(), "") for label in self._base.outputs]
        return {key: ESCI_GAINS[key] for key in labels} if set(labels) == set(ESCI_GAINS) else {}

    @torch.no_grad()
    def _inherit(self, head: torch.nn.Linear, old: torch.nn.Linear, training: Examples) -> None:
        """Start from what the base knows: its classes, else its ranking, else the label prior."""
        known = list(self._base_gains)
        old_bias = old.weight.new_zeros(old.out_features) if old.bias is None else old.bias
        labelled = np.flatnonzero(training.classes >= 0)
        if self.gains and set(self.gains) <= set(known):
            mix, offsets = np.eye(len(known))[list(map(known.index, self.gains))], np.zeros(1)
        elif self.base_can_rank:
            worth = np.array(list(self._base_gains.values()))
            direction = worth - worth.mean() if known else np.array(self._base.score_weights)
            rows = labelled if self.gains else np.arange(len(training.tokens))
            drawn = np.random.default_rng(self.recipe.seed).permutation(rows)
            sample = training[drawn[:_PAIRS_TO_FIT_THE_HEAD]]
            scores, gains = self.predict(sample) @ direction, np.array(list(self.gains.values()))
            slopes, offsets = (
                fit_slopes(scores, sample.classes, gains) if self.gains else to_unit_scale(scores)
            )
            mix = np.outer(slopes, direction)
        else:
            counts = np.bincount(training.classes[labelled], minlength=head.out_features) + 1
            head.bias.copy_(torch.tensor(np.log(counts / counts.sum())))
            return
        head.weight.copy_(old.weight.new_tensor(mix) @ old.weight)
        head.bias.copy_(old.weight.new_tensor(mix) @ old_bias + old.weight.new_tensor(offsets))

    def _head(self) -> tuple[str, torch.nn.Linear]:
        *_, last = (m for m in self.model.named_modules() if isinstance(m[1], torch.nn.Linear))
        return last[0], last[1]

    def _load_base(self) -> Any:
        # Attention dropout would rule out the fused attention kernel on a CPU.
        dropouts = {"attention_dropout", "attention_probs_dropout_prob"}
        changed = dict.fromkeys(dropouts & set(self.local.checkpoint.config), 0.0)
        try:
            return self._base.load(headless=not self.base_can_rank, **changed)
        except UserError:
            raise
        except Exception as error:  # Model libraries raise anything at all.
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> UserError:
        return UserError(
            f"Cannot load {self.recipe.base} ({type(error).__name__}: {str(error)[:300]}). "
            "Give `base=` a whole checkpoint of an encoder."
        )
