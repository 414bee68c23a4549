"""Having teachers answer a training's pairs, as `score` would have them answered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.designs import NONE
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.core.pairs import PAIR_KEY, QUERY_COLUMNS, looked_up, rows_in
from esci_mlops.core.predictions import followed_by, predictions_table, reranked
from esci_mlops.core.runs import MAIN, Run, RunKey, RunRecord
from esci_mlops.scoring import Answerer, Budget, cluster
from esci_mlops.store import Store
from esci_mlops.training.teaching import consensus, on_an_open_scale
from esci_mlops.workflows._answered import answered, estimates_table
from esci_mlops.workflows._planning import PlannedRun, Planner
from esci_mlops.workflows._ranking import checked, spending
from esci_mlops.workflows.lineup import Lineup

TEACHER = "teacher"
# What one search takes of several systems is what it takes of each, added up.
_ADDED_UP = ("latency_p", "search_cpu", "search_gpu_", "usd_per_1k", "vendor_usd", "cpu_", "gpu_")


@dataclass(frozen=True)
class Lesson:
    """
    Attributes:
        scores: The teachers' consensus, as `teacher`, on each pair that they answered.
        runs: That consensus as one system's ranking of the candidates, in each locale.
        settings: Each teacher's.
        cost: `teaching_usd` is what all the answers cost, whichever launch paid for them.
    """

    scores: pd.DataFrame
    runs: list[Run]
    settings: dict[str, Any]
    cost: dict[str, float]

    def on(self, pairs: pd.DataFrame) -> pd.Series:
        return looked_up(self.scores["teacher"], rows_in(self.scores, pairs, PAIR_KEY), np.nan)


class Teachers:
    """They answer the candidates, and apart from those the judged pairs that a first stage missed.
    A registered version is not asked about the queries that it learnt from."""

    def __init__(self, lineup: Lineup, collection: Collection, store: Store, budget_usd: float):
        if not budget_usd >= 0:
            raise UserError("`budget_usd=` must be zero or more. Correct it.")
        once = {"conditions": (MAIN,), "depth": None}
        systems = {name: one.model_copy(update=once) for name, one in lineup.systems.items()}
        lineup = lineup.model_copy(update={"systems": systems, "leave_out_seen": True})
        if lineup.ray_address:
            cluster.connect(lineup.ray_address)
        self._prices, self._answerer = lineup.prices, Answerer(Budget(budget_usd))
        self._planner = Planner(lineup, collection, store)
        self._ranking = list(self._planner.runs)
        if missed := _missed_by_the_first_stage(collection):
            every_locale = lineup.model_copy(update={"locales": ()})
            taught = {run.job.locale for run in self._ranking}
            more = Planner(every_locale, missed, store).runs
            self._planner.runs += [run for run in more if run.job.locale in taught]

    @property
    def seen_queries(self) -> set[str]:
        return {query for one in self._planner.versions for query in one.provenance.seen_queries}

    @property
    def spent(self) -> dict[str, float]:
        return spending(self._answerer)

    def check(self, estimate_all: bool = False) -> tuple[pd.DataFrame, list[str]]:
        """The estimates, and whatever keeps the teaching from starting."""
        estimates, problems = checked(self._planner, self._answerer, self._prices, estimate_all)
        table = estimates_table(self._planner.runs, estimates) if estimate_all else pd.DataFrame()
        return table, problems

    def teach(self) -> Lesson:
        planned, runs = self._planner.runs, []
        try:
            for position, one in enumerate(planned, 1):
                tell(f"[{position}/{len(planned)}] Teacher {one.job.name}")
                runs.append(answered(one, self._answerer, self._prices))
        finally:
            self._answerer.close()
        scores = _consensus(planned, runs)
        by_locale: dict[str, list[tuple[PlannedRun, Run]]] = {}
        for one, run in zip(self._ranking, runs, strict=False):
            by_locale.setdefault(one.job.locale, []).append((one, run))
        costs = [run.record.metrics for run in runs]
        usd = sum(one["usd_per_1k_queries"] * one["searches_ranked"] / 1000 for one in costs)
        return Lesson(
            scores,
            [_as_one(its, scores) for its in by_locale.values()],
            {one.job.system: one.job.params | {"design": one.job.design.name} for one in planned},
            {"teaching_pairs": len(scores)} | ({"teaching_usd": usd} if usd >= 0 else {}),
        )


def _missed_by_the_first_stage(collection: Collection) -> Collection | None:
    if not (results := collection.retrieved):
        return None
    pool, top = collection.pool, results.table[results.table["place"] <= results.depth]
    missed = pool.table[
        (rows_in(top, pool.table, PAIR_KEY) < 0) & (pool.table["product_text"] != "")
    ]
    if missed.empty:
        return None
    pool = replace(pool, table=missed).of_queries(missed[QUERY_COLUMNS])
    return replace(collection, pool=pool, retrieved=None)


def _consensus(planned: Sequence[PlannedRun], runs: Sequence[Run]) -> pd.DataFrame:
    voices: dict[tuple[str, str], list[pd.DataFrame]] = {}
    for one, run in zip(planned, runs, strict=True):
        answers = reranked(run.predictions).assign(locale=one.job.locale)
        answers["score"] = on_an_open_scale(answers["score"], one.job.design)
        voices.setdefault(run.key[:2], []).append(answers[[*PAIR_KEY, "score"]])
    tables = [pd.concat(parts, ignore_index=True) for parts in voices.values()]
    pairs = pd.concat(tables)[PAIR_KEY].drop_duplicates(ignore_index=True)
    each = [looked_up(one["score"], rows_in(one, pairs, PAIR_KEY), np.nan) for one in tables]
    scores = consensus(pairs, each)
    if not scores.any():
        raise UserError(
            "The teacher gives every product of a query the same answer, so there is nothing to "
            "learn. Check it with `score`, or give another `teacher=`."
        )
    return pairs.assign(teacher=scores)


def _as_one(teachers: Sequence[tuple[PlannedRun, Run]], scores: pd.DataFrame) -> Run:
    """One locale's teachers, as the system that asks each of them in turn."""
    planned, run = max(teachers, key=lambda its: len(its[0].job.pairs))
    pairs = planned.job.pairs
    values = scores["teacher"].to_numpy()[rows_in(scores, pairs, PAIR_KEY)]
    each = pd.DataFrame([one.record.metrics for _, one in teachers])
    added = [name for name in each.columns if name.startswith(_ADDED_UP)]
    metrics: dict[Any, float] = each.max().to_dict() | each[added].sum(skipna=False).to_dict()
    params = dict(run.record.params)
    if len(teachers) > 1:
        params = {k: v for k, v in params.items() if k == "depth" or k.endswith("_hour")}
        params |= {"kind": "mean", "model": " + ".join(one.key.system for _, one in teachers)}
    record = RunRecord(RunKey(TEACHER, NONE.name, run.key.locale), params, run.record.tags, metrics)
    predictions = predictions_table(pairs, values[:, None], NONE)
    return Run(record, followed_by(predictions, planned.behind), run.queries)
