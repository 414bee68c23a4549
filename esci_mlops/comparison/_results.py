"""A stored run, read back and measured under the gains of the comparison."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from esci_mlops.core.designs import NONE, ORDINAL, YES_NO
from esci_mlops.core.predictions import ID_COLUMNS, option_keys, score_columns, with_gains
from esci_mlops.core.records import split_assignments
from esci_mlops.core.runs import AS_FROZEN
from esci_mlops.core.wording import counted
from esci_mlops.data import Judgements
from esci_mlops.metrics import classified, per_query, ranking_metrics
from esci_mlops.store import ScoredRun, Store

_TIES_MATTER = 0.005  # In nDCG@10: half the default margin.


@dataclass(frozen=True, eq=False)
class Result:
    """
    Attributes:
        pairs: The judged pairs of its locale.
        queries: The measures of each query.
        other_gains: It was scored under other gains than those of `pairs`.
    """

    run: ScoredRun
    pairs: pd.DataFrame
    predictions: pd.DataFrame
    queries: pd.DataFrame
    other_gains: bool = False

    @classmethod
    def read(cls, store: Store, run: ScoredRun, judgements: Judgements) -> "Result":
        predictions = run.predictions(store)
        other_gains = run.tags["gains"] != judgements.gains_summary
        if other_gains and _ranks_by_gain(run, predictions, judgements):
            predictions = with_gains(predictions, judgements.gains, "rounded" in run.tags)
        pairs = judgements.by_locale[run.key.locale]
        if predictions["pair_id"].equals(pairs["pair_id"]):
            # Ids take most of a run's memory, and the judged table already holds them.
            predictions = predictions.assign(**{name: pairs[name] for name in ID_COLUMNS})
        return cls(run, pairs, predictions, per_query(pairs, predictions), other_gains)

    @property
    def name(self) -> str:
        system, design, *_ = self.run.key
        return system if design == NONE.name else f"{system} ({design})"

    @property
    def key(self) -> dict[str, str]:
        """The columns that start its row in any table."""
        return {name: getattr(self.run.key, name) for name in ("locale", "system", "design")}

    @cached_property
    def metrics(self) -> dict[str, float]:
        return ranking_metrics(self.queries)

    @property
    def ndcg(self) -> float:
        return self.metrics["ndcg_at_10"]

    @cached_property
    def labelled(self) -> pd.DataFrame | None:
        return classified(self.pairs, self.predictions)

    @property
    def chooses_a_label(self) -> bool:
        return _chooses_a_label(self.run) and self.labelled is not None

    @property
    def is_chance(self) -> bool:
        """Random order is a yardstick, with no one ranking to show."""
        return self.run.params.get("kind") == "random" or len(score_columns(self.predictions)) > 1

    @property
    def cost(self) -> float:
        """US$ per 1,000 queries, NaN if unknown."""
        return self.run.metrics.get("usd_per_1k_queries", math.nan)

    @property
    def cost_basis(self) -> str:
        if math.isnan(self.cost):
            return "unknown"
        bases = {"billed_tokens": "API", "gpu_seconds": "GPU", "cpu_seconds": "CPU"}
        used = (basis for name, basis in bases.items() if self.run.metrics.get(name))
        return next(used, "stated price")

    @property
    def marks(self) -> list[str]:
        """What must stand beside its name wherever it is ranked."""
        tags = self.run.tags
        marks = ["version unverified"] if tags.get("version") == "unverified" else []
        status = tags.get("freeze_status", AS_FROZEN)
        return marks if status == AS_FROZEN else [*marks, status.partition(":")[0]]

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader should know before trusting its figures."""
        tags, logged, found = self.run.tags, self.run.metrics, []
        if tags.get("version") == "unverified":
            dates = f", answered {tags['answered']}" if "answered" in tags else ""
            found.append(f"version unverified{dates}; the service may have changed its model since")
        if (status := tags.get("freeze_status", AS_FROZEN)) != AS_FROZEN:
            found.append(f"not as the plan was frozen ({status})")
        if missing := int((self.queries["results"] == 0).sum()):
            found.append(f"no results for {counted(missing, 'query', 'queries')}, scored as 0")
        if unjudged := self.metrics["unjudged_share"]:
            found.append(f"{unjudged:.1%} of the results are unjudged and count as irrelevant")
        if self.run.params.get("judged_only") == "true":
            found.append("its unjudged results were removed, so the judged ones moved up")
        if share := logged.get("invalid_share"):
            found.append(f"{share:.1%} of the answers were invalid and count as uniform")
        if abs((averaged := self.metrics["ndcg_at_10_tie_averaged"]) - self.ndcg) > _TIES_MATTER:
            found.append(
                f"{self.metrics['tied_share']:.0%} of the scores are tied; averaged over the "
                f"orders of the ties, nDCG@10 is {averaged:.3f}"
            )
        if self.other_gains and self.run.params.get("kind") == "cascade":
            found.append("keeps the order it had under other gains; score it with these to be sure")
        return found


def _chooses_a_label(run: ScoredRun) -> bool:
    return run.key.design not in (ORDINAL.name, YES_NO.name)


def _ranks_by_gain(run: ScoredRun, predictions: pd.DataFrame, judgements: Judgements) -> bool:
    """An imported file can have probabilities beside a score that does not come from them."""
    keys = set(option_keys(predictions))
    if not (keys and keys <= set(judgements.gains) and _chooses_a_label(run)):
        return False
    if run.params.get("kind") != "imported":
        return True
    then = {label: float(gain) for label, gain in split_assignments(run.tags["gains"]).items()}
    return np.allclose(with_gains(predictions, then)["score"], predictions["score"], atol=1e-4)
