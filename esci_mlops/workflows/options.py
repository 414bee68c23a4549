"""The keywords that several commands share. Each is also a plan's key and an option."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

import pandas as pd

from esci_mlops.systems import Scorer

Table = str | Path | pd.DataFrame
Names = str | Sequence[str]
RerankFunction = Callable[[str, list[str]], Sequence[float]]


class StoreOptions(TypedDict, total=False):
    experiment: str | None
    store: str | None


class DataOptions(StoreOptions, total=False):
    """docs/data.md describes these."""

    plan: str | Path | None
    data: Table | Sequence[Table]
    catalog: Table | Sequence[Table]
    query_file: Table
    labels: Table | Sequence[Table]
    traffic: Table
    split: str
    columns: Mapping[str, str]
    catalog_columns: Mapping[str, str]
    encoding: str | Mapping[str, str]
    fields: Names
    uncatalogued: Literal["skip", "refuse"]
    gains: str | Mapping[str, float]
    exact_from: str | float
    irrelevant_up_to: str | float
    judges: Names
    merge: Literal["mean", "majority", "lowest", "highest", "quepid"]
    queries: int | Literal["all"] | Mapping[str, int]
    candidates: int
    seed: int
    mirror: str
    measure: Names
    ties: Literal["average", "id"]
    unjudged: Literal["irrelevant", "skip"]


class FirstStageOptions(DataOptions, total=False):
    first_stage: Table | Mapping[str, Any]
    traffic_queries: int
    depth: int
    prediction_columns: Mapping[str, str]
    order_by: Literal["score", "rank", "row"]
    rank_gaps: Literal["keep", "close"]


class LimitOptions(TypedDict, total=False):
    searches_per_month: float
    max_latency_ms: float
    max_usd_per_month: float


class PlanOptions(FirstStageOptions, LimitOptions, total=False):
    """docs/plans.md describes these."""

    systems: Names | Mapping[str, Mapping[str, Any] | RerankFunction | type[Scorer]]
    designs: Names
    locales: Names
    conditions: Names
    references: Names
    prices: Mapping[str, float]
    leave_out_seen: bool
    trust_remote_code: bool
    ray_address: str


class CompareOptions(DataOptions, LimitOptions, total=False):
    reference: Names
    test: Literal["conservative", "bootstrap"]
    margin: float
    slices: Names
