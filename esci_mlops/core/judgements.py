"""Labels, and what they are worth."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from esci_mlops.core.draws import UNRATABLE, no_pairs
from esci_mlops.core.pairs import by_locale


class Thresholds(NamedTuple):
    """The user's worst label that stands for Exact, and best one that stands for Irrelevant."""

    exact_from: str | None = None
    irrelevant_up_to: str | None = None


@dataclass(frozen=True, eq=False)
class Judgements:
    """
    Attributes:
        table: One row a pair, sorted by `locale`, `query_id` and `pair_id`. These, `query`,
            `product_id` and `label` are text. `gain` is the label's worth; `is_exact` marks what
            counts as relevant, and with `is_irrelevant` decides the hard subset.
        gains: The gain of each label. Empty, like those three columns, until graded.
        gain_rule: `linear` or `exponential`, if that gave the gains. It grades new labels too.
        places: Where in its file each label first stands, for messages.
        votes: Each `judge`'s own `label` for the pairs of the files of further labels. It may be
            `unratable`.
    """

    table: pd.DataFrame
    gains: dict[str, float] = field(default_factory=dict)
    gain_rule: str | None = None
    thresholds: Thresholds = field(default_factory=Thresholds)
    places: dict[str, str] = field(default_factory=dict, repr=False)
    votes: pd.DataFrame = field(default_factory=lambda: no_pairs("judge", "label"), repr=False)

    @cached_property
    def by_locale(self) -> dict[str, pd.DataFrame]:
        return by_locale(self.table)

    def of(self, locale: str) -> pd.DataFrame:
        return self.by_locale.get(locale, self.table.iloc[:0])

    @property
    def unratable(self) -> pd.DataFrame:
        """The pairs that a rater saw and could not label."""
        return self.votes[self.votes["label"] == UNRATABLE]

    @property
    def top_gain(self) -> float:
        return max(self.gains.values(), default=1)

    @cached_property
    def only_positives(self) -> bool:
        """Such judgements list what is relevant, so whatever they leave out is not."""
        return bool((self.table["gain"] > 0).all() and self.table["gain"].nunique() == 1)

    @property
    def gains_text(self) -> str:
        """The gains as the option takes them."""
        return ",".join(f"{label}={gain:.12g}" for label, gain in self.gains.items())

    @property
    def gains_summary(self) -> str:
        """As much of `gains_text` as suits a tag. Averaged ratings can have thousands of gains."""
        return self.gains_text[:1000]

    def describe(self) -> list[str]:
        """The gains, and which labels stand for Exact and Irrelevant unless so named."""
        if not self.gains or self.table.empty:
            return []
        gains = self.gains_text.split(",")
        if len(self.gains) > 12:
            gains[6:-6] = ["..."]
        ends = []
        for column in ("is_exact", "is_irrelevant"):
            marked = set(self.table.loc[self.table[column], "label"].unique())
            labels = [label for label in self.gains if label in marked] or ["no label"]
            ends.append(", ".join(labels) if len(labels) < 4 else f"{labels[-1]} to {labels[0]}")
        named = f"In MRR and the hard subset, Exact is {ends[0]}; Irrelevant is {ends[1]}."
        return [f"Gains: {','.join(gains)}", *([] if ends == ["exact", "irrelevant"] else [named])]
