"""What every source of predictions gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from esci_mlops.core.runs import RunKey


@dataclass(frozen=True)
class Ranking:
    """One run's predictions, and the judged `pairs` that they are measured on."""

    key: RunKey
    pairs: pd.DataFrame
    predictions: pd.DataFrame
    params: dict[str, Any] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)

    @cached_property
    def missing_queries(self) -> list[str]:
        queries = self.pairs[["query_id", "query"]].drop_duplicates("query_id")
        ranked = set(self.predictions["query_id"].unique().tolist())
        return [query for one, query in queries.to_numpy().tolist() if one not in ranked]

    @property
    def missing_pairs(self) -> int:
        return len(self.pairs) - int(self.predictions["label"].count())
