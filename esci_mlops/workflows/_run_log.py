"""Writing a launch's runs, each with its measures under the labels that are known now."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from esci_mlops.comparison import Gauge, MeasuredRun
from esci_mlops.core.collection import Collection
from esci_mlops.core.measures import Yardstick
from esci_mlops.core.runs import Run, RunKey, RunRecord
from esci_mlops.store import (
    OpenRun,
    Store,
    log_collection,
    log_predictions,
    log_readable_cost,
    scored_run,
    stored_record,
)


class RunLog:
    """
    Args:
        tags: Of every run.
        measured_on: A part of the collection, if the launch's runs are like for like only on that.

    Attributes:
        finished: In the order that they were logged.
    """

    def __init__(
        self,
        store: Store,
        launch: OpenRun,
        collection: Collection,
        yardstick: Yardstick,
        tags: Mapping[str, Any] | None = None,
        measured_on: Collection | None = None,
    ) -> None:
        self._store, self._launch, self._collection = store, launch, collection
        self._gauges = Gauge.of_each_locale(measured_on or collection, yardstick)
        self._tags = {"measure": str(yardstick.deciding), **(tags or {})}
        self._numbers: dict[tuple[str, str], int] = {}
        self.finished: list[MeasuredRun] = []
        log_collection(launch, collection)

    @contextmanager
    def open(self, record: RunRecord) -> Iterator[OpenRun]:
        key = record.key
        number = self._numbers.setdefault((key.system, key.design), len(self._numbers))
        with scored_run(self._store, self._launch, key, self._collection, number) as run:
            run.log(
                params=record.params, metrics=record.metrics, tags=self._tags | dict(record.tags)
            )
            yield run

    def finish(self, opened: OpenRun, run: Run) -> None:
        measured = MeasuredRun(run, self._gauges[run.key.locale])
        queries = measured.per_query()
        asked = queries[queries["asked"]].drop(columns="asked")
        log_predictions(opened, run, self._collection, asked)
        opened.log(metrics=measured.all_metrics, tags={"ties": measured.gauge.ties})
        record = replace(stored_record(self._store, opened.id), status="FINISHED")
        log_readable_cost(opened, record)
        self.finished.append(replace(measured, run=replace(run, record=record)))

    def measures(self, key: RunKey) -> bool:
        return key.locale in self._gauges

    def log(self, run: Run) -> None:
        """A run that is whole already."""
        if self.measures(run.key):
            with self.open(run.record) as opened:
                self.finish(opened, run)
