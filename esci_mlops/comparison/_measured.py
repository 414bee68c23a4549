"""A run, measured under the labels, gains and yardstick of the moment."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from esci_mlops.comparison._gauge import Floats, Gauge
from esci_mlops.comparison._like_with_like import cut_to
from esci_mlops.core.designs import NONE, ORDINAL, YES_NO
from esci_mlops.core.measures import MRR, NDCG_AT_10, Measure, Unjudged
from esci_mlops.core.predictions import option_keys, reranked, with_gains
from esci_mlops.core.records import split_assignments
from esci_mlops.core.runs import AS_FROZEN, IMPORTED, Run, RunRecord
from esci_mlops.core.wording import counted
from esci_mlops.metrics import classified, label_metrics, ranking_metrics, weighted_mean

_TIES_MATTER = 0.005  # Half the default margin.


@dataclass(frozen=True, eq=False)
class MeasuredRun:
    """`other_gains` says that it was scored under other gains than the gauge's."""

    run: Run
    gauge: Gauge
    other_gains: bool = False
    _tables: dict[Unjudged, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)
    _values: dict[Hashable, Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_stored(cls, run: Run, gauge: Gauge) -> "MeasuredRun":
        """A system that chose among the labels is ranked again by its expected gain."""
        judgements, tags = gauge.collection.judgements, run.record.tags
        other_gains = tags["gains"] != judgements.gains_summary
        if other_gains and _ranks_by_gain(run, judgements.gains):
            run = replace(
                run, predictions=with_gains(run.predictions, judgements.gains, "rounded" in tags)
            )
        return cls(run, gauge, other_gains)

    @property
    def record(self) -> RunRecord:
        return self.run.record

    @property
    def predictions(self) -> pd.DataFrame:
        return self.run.predictions

    @property
    def name(self) -> str:
        system, design, *_ = self.run.key
        return system if design == NONE.name else f"{system} ({design})"

    @property
    def key(self) -> dict[str, str]:
        """The columns that start its row in any table."""
        return {name: getattr(self.run.key, name) for name in ("locale", "system", "design")}

    def per_query(self, way: Unjudged | None = None) -> pd.DataFrame:
        first = self.gauge.ways[0]
        if (way := way or first) not in self._tables:
            is_alike = first not in (way, "skip") and not self.per_query()["unjudged_results"].any()
            self._tables[way] = (
                self.per_query() if is_alike else self.gauge.per_query(self.run, way)
            )
        return self._tables[way]

    def values(self, measure: Measure | None = None, way: Unjudged | None = None) -> Floats:
        column = (measure or self.gauge.measure).column
        if (column, way) not in self._values:
            self._values[column, way] = self.per_query(way)[column].to_numpy(float)
        return self._values[column, way]

    @cached_property
    def score(self) -> float:
        """The deciding measure over its queries, by their traffic if there is any."""
        return weighted_mean(self.values(), self.gauge.weights)

    @cached_property
    def metrics(self) -> dict[str, float]:
        queries = self.per_query()[self.per_query()["asked"]]
        averaged = self.per_query()
        if self.gauge.ties != "average" and queries["tied_results"].any():
            averaged = self.gauge.per_query(self.run, measures=[NDCG_AT_10], ties="average")
        return ranking_metrics(queries, self.gauge.measures) | {
            "ndcg_at_10_tie_averaged": averaged[NDCG_AT_10.column].mean(),
            "queries_without_gain": queries[NDCG_AT_10.column].isna().sum(),
            "queries_without_exact": queries[MRR.column].isna().sum(),
        }

    @cached_property
    def judged_share(self) -> float:
        """Of the results that it shows above the deciding measure's cutoff."""
        shown = self.per_query("irrelevant")
        return float(1 - shown["unjudged_shown"].sum() / max(shown["shown"].sum(), 1))

    @cached_property
    def labelled(self) -> pd.DataFrame | None:
        return classified(self.gauge.judged.pairs, self.predictions)

    @property
    def all_metrics(self) -> dict[str, float]:
        labels = {} if self.labelled is None else label_metrics(self.labelled)
        return self.metrics | labels | {"judged_share": self.judged_share}

    @property
    def chooses_a_label(self) -> bool:
        return _chooses_a_label(self.run) and self.labelled is not None

    @property
    def is_chance(self) -> bool:
        return self.run.is_chance

    @property
    def cost(self) -> float:
        """US$ per 1,000 searches, NaN if unknown."""
        return self.record.metrics.get("usd_per_1k_queries", math.nan)

    @property
    def latency_ms(self) -> float:
        """What it adds to a whole search at the 95th percentile, NaN if unknown."""
        return self.record.metrics.get("latency_p95_ms", math.nan)

    @property
    def cost_basis(self) -> str:
        if math.isnan(self.cost):
            return "unknown"
        bases = {"billed_tokens": "API", "gpu_seconds": "GPU", "cpu_seconds": "CPU"}
        used = (basis for name, basis in bases.items() if self.record.metrics.get(name))
        return next(used, "stated price")

    @property
    def model(self) -> str:
        """What answered, as far as the run says. A cascade has two."""
        params = self.record.params
        named = [params[key] for key in ("model", "first.model", "second.model") if key in params]
        return " then ".join(named) or str(params.get("function", self.record.kind))

    @property
    def marks(self) -> list[str]:
        """What must stand beside its name wherever it is ranked."""
        tags = self.record.tags
        marks = ["version unverified"] if tags.get("version") == "unverified" else []
        marks += ["cost estimated"] if tags.get("cost") == "estimated" else []
        status = tags.get("freeze_status", AS_FROZEN)
        return marks if status == AS_FROZEN else [*marks, status.partition(":")[0]]

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader should know before trusting its figures."""
        tags, found, queries = self.record.tags, [], self.per_query("irrelevant")
        if tags.get("version") == "unverified":
            dates = f", answered {tags['answered']}" if "answered" in tags else ""
            found.append(f"version unverified{dates}; the service may have changed its model since")
        if tags.get("cost") == "estimated":
            found.append("the service reported no usage, so its cost is a cautious estimate")
        if (status := tags.get("freeze_status", AS_FROZEN)) != AS_FROZEN:
            found.append(f"not as the plan was frozen ({status})")
        if not (asked := queries["asked"].to_numpy()).all():
            share = self.gauge.traffic_share(asked)
            found.append(
                f"measured on {asked.sum():,} of "
                f"{counted(len(asked), 'judged query', 'judged queries')}"
                + (f", which are {share:.0%} of the traffic" if share >= 0 else "")
                + (
                    "; it saw the others in training"
                    if "left_out_seen" in tags
                    else "; score it again for the rest"
                )
            )
        if missing := int((asked & (queries["results"] == 0)).sum()):
            found.append(f"no results for {counted(missing, 'query', 'queries')}, scored as 0")
        if self.judged_share < 1 and not self.gauge.is_estimate:
            found.append(f"{1 - self.judged_share:.1%} of the results that it shows are unjudged")
        if self.record.params.get("judged_only") == "true":
            found.append("its unjudged results were removed, so the judged ones moved up")
        if share := self.record.metrics.get("invalid_share", 0):
            found.append(f"{share:.1%} of the answers were invalid and count as uniform")
        averaged = self.metrics["ndcg_at_10_tie_averaged"]
        if abs(averaged - self.metrics[NDCG_AT_10.column]) > _TIES_MATTER:
            found.append(
                f"{self.metrics['tied_share']:.0%} of the scores are tied; averaged over the "
                f"orders of the ties, nDCG@10 is {averaged:.3f}"
            )
        if self.other_gains and self.record.kind == "cascade":
            found.append("keeps the order it had under other gains; score it with these to be sure")
        return found

    def beside(self, other: "MeasuredRun") -> "MeasuredRun":
        """This run as it is fairly set against another. One that was handed the judged pool has
        products that the other never saw, so then both are cut to the pairs that both ranked."""
        if self.record.ranks_the_pool == other.record.ranks_the_pool:
            return self
        cut = cut_to(self.run, other.run)
        return self if cut is self.run else MeasuredRun(cut, self.gauge)


def _chooses_a_label(run: Run) -> bool:
    return run.key.design not in (ORDINAL.name, YES_NO.name)


def _ranks_by_gain(run: Run, gains: dict[str, float]) -> bool:
    """An imported file can have probabilities beside a score that does not come from them."""
    keys = set(option_keys(run.predictions))
    if not (keys and keys <= set(gains) and _chooses_a_label(run)):
        return False
    if run.record.kind != IMPORTED:
        return True
    then = {
        label: float(gain) for label, gain in split_assignments(run.record.tags["gains"]).items()
    }
    scored = reranked(run.predictions)
    return np.allclose(with_gains(scored, then)["score"], scored["score"], atol=1e-4)
