"""`mlflow run`, after opening the store in a way that is safe beside other launches."""

import sys

from mlflow import MlflowClient
from mlflow.cli import run

from esci_mlops._plumbing.store_address import creation_lock, sqlite_file, tracking_uri

if __name__ == "__main__":
    if sqlite_file(uri := tracking_uri()):
        with creation_lock(uri):
            MlflowClient(uri)
    run(sys.argv[1:], prog_name="mlflow run")
