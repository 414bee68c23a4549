"""The stored form of judgements and predictions: how they are written, and read back."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag, Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from pyarrow.parquet import ParquetFile

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.core.errors import UserError
from esci_mlops.core.runs import RunKey
from esci_mlops.data import Fingerprint, Judgements, Thresholds
from esci_mlops.metrics import classification_metrics, per_query, ranking_metrics
from esci_mlops.store._run import OpenRun
from esci_mlops.store._store import FORMAT, FORMAT_TAG, PARENT_TAG, Store


@dataclass(frozen=True)
class ScoredRun:
    """A run of predictions, as the store describes it."""

    id: str
    launch_id: str
    key: RunKey
    fingerprint: Fingerprint
    status: str
    tags: Mapping[str, str]
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    artifact_uri: str = ""

    @classmethod
    def of(cls, run: Run) -> "ScoredRun":
        tags = run.data.tags
        if int(tags[FORMAT_TAG]) > FORMAT:
            raise UserError(
                f"Run {run.info.run_id} is from a later esci-mlops. Upgrade to read it."
            )
        return cls(
            id=run.info.run_id,
            launch_id=tags[PARENT_TAG],
            key=RunKey(*(tags[name] for name in RunKey._fields)),
            fingerprint=Fingerprint(*(tags[name] for name in Fingerprint._fields)),
            status=run.info.status,
            tags=tags,
            params=run.data.params,
            metrics=run.data.metrics,
            artifact_uri=run.info.artifact_uri,
        )

    def predictions(self, store: Store) -> pd.DataFrame:
        # Asking by the run's id would cost three more queries, which outlast reading the file.
        folder = get_artifact_repository(self.artifact_uri, tracking_uri=store.uri)
        with TemporaryDirectory() as scratch:
            try:
                with ParquetFile(folder.download_artifacts("predictions.parquet", scratch)) as file:
                    return pd.DataFrame(file.read(use_threads=False).to_pandas())
            except (MlflowException, OSError, ValueError) as error:
                raise UserError(
                    f"Cannot read the predictions of {self.key} (run {self.id}): {error} "
                    "Restore the store's artifact folder, or score again."
                ) from None


def log_judgements(launch: OpenRun, judgements: Judgements) -> None:
    """Keep the judged table with the launch, so that the store alone is enough to compare."""
    with launch.artifacts() as folder:
        judgements.table.to_parquet(folder / "judged.parquet", index=False, compression="zstd")
    about = ("name", "source", "notes", "gains", "account", "thresholds", "not_slices")
    launch.log_json("judged.json", {name: getattr(judgements, name) for name in about})


def read_judgements(store: Store, launch_id: str) -> Judgements:
    with store.download(launch_id, "judged.json") as path:
        about = json.loads(path.read_bytes())
    about |= {name: tuple(about.get(name, ())) for name in ("notes", "account")}
    about["thresholds"] = Thresholds(*about.get("thresholds", ()))
    with store.download(launch_id, "judged.parquet") as path:
        return Judgements(pd.read_parquet(path), **about)


@contextmanager
def scored_run(
    store: Store, launch: OpenRun, key: RunKey, judgements: Judgements
) -> Iterator[OpenRun]:
    """The nested run of one system, design, locale and condition."""
    fingerprint = judgements.fingerprints[key.locale]
    tags = {
        **key._asdict(),
        **fingerprint._asdict(),
        "command": store.client.get_run(launch.id).data.tags["command"],
        "data": judgements.name,
        "gains": judgements.gains_summary,
    }
    dataset = Dataset(
        name=f"{judgements.name} ({key.locale})",
        digest=fingerprint.data_sha256[:32],  # MLflow has room for no more.
        source_type="local",
        source=json.dumps({"uri": judgements.source}),
    )
    context = [InputTag("mlflow.data.context", "eval"), InputTag("sha256", fingerprint.data_sha256)]
    with store.nested(launch, str(key), tags) as run:
        run.log_input(DatasetInput(dataset, context))
        yield run


def log_predictions(run: OpenRun, pairs: pd.DataFrame, predictions: pd.DataFrame) -> None:
    """Log predictions on a locale's judged pairs, with every measure that applies."""
    queries = per_query(pairs, predictions)
    with run.artifacts() as folder:
        predictions.to_parquet(folder / "predictions.parquet", index=False, compression="zstd")
        write_csv(queries, folder / "per_query.csv")
    run.log(metrics=ranking_metrics(queries) | classification_metrics(pairs, predictions))


def read_predictions(store: Store, run_id: str) -> pd.DataFrame:
    return ScoredRun.of(store.client.get_run(run_id)).predictions(store)


def scored_runs(store: Store) -> list[ScoredRun]:
    """The experiment's runs of predictions, whatever their status, newest first."""
    return _among(store.search(f"tags.`{FORMAT_TAG}` != ''"))


def scored_runs_of(store: Store, run_id: str) -> list[ScoredRun]:
    """A run of predictions, or those nested under a launch, in any experiment."""
    run = store.client.get_run(run_id)
    nested = store.search(f"tags.`{PARENT_TAG}` = '{run.info.run_id}'", [run.info.experiment_id])
    return _among([run, *nested])


def _among(runs: list[Run]) -> list[ScoredRun]:
    needed = {FORMAT_TAG, *RunKey._fields, *Fingerprint._fields}
    return [ScoredRun.of(run) for run in runs if needed <= set(run.data.tags)]
