"""Writing to one run. Parameters, tags and JSON are redacted here, on their way to the store."""

import json
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import DatasetInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from esci_mlops._plumbing.secrets import redacted_values


@dataclass(frozen=True)
class OpenRun:
    client: MlflowClient
    id: str

    def log(
        self,
        *,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, Any] | None = None,
        step: int = 0,
    ) -> None:
        """Log what is known: a value that is None or NaN is left out."""
        now = int(time.time() * 1000)
        self.client.log_batch(
            self.id,
            metrics=[
                Metric(name, float(value), now, step)
                for name, value in (metrics or {}).items()
                if not math.isnan(value)
            ],
            params=[Param(name, text) for name, text in _as_text(params).items()],
            tags=[RunTag(name, text) for name, text in _as_text(tags).items()],
            synchronous=True,
        )

    def log_input(self, data: DatasetInput) -> None:
        try:
            self.client.log_inputs(self.id, [data])
        except MlflowException:
            # Launches race to record a new data set, and the loser finds it there the second time.
            self.client.log_inputs(self.id, [data])

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        """A folder whose files become the run's artifacts."""
        with TemporaryDirectory() as folder:
            yield Path(folder)
            self.client.log_artifacts(self.id, folder)

    def log_json(self, name: str, content: Any) -> None:
        text = json.dumps(redacted_values(content), indent=2, ensure_ascii=False)
        with self.artifacts() as folder:
            (folder / name).write_text(text, "utf-8")


def _as_text(values: Mapping[str, Any] | None) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in redacted_values(values or {}).items()
        if value is not None
    }
