"""Runs whose rankings are given, logged as `import` would log them."""

from contextlib import contextmanager

import pandas as pd

from esci_mlops.core.measures import Yardstick
from esci_mlops.core.runs import Run, RunRecord
from esci_mlops.workflows._run_log import RunLog


@contextmanager
def logging_runs(store, collection):
    """Yields a function of a key, its predictions, and any `params`, `tags` and `metrics`."""

    def log(key, predictions, **about):
        runs.log(
            Run(RunRecord(key, **about), predictions, pd.Index(predictions["query_id"].unique()))
        )

    with store.launch("import", {}) as launch:
        runs = RunLog(store, launch, collection, Yardstick())
        yield log
