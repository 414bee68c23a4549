"""What the timings of scorers share. It needs neither MLflow nor the network."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.cli._terminal import show_table
from esci_mlops.core.designs import Design
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.systems import Pair, Scorer, batches, make_scorer

Result = TypeVar("Result")
_TEST_DATA = os.environ.get("ESCI_MLOPS_TEST_DATA", Path(__file__).parents[2] / "shared/data")
REAL_DATA = str(Path(_TEST_DATA, "esci/esci_us_100q.parquet"))
MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"


def environment_in(folder: Path) -> dict[str, str]:
    """For a command that keeps its store and its answers there."""
    return os.environ | {
        "ESCI_MLOPS_HOME": str(folder / "home"),
        "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
        "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
    }


def judged(queries: int | None = None, candidates: int | None = None) -> pd.DataFrame:
    """Real ESCI pairs in the file's order."""
    table = load_collection(DataSpec(data=REAL_DATA, queries=queries)).judged
    return table.groupby("query_id").head(candidates) if candidates else table


def pairs_of(table: pd.DataFrame) -> list[Pair]:
    return list(map(Pair, table["query"], table["product_text"]))


def loaded(**settings: Any) -> Scorer:
    scorer = make_scorer("ours", settings)
    scorer.load()
    return scorer


def scored(scorer: Scorer, pairs: list[Pair], design: Design | None = None) -> NDArray[np.float64]:
    """In the calls that `score` would make."""
    calls = (pairs[batch.start : batch.stop] for batch in batches(scorer, pairs))
    return np.concatenate([scorer.score(c, design or scorer.designs[0]).values for c in calls])


def race(
    title: str, pairs: int, ways: Mapping[str, Callable[[], Result]], repeats: int = 1
) -> dict[str, Result]:
    """Time each way in turn, and show how many times as fast the first one is."""
    seconds, results = dict.fromkeys(ways, np.inf), {}
    for _ in range(repeats):
        for name, way in ways.items():
            started = time.perf_counter()
            results[name] = way()
            seconds[name] = min(seconds[name], time.perf_counter() - started)
    ours = next(iter(seconds.values()))
    show_table(
        f"{title}: {pairs:,} pairs, best of {repeats}",
        ["", "Pairs a second", "Ratio"],
        ([name, f"{pairs / s:,.2f}", f"{s / ours:.2f}×"] for name, s in seconds.items()),
    )
    return results


def check_agreement(ours: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> None:
    gap = np.abs(ours - theirs.reshape(ours.shape)).max()
    if not gap <= tolerance:
        raise SystemExit(f"The answers differ by {gap:.1e}, above {tolerance:g}.")
    print(f"The answers agree within {gap:.0e}.")
