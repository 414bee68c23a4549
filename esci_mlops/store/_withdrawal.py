"""Taking a secret back out of the parameters that `mlflow run` has logged."""

import sqlalchemy
from mlflow import MlflowClient

from esci_mlops._plumbing.secrets import holds_secret, redacted
from esci_mlops._plumbing.store_address import is_server, sqlite_file

_UPDATE = "UPDATE params SET value = :hidden WHERE run_uuid = :run AND value = :logged"


def withdraw_secrets(client: MlflowClient, run_id: str) -> str:
    """Returns what was done, and what is left for the user to do."""
    uri = client.tracking_uri
    if is_server(uri) or uri.startswith("databricks"):
        # The launcher could not end a run that we had deleted.
        return (
            f"Erase it with `mlflow runs delete --run-id {run_id}`, and then `mlflow gc` on the "
            "server."
        )
    # MLflow has no call that changes a parameter.
    logged = filter(holds_secret, client.get_run(run_id).data.params.values())
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).begin() as database:
        if sqlite_file(uri):
            database.execute(sqlalchemy.text("PRAGMA secure_delete = ON"))
        for value in logged:
            change = {"hidden": redacted(value), "run": run_id, "logged": value}
            database.execute(sqlalchemy.text(_UPDATE), change)
    return "It is now erased from the store."
