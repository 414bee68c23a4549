"""Finding and making the experiment that holds a store's runs."""

from contextlib import suppress

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from esci_mlops.core.errors import UserError

_KIND_TAG = "mlflow.experimentKind"


def experiment_named(client: MlflowClient, name: str, create: bool) -> str | None:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        return _create(client, name) if create else None
    if experiment.lifecycle_stage != "active":
        raise UserError(
            f"The experiment {name!r} is deleted. Choose another name, or run "
            f"`mlflow experiments restore -x {experiment.experiment_id}`."
        )
    return str(experiment.experiment_id)


def mark_kind(client: MlflowClient, experiment_id: str) -> None:
    """MLflow guesses the kind of an unmarked experiment, and asks the user about it."""
    if _KIND_TAG not in client.get_experiment(experiment_id).tags:
        # Launches that start together race to add the tag, and one is enough.
        with suppress(MlflowException):
            client.set_experiment_tag(experiment_id, _KIND_TAG, "custom_model_development")


def _create(client: MlflowClient, name: str) -> str:
    try:
        return client.create_experiment(name)
    except MlflowException:
        if made_meanwhile := client.get_experiment_by_name(name):
            return str(made_meanwhile.experiment_id)
        raise
