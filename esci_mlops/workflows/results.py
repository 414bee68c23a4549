"""What commands return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.measures import Measure
from esci_mlops.core.runs import MAIN, RunRecord
from esci_mlops.store import Store, links, stored_predictions

_SHOWN = [
    "judged_share",
    "tied_share",
    "latency_p50_ms",
    "latency_p95_ms",
    "usd_per_1k_queries",
    "queries",
]


@dataclass(frozen=True)
class Launch:
    """A command's own MLflow run. `launch_id` is None if it made none."""

    store: Store = field(repr=False)
    launch_id: str | None

    @property
    def links(self) -> dict[str, str]:
        """How to see it in MLflow, by label."""
        return links(self.store, self.launch_id) if self.launch_id else {}


@dataclass(frozen=True)
class Runs(Launch):
    """
    Attributes:
        records: The finished runs.
        spent: What the launch itself used, such as `spent_usd`. Reused answers are not in it.
        estimates: Of a dry run: what each run has yet to ask, and what that should cost.
        next_step: If queries were ranked that nobody has judged, the command that draws labels.
    """

    records: Sequence[RunRecord] = field(default=(), repr=False)
    measures: Sequence[Measure] = field(default=(), repr=False)
    spent: dict[str, float] = field(default_factory=dict)
    estimates: pd.DataFrame | None = field(default=None, repr=False)
    next_step: str = field(default="", repr=False)

    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each run, best first within each locale and condition."""
        names = [m.column + part for m in self.measures for part in ("", "_weighted", "_hard")]
        rows: list[dict[str, Any]] = [
            run.key._asdict()
            | {n: run.metrics.get(n) for n in [*names, *_SHOWN]}
            | {"run_id": run.id}
            for run in self.records
        ]
        if not rows:
            return pd.DataFrame(columns=["system", "design", "locale", "condition", *names])
        table = pd.DataFrame(rows).astype(dict.fromkeys([*names, *_SHOWN], float))
        table = table.drop(
            columns=[n for n in names if n.endswith("_weighted") and table[n].isna().all()]
        )
        deciding = table.get(names[1], table[names[0]]).fillna(table[names[0]])
        groups = table.groupby(["locale", "condition"], sort=False).ngroup()
        order = pd.DataFrame({"group": groups, "score": -deciding}).sort_values(["group", "score"])
        return table.loc[order.index].reset_index(drop=True)

    def predictions(
        self, system: str, locale: str | None = None, design: str | None = None
    ) -> pd.DataFrame:
        """A system's scores. The locale and the design are needed only if it has several."""
        main = [run for run in self.records if run.key.condition == MAIN]
        found = [
            run
            for run in main
            if run.key[:3] == (system, design or run.key.design, locale or run.key.locale)
        ]
        if len(found) != 1:
            asked = " ".join(filter(None, [system, design, locale]))
            raise UserError(unknown("run", asked, (str(run.key) for run in main)))
        return stored_predictions(self.store, found[0])

    @property
    def links(self) -> dict[str, str]:
        ids = [run.id for run in self.records]
        return links(self.store, self.launch_id, ids) if self.launch_id and ids else {}

    def _repr_html_(self) -> str:
        table = self.leaderboard if self.estimates is None else self.estimates
        return table.to_html(index=False, na_rep="–")
