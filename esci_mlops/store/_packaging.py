"""From a trained checkpoint to a registered version that needs nothing but its own files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version as installed
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.tracking._tracking_service.utils import _use_tracking_uri
from mlflow.types import ColSpec, Schema

import esci_mlops
from esci_mlops._plumbing.environment import bundled
from esci_mlops.store._leftovers import version_of_killed_training
from esci_mlops.store._run import OpenRun
from esci_mlops.store._store import Store
from esci_mlops.store._versions import (
    CHALLENGER,
    CHECKPOINT_FOLDER,
    FORMAT,
    PROVENANCE_FILE,
    Provenance,
    Version,
)

# What registry/model.py imports, itself or through this package.
_REQUIREMENTS = (
    "accelerate",
    "huggingface-hub",
    "mlflow",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "python-calamine",
    "rich",
    "safetensors",
    "tokenizers",
    "torch",
    "tqdm",
    "transformers",
)
_SHOWN_MEASURES = ("test_ndcg_at_10", "test_teacher_agreement")
_EXAMPLE = {
    "query": ["oak desk", "oak desk"],
    "title": ["Writing desk in solid oak", "Desk lamp"],
    "brand": ["Alder & Co", ""],
    "color": ["Brown", "Black"],
    "bullets": ["120 x 60 cm\nTwo drawers", ""],
}


def register(
    store: Store, run: OpenRun, name: str, checkpoint: Path, provenance: Provenance
) -> Version:
    """Log the model under its training run, and make it the `challenger` of that name."""
    client = store.client
    if whole := version_of_killed_training(store, name, checkpoint, provenance):
        client.set_registered_model_alias(name, CHALLENGER, whole.number)
        client.set_tag(whole.run_id, "model", whole.uri)
        store.finish(whole.run_id)
        return whole
    with TemporaryDirectory(dir=checkpoint.parent) as folder:
        logged = client.create_logged_model(
            str(store.experiment_id()), name.replace(".", "_"), source_run_id=run.id
        )
        description = Model(run_id=run.id, model_id=logged.model_id)
        _save(Path(folder, "model"), description, checkpoint, provenance)
        client.log_model_artifacts(logged.model_id, f"{folder}/model")
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])
    try:
        client.create_registered_model(name, description="A product-search reranker.")
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    with _as_the_default(store):
        entry = client.create_model_version(
            name, logged.model_uri, run.id, _tags(provenance), model_id=logged.model_id
        )
    client.set_registered_model_alias(name, CHALLENGER, entry.version)
    return Version(store, entry)


@contextmanager
def _as_the_default(store: Store) -> Iterator[None]:
    """A registry in a database looks for the logged model in MLflow's default store."""
    variable = os.environ.get("MLFLOW_TRACKING_URI")
    try:
        with _use_tracking_uri(store.uri):
            yield
    finally:
        if variable:  # MLflow does not put it back.
            os.environ["MLFLOW_TRACKING_URI"] = variable


def _save(path: Path, description: Model, checkpoint: Path, provenance: Provenance) -> None:
    from mlflow.pyfunc import save_model

    provenance.write(record := path.with_name(PROVENANCE_FILE))
    # A text that came finished is sent as the title.
    fields = {"title": ""} if list(provenance.fields) == ["product_text"] else provenance.fields
    example = {name: _EXAMPLE.get(name, ["Oak", ""]) for name in ["query", *fields]}
    inputs = [ColSpec("string", name, required=name in ("query", "title")) for name in example]
    outputs = ["score", *(f"p_{label}" for label in provenance.gains)]
    save_model(
        str(path),
        mlflow_model=description,
        python_model=str(bundled("registry") / "model.py"),
        code_paths=[str(Path(esci_mlops.__file__).parent)],
        artifacts={CHECKPOINT_FOLDER: str(checkpoint), "provenance": str(record)},
        model_config={
            "max_length": provenance.recipe["max_length"],
            "fields": list(map(list, fields.items())),
        },
        signature=ModelSignature(
            Schema([*inputs]), Schema([ColSpec("double", n) for n in outputs])
        ),
        input_example=pd.DataFrame(example, dtype=object),
        # A build's own suffix, as in 2.14.0+cpu, is not on the public index.
        pip_requirements=[f"{name}=={installed(name).partition('+')[0]}" for name in _REQUIREMENTS],
        metadata={"esci_mlops_format": FORMAT, "esci_mlops_version": esci_mlops.__version__},
    )


def _tags(provenance: Provenance) -> dict[str, str]:
    """What the registry's page shows of a version."""
    hashes = ",".join(f"{locale}={digest}" for locale, digest in provenance.data_sha256.items())
    tested = {k: v for k, v in provenance.metrics.items() if k in _SHOWN_MEASURES}
    costs = {
        "training_usd": provenance.cost["usd"],
        "teaching_usd": provenance.cost.get("teaching_usd"),
    }
    tags = {
        "base": provenance.base["model"],
        "base_revision": provenance.base["revision"],
        "data": provenance.data,
        "data_sha256": hashes[:5000],
        "teacher": ",".join(provenance.teachers)[:5000],
        "folds": str(provenance.recipe.get("folds") or ""),
        **{name: f"{value:.4f}" for name, value in tested.items()},
        **{name: f"{value:.4g}" for name, value in costs.items() if value is not None},
    }
    return {name: value for name, value in tags.items() if value}
