"""Training, validation and test queries, which share no query text."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.queries import query_hashes
from esci_mlops.core.text import TextTemplate
from esci_mlops.core.wording import counted
from esci_mlops.data import (
    BUILT_IN,
    DataSpec,
    NoSuchSplitError,
    load_collection,
)

PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class Splits:
    """Pairs, and for each of them `train`, `validation` or `test`.

    Attributes:
        pairs: The judged ones and, for a teacher, a first stage's other results, whose `gain` is
            NaN. Once it has answered, they have its score as `teacher`. A label that is not
            `measured` is one of a few that were drawn, and is only learnt from.
        labelled: The measured labels suffice for three splits. Otherwise all are for the test.
    """

    collection: Collection
    pairs: pd.DataFrame
    parts: pd.Series
    labelled: bool = True

    def __getitem__(self, part: str) -> pd.DataFrame:
        return self.pairs[self.parts == part].reset_index(drop=True)

    @property
    def held_out(self) -> Collection:
        name = f"{self.collection.name} (test queries)"
        return replace(self.collection.of_queries(self["test"]), name=name)

    @property
    def template(self) -> TextTemplate:
        """The one that made the pairs' text."""
        pool = self.collection.pool
        return (pool if len(pool.table) else self.collection.candidates).template

    @property
    def seen(self) -> set[str]:
        return set(query_hashes(self.pairs.loc[self.parts != "test", "query"]))

    def describe(self) -> str:
        queries, pairs = self.queries["split"].value_counts(), self.parts.value_counts()
        sizes = (
            f"{part} {queries[part]:,} ({counted(pairs[part], 'pair')})"
            for part in PARTS
            if part in pairs
        )
        return f"Queries: {', '.join(sizes)}"

    def taught(self, scores: pd.Series) -> "Splits":
        return replace(self, pairs=self.pairs.assign(teacher=scores))

    def to_learn_from(self, labels: bool, also_validation: bool = False) -> pd.DataFrame:
        """The training pairs that have a teacher's score or, if `labels` are learnt, a label."""
        pairs = self.pairs[self.parts.isin(PARTS[: 1 + also_validation])]
        known = pairs.filter(["teacher", *["gain"] * labels]).notna().any(axis=1)
        return pairs[known].reset_index(drop=True)

    @property
    def to_validate_on(self) -> pd.DataFrame:
        pairs = self["validation"]
        known = pairs["measured"] if self.labelled else pairs["teacher"].notna()
        return pairs[known].reset_index(drop=True)

    @property
    def classes(self) -> dict[str, float]:
        """The labels with their gains, if the training pairs differ in any."""
        return self.collection.judgements.gains if self["train"]["gain"].nunique() > 1 else {}

    @property
    def queries(self) -> pd.DataFrame:
        table = self.pairs.assign(split=self.parts)
        return table[["locale", "query_id", "query", "split"]].drop_duplicates()


def load_for_training(spec: DataSpec, text_needed: bool = True) -> Collection:
    """Data that has a `train` split of its own is read there, so that its `test` stays unseen."""
    if spec.split is None and not set(spec.data) & set(BUILT_IN):
        with suppress(NoSuchSplitError):
            return load_collection(spec.model_copy(update={"split": "train"}), text_needed)
    return load_collection(spec, text_needed)
