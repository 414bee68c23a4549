"""The stored form of runs: how they are written, and read back."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import mlflow.entities
import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from pyarrow.parquet import ParquetFile

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.runs import IMPORTED, POOL, RETRIEVED, Run, RunKey, RunRecord
from esci_mlops.store._previews import colour, profile, schema, top_results_page
from esci_mlops.store._run import OpenRun
from esci_mlops.store._store import FORMAT, FORMAT_TAG, PARENT_TAG, Store
from esci_mlops.store._views import READABLE_COST


@contextmanager
def scored_run(
    store: Store, launch: OpenRun, key: RunKey, collection: Collection, number: int = 0
) -> Iterator[OpenRun]:
    """The nested run of one system, design, locale and condition.

    Args:
        number: Of its system and design in the launch, which gives it a colour in charts.
    """
    digest = collection.data_sha256[key.locale]
    tags = {
        **key._asdict(),
        "data_sha256": digest,
        "gains_sha256": collection.gains_sha256[key.locale],
        "command": store.client.get_run(launch.id).data.tags["command"],
        "data": collection.name,
        "gains": collection.judgements.gains_summary,
        **({"sampled": "true"} if collection.is_sample else {}),
        "mlflow.runColor": colour(number),
    }
    dataset = Dataset(
        name=f"{collection.name[:400]} ({key.locale})",
        digest=digest[:32],  # MLflow has room for no more.
        source_type="local",
        source=json.dumps({"uri": collection.source}),
        schema=schema(),
        profile=profile(collection, key.locale),
    )
    context = [InputTag("mlflow.data.context", "eval"), InputTag("sha256", digest)]
    with store.nested(launch, str(key), tags) as run:
        run.log_input(DatasetInput(dataset, context))
        yield run


def log_predictions(
    run: OpenRun, scored: Run, collection: Collection, per_query: pd.DataFrame
) -> None:
    predictions = scored.predictions
    with run.artifacts() as folder:
        predictions.to_parquet(folder / "predictions.parquet", index=False, compression="zstd")
        write_csv(per_query, folder / "per_query.csv")
        page = top_results_page(collection, scored.key.locale, predictions)
        (folder / "top_results.html").write_text(page, "utf-8")


def log_readable_cost(run: OpenRun, record: RunRecord) -> None:
    if (cost := record.metrics.get("usd_per_1k_queries")) is not None:
        # A browser writes a number below a millionth with an exponent.
        run.log(metrics={READABLE_COST: round(float(f"{cost * 1000:.4g}"), 6)})


def stored_predictions(store: Store, record: RunRecord) -> pd.DataFrame:
    # Asking by the run's id would cost three more queries, which outlast reading the file.
    folder = get_artifact_repository(record.artifact_uri, tracking_uri=store.uri)
    with TemporaryDirectory() as scratch:
        try:
            with ParquetFile(folder.download_artifacts("predictions.parquet", scratch)) as file:
                # Format 1 kept each pair's label here too.
                columns = [name for name in file.schema_arrow.names if name != "label"]
                return pd.DataFrame(file.read(columns, use_threads=False).to_pandas())
        except (MlflowException, OSError, ValueError) as error:
            raise UserError(
                f"Cannot read the predictions of {record.key} (run {record.id}): {error} "
                "Restore the store's artifact folder, or score again."
            ) from None


def stored_record(store: Store, run_id: str) -> RunRecord:
    return _record(store.client.get_run(run_id))


def stored_records(store: Store) -> list[RunRecord]:
    """The experiment's runs of predictions, whatever their status, newest first."""
    return _among(store.search(f"tags.`{FORMAT_TAG}` != ''"))


def records_of(store: Store, run_id: str) -> list[RunRecord]:
    """A run of predictions, or those nested under a launch, in any experiment."""
    try:
        run = store.client.get_run(run_id)
    except MlflowException:
        raise UserError(f"The store has no run {run_id!r}. Copy its id from MLflow.") from None
    nested = store.search(f"tags.`{PARENT_TAG}` = '{run.info.run_id}'", [run.info.experiment_id])
    return _among([run, *nested])


def _among(runs: list[mlflow.entities.Run]) -> list[RunRecord]:
    needed = {FORMAT_TAG, *RunKey._fields, "data_sha256"}
    return [_record(run) for run in runs if needed <= set(run.data.tags)]


def _record(run: mlflow.entities.Run) -> RunRecord:
    tags, params, metrics = run.data.tags, run.data.params, run.data.metrics
    if int(tags[FORMAT_TAG]) > FORMAT:
        raise UserError(f"Run {run.info.run_id} is from a later esci-mlops. Upgrade to read it.")
    return RunRecord(
        RunKey(*(tags[name] for name in RunKey._fields)),
        params,
        {"ranks": _sort_in_format_1(params, metrics)} | tags,
        metrics,
        run.info.run_id,
        tags[PARENT_TAG],
        run.info.status,
        run.info.artifact_uri,
    )


def _sort_in_format_1(params: Mapping[str, str], metrics: Mapping[str, float]) -> str:
    """Only a user's own file, which has `judged_only`, could rank anything but the pool."""
    own_file = params.get("kind") == IMPORTED and "judged_only" in params
    differs = metrics.get("pairs_missing") or metrics.get("unjudged_share")
    return RETRIEVED if own_file and differs else POOL
