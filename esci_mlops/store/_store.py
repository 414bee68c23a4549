"""The tracking store, its experiment, and the life of runs in it."""

import getpass
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from esci_mlops import __version__
from esci_mlops._plumbing.failures import as_user_errors
from esci_mlops._plumbing.processes import is_dead, this_process
from esci_mlops._plumbing.secrets import redacted, redacted_values
from esci_mlops._plumbing.store_address import (
    creation_lock,
    sqlite_file,
    tracking_uri,
    without_password,
)
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.store._experiments import experiment_named, mark_kind
from esci_mlops.store._relocation import relocate
from esci_mlops.store._run import OpenRun
from esci_mlops.store._withdrawal import withdraw_secrets

FORMAT = 2
FORMAT_TAG = "esci_mlops.format"
PARENT_TAG = "mlflow.parentRunId"
_PROCESS_TAG = "esci_mlops.process"
_NAME_TAG = "mlflow.runName"
_MLFLOWS_OWN_NAME = re.compile(r"[a-z]+-[a-z]+-\d{1,3}")


class Store:
    """One experiment of the store. Nothing is opened or created until it is needed.

    Under `mlflow run`, the launcher's run is the launch and its experiment is used.
    """

    def __init__(self, experiment: str | None = None, uri: str | None = None) -> None:
        if not isinstance(uri, str | None):
            raise UserError(f"`store=` takes an MLflow tracking URI, such as 'sqlite:///{uri}'.")
        self.uri = tracking_uri(uri)
        # What the environment says of its own store does not hold for another.
        self._ambient = dict(os.environ) if self.uri == tracking_uri() else {}
        self.registry_uri = tracking_uri(uri or os.environ.get("MLFLOW_REGISTRY_URI"))
        self._launchers_run = self._ambient.get("MLFLOW_RUN_ID")
        self._asked_for = experiment
        self._experiment_id: str | None = None

    @cached_property
    def client(self) -> MlflowClient:
        with as_user_errors(f"the MLflow store {without_password(self.uri)}"):
            try:
                with creation_lock(self.uri):
                    client = MlflowClient(self.uri, self.registry_uri)
            except MlflowException as error:
                raise UserError(
                    f"Cannot open the MLflow store {without_password(self.uri)}: {error.message}\n"
                    "Set MLFLOW_TRACKING_URI to a database or a server, or unset it."
                ) from None
            if file := sqlite_file(self.uri):
                relocate(file)
        return client

    @property
    def as_options(self) -> dict[str, str]:
        """What a later command needs in order to find this store's runs."""
        uri = None if self.uri == tracking_uri() else without_password(self.uri)
        options = {"experiment": self._asked_for, "store": uri}
        return {name: value for name, value in options.items() if value}

    @property
    def exists(self) -> bool:
        file = sqlite_file(self.uri)
        return file is None or file.exists()

    def experiment_id(self, create: bool = True) -> str | None:
        if self._experiment_id is None and (create or self.exists):
            self._experiment_id = self._find_experiment(create)
        return self._experiment_id

    @contextmanager
    def launch(self, command: str, params: Mapping[str, Any]) -> Iterator[OpenRun]:
        """The run of a whole command, under which its other runs nest."""
        self._close_abandoned_runs()
        mark_kind(self.client, str(self.experiment_id()))
        name = _launch_name(command, params)
        run_id = self._launchers_run or self._create_run(name, {})
        self._launchers_run = None
        with self._until_ended(run_id) as run:
            # The launcher has logged its parameters with shell quotes, and they cannot change.
            logged = self.client.get_run(run_id).data
            unnamed = _MLFLOWS_OWN_NAME.fullmatch(logged.tags.get(_NAME_TAG, ""))
            run.log(
                params={key: value for key, value in params.items() if key not in logged.params},
                tags={"command": command, _NAME_TAG: name if unnamed else None, **_our_tags()},
            )
            yield run

    @contextmanager
    def nested(self, parent: OpenRun, name: str, tags: Mapping[str, str]) -> Iterator[OpenRun]:
        run_id = self._create_run(name, {**tags, PARENT_TAG: parent.id})
        with self._until_ended(run_id) as run:
            yield run

    def search(self, condition: str, experiment_ids: list[str] | None = None) -> list[Run]:
        """The runs that meet a condition, newest first, by default in this experiment.

        Users' text must never be part of the condition: filter the result instead.
        """
        experiment_ids = experiment_ids or list(filter(None, [self.experiment_id(create=False)]))
        runs: list[Run] = []
        token = None
        while experiment_ids and token != "":
            page = self.client.search_runs(experiment_ids, condition, page_token=token)
            runs.extend(page)
            token = page.token or ""
        return runs

    @contextmanager
    def download(self, run_id: str, artifact: str) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            try:
                path = self.client.download_artifacts(run_id, artifact, folder)
            except (MlflowException, OSError) as error:
                raise UserError(
                    f"Cannot read {artifact} of run {run_id}: {error} "
                    "Restore the store's artifact folder, or score again."
                ) from None
            yield Path(path)

    def status(self, run_id: str) -> str | None:
        """None for a run that is deleted, or that is in another store than the registry."""
        try:
            info = self.client.get_run(run_id).info
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return str(info.status) if info.lifecycle_stage == "active" else None

    def finish(self, run_id: str) -> bool:
        """Mark a run as finished whose process was killed after its work. False if it was not."""
        if cut_short := self.status(run_id) not in ("FINISHED", None):
            self.client.set_terminated(run_id)
        return cut_short

    def withdraw_secrets(self, run_id: str) -> str:
        return withdraw_secrets(self.client, run_id)

    def _find_experiment(self, create: bool) -> str | None:
        if self._launchers_run:
            launchers = str(self.client.get_run(self._launchers_run).info.experiment_id)
            if self._asked_for not in (None, used := self.client.get_experiment(launchers).name):
                tell(f"Using the launcher's experiment {used!r}; --experiment-name changes it.")
            return launchers
        name = self._asked_for or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        if not name:
            return self._ambient.get("MLFLOW_EXPERIMENT_ID", "0")
        return experiment_named(self.client, name, create)

    def _create_run(self, name: str, tags: Mapping[str, str]) -> str:
        tags = {"mlflow.user": getpass.getuser(), **redacted_values(tags), **_our_tags()}
        name = redacted(name)
        run = self.client.create_run(str(self.experiment_id()), tags=tags, run_name=name[:250])
        return str(run.info.run_id)

    @contextmanager
    def _until_ended(self, run_id: str) -> Iterator[OpenRun]:
        run = OpenRun(self.client, run_id)
        try:
            yield run
        except BaseException as error:
            failed = isinstance(error, Exception)
            # If the store is what failed, the next launch closes the run.
            with suppress(MlflowException):
                run.log(tags={"error": redacted(str(error))[:5000] if failed else "Interrupted."})
                self.client.set_terminated(run_id, "FAILED" if failed else "KILLED")
            raise
        self.client.set_terminated(run_id)

    def _close_abandoned_runs(self) -> None:
        """Close the runs that killed processes on this host left open, in any experiment."""
        experiments = [experiment.experiment_id for experiment in self.client.search_experiments()]
        condition = f"attributes.status = 'RUNNING' and tags.`{_PROCESS_TAG}` != ''"
        for run in self.search(condition, experiments):
            if is_dead(run.data.tags[_PROCESS_TAG]):
                self.client.set_terminated(run.info.run_id, "KILLED")


def _launch_name(command: str, params: Mapping[str, Any]) -> str:
    """
    >>> _launch_name("train", {"name": "shop", "data": "exports/may.csv + june.csv"})
    'train shop on may.csv + june.csv'
    """
    files = " + ".join(Path(one).name for one in str(params.get("data") or "").split(" + "))
    subjects = " on ".join(filter(None, [params.get("name"), files]))
    return f"{command} {subjects}".strip()[:250]


def _our_tags() -> dict[str, str]:
    return {
        FORMAT_TAG: str(FORMAT),
        "esci_mlops.version": __version__,
        _PROCESS_TAG: this_process(),
    }
