"""A trained model beside its teacher, its base, BM25 and any first stage, on unseen queries."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from esci_mlops.comparison import Gauge, Limits, MeasuredRun, evidence
from esci_mlops.core.collection import Collection
from esci_mlops.core.measures import Yardstick
from esci_mlops.core.predictions import reranked
from esci_mlops.core.runs import Run
from esci_mlops.metrics import label_metrics, paired_tests, ranking_metrics
from esci_mlops.training.objective import AGREEMENT
from esci_mlops.training.teaching import agreement
from esci_mlops.workflows._seen import TRAINED
from esci_mlops.workflows._teachers import Lesson


@dataclass(frozen=True)
class HeldOut:
    """`Training` describes the tables. The metrics' names start with `test_`."""

    metrics: dict[str, float]
    evidence: pd.DataFrame
    systems: pd.DataFrame


def held_out_results(
    runs: Sequence[Run],
    test: Collection,
    yardstick: Yardstick,
    limits: Limits,
    lesson: Lesson | None,
) -> HeldOut:
    systems = _speed_and_cost(runs, limits)
    measures: dict[str, float] = {}
    tests, agreed = pd.DataFrame(), pd.DataFrame()
    if lesson:
        agreed = _agreement(runs, lesson)
        systems.insert(0, AGREEMENT.column, agreed.mean())
    if len(test.judgements.table) and test.judgements.table["gain"].any():
        gauges = Gauge.of_each_locale(test, yardstick)
        measured = [MeasuredRun(r, gauges[r.key.locale]) for r in runs if r.key.locale in gauges]
        tests, deciding = evidence(measured, TRAINED), yardstick.deciding.column
        measures = _own_measures([one for one in measured if one.run.key.system == TRAINED])
        overall = tests.drop_duplicates("reference").set_index("reference")
        quality = {TRAINED: overall[deciding].iloc[0], **overall[f"reference_{deciding}"]}
        systems.insert(0, deciding, pd.Series(quality))
    for name, values in systems.filter([yardstick.deciding.column, AGREEMENT.column]).items():
        others = {f"{name}_of_{_as_name(str(one))}": v for one, v in values.drop(TRAINED).items()}
        measures = {str(name): values[TRAINED]} | others | measures
    measures |= {name: systems[name][TRAINED] for name in ("latency_p50_ms", "latency_p95_ms")}
    if "base" in agreed:
        lead = paired_tests((agreed[TRAINED] - agreed["base"]).to_numpy()[:, None]).iloc[0]
        measures |= {f"{AGREEMENT.column}_over_base.{name}": v for name, v in lead.items()}
    known = {f"test_{name}": float(value) for name, value in measures.items() if pd.notna(value)}
    return HeldOut(known, tests, systems.reset_index())


def _own_measures(own: Sequence[MeasuredRun]) -> dict[str, float]:
    gauge = own[0].gauge
    measures = ranking_metrics(pd.concat(run.per_query() for run in own), gauge.measures)
    if labelled := [run.labelled for run in own if run.labelled is not None]:
        measures |= label_metrics(pd.concat(labelled))
    for run in own if len(own) > 1 else ():
        measures[f"{gauge.measure.column}_in_{_as_name(run.run.key.locale)}"] = run.score
    return measures


def _speed_and_cost(runs: Sequence[Run], limits: Limits) -> pd.DataFrame:
    """A row for each system, as it is in its slowest or dearest locale."""
    names = ("latency_p50_ms", "latency_p95_ms", "usd_per_1k_queries")
    table = pd.DataFrame(
        {"system": run.key.system}
        | {name: run.record.metrics.get(name, float("nan")) for name in names}
        | {"usd_per_month": limits.usd_per_month(run.record)}
        | {"over_limits": ", ".join([] if run.record.is_given else limits.broken_by(run.record))}
        for run in runs
    )
    return table.groupby("system", sort=False).max()


def _agreement(runs: Sequence[Run], lesson: Lesson) -> pd.DataFrame:
    """A row for each query, and a column for each system."""
    pairs = pd.concat(
        (reranked(run.predictions).assign(**run.key._asdict()) for run in runs), ignore_index=True
    )
    systems = pairs.assign(teacher=lesson.on(pairs)).groupby("system")
    return pd.DataFrame({system: agreement(its) for system, its in systems})


def _as_name(text: str) -> str:
    return re.sub(r"\W", "_", text)
