"""What one run asks of its scorers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from esci_mlops.core.designs import Design
from esci_mlops.core.runs import RunKey
from esci_mlops.scoring._conditions import resend_number
from esci_mlops.systems import Pair, Scorer


@dataclass(frozen=True, eq=False)
class Job:
    """One system, design, locale and condition.

    Attributes:
        design: As it is put to the scorer, with the data's gains and the condition's order.
        first: In a cascade, the job that ranks everything; the scorer gets its `top_k`.
    """

    system: str
    design: Design
    locale: str
    condition: str
    pairs: pd.DataFrame
    scorer: Scorer
    params: dict[str, Any]
    first: "Job | None" = None
    top_k: int = 0

    @property
    def key(self) -> RunKey:
        return RunKey(self.system, self.design.name, self.locale, self.condition)

    @property
    def name(self) -> str:
        return str(self.key)

    @property
    def scorers(self) -> list[Scorer]:
        return [stage.scorer for stage in (self.first, self) if stage]

    @property
    def resend(self) -> int:
        return resend_number(self.condition)

    @cached_property
    def texts(self) -> list[Pair]:
        return list(map(Pair, self.pairs["query"].tolist(), self.pairs["product_text"].tolist()))
