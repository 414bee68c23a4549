"""Recipes: what to start from, how to train it, and what to search."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StrictStr,
    field_validator,
    model_validator,
)

from esci_mlops.core.errors import unknown, validated
from esci_mlops.core.measures import NDCG_AT_10, Measures
from esci_mlops.core.records import Names, Record
from esci_mlops.core.usage import Prices
from esci_mlops.data import DataSpec

# A search may list these beside the hyperparameters. They decide how fast the model is.
SHAPE = ("base", "max_length")


class Hyperparameters(Record):
    """What a search may vary.

    Attributes:
        warmup: The share of the steps over which the learning rate rises.
        rank_weight: The weight of the pairwise loss beside the cross-entropy.
        group_size: How many pairs of one query stay together when the pairs are shuffled.
    """

    learning_rate: PositiveFloat = 3e-5
    epochs: PositiveInt = 2
    batch_size: PositiveInt = 32
    weight_decay: NonNegativeFloat = 0.01
    warmup: float = Field(default=0.06, ge=0, le=1)
    max_grad_norm: PositiveFloat = 1.0
    rank_weight: NonNegativeFloat = 1.0
    group_size: PositiveInt = 16


class Range(Record):
    low: float
    high: float
    log: bool = False

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must not be above `high`, and with `log` must be above 0")
        return self


Space = Annotated[Range | list[float] | list[str], Field(union_mode="left_to_right")]


class TrainingChoices(Record):
    """What a plan may say of training, as a recipe may."""

    teacher: Names = ()
    folds: int | None = Field(None, ge=2)


class Recipe(TrainingChoices):
    """docs/training.md describes each setting."""

    data: DataSpec = DataSpec()
    measure: Measures = (NDCG_AT_10,)
    name: str = "reranker"
    base: str
    revision: str | None = None
    head: Literal["base", "fresh"] = "base"
    max_length: int = Field(256, ge=8)
    hyperparameters: Hyperparameters = Hyperparameters()
    validation_share: float = Field(0.15, gt=0, lt=0.5)
    test_share: float = Field(0.15, gt=0, lt=0.5)
    evaluations_per_epoch: PositiveInt = 1
    patience: PositiveInt | None = 3
    calibrate: bool = True
    esci_pairs: PositiveInt = 50_000
    trials: NonNegativeInt = 0
    trial_pairs: PositiveInt = 10_000
    search: dict[str, Space] = {}
    teacher_weight: PositiveFloat = 1.0
    learn_from_labels: bool = True
    teaching_queries: PositiveInt = 2000
    device: str = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    batch_tokens: PositiveInt | None = None
    checkpoint_minutes: NonNegativeFloat = 3
    prices: Prices

    @property
    def seed(self) -> int:
        return self.data.seed

    @property
    def searched_shapes(self) -> list[Self]:
        """This recipe with each base and input length that its search allows, the longest first."""
        spaces: dict[str, Any] = {name: [getattr(self, name)] for name in SHAPE} | self.search
        return [
            self.model_copy(
                update={"base": base, "max_length": length}
                | ({} if base == self.base else {"revision": None})
            )
            for base in dict.fromkeys(spaces["base"])
            for length in sorted(set(map(int, spaces["max_length"])), reverse=True)
        ]

    @property
    def shape(self) -> str:
        return f"{self.base} at {self.max_length} tokens"

    def flat(self) -> dict[str, Any]:
        """As a recipe's file would hold it."""
        data = self.data.model_dump(
            mode="json", exclude={"data"} if self.data.has_no_judged_file else None
        )
        return data | self.model_dump(mode="json", exclude={"data"})

    @field_validator("name")
    @classmethod
    def _fits_in_a_uri(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,199}", name):
            raise ValueError("use only letters, digits, hyphens, dots and underscores")
        return name

    @model_validator(mode="after")
    def _can_be_searched(self) -> Self:
        if self.trials and not self.search:
            raise ValueError("there is nothing to search. Add a `search`, or give `trials=0`")
        known = [*Hyperparameters.model_fields, *SHAPE]
        for name, space in self.search.items():
            if name not in known:
                raise ValueError(unknown("hyperparameter", name, known)[:-1])
            if name in SHAPE and isinstance(space, Range):
                raise ValueError(f"list the values of `{name}` that may be searched")
            values: list[Any] = [space.low, space.high] if isinstance(space, Range) else space
            for value in values or [None]:
                model = _Shape if name in SHAPE else Hyperparameters
                validated(model, {name: value}, "The recipe's `search`")
        return self

    @model_validator(mode="after")
    def _has_something_to_learn(self) -> Self:
        if not (self.teacher or self.learn_from_labels):
            raise ValueError("without labels there is nothing to learn from. Give `teacher=`")
        sizes = self.hyperparameters.group_size, self.hyperparameters.batch_size
        if self.teacher and min(sizes) < 2:
            raise ValueError(
                "a student learns the margins between a query's products, so `group_size` and "
                "`batch_size` must be at least 2"
            )
        return self


class _Shape(Record):
    base: StrictStr = ""
    max_length: int = Field(256, ge=8)
