"""A command that is killed between two writes to the registry is finished by the same command."""

import socket
from contextlib import contextmanager

import pytest
from mlflow import MlflowClient

from tests.support.training import aliases

WRITES = ("set_", "delete_", "create_", "log_", "finalize_")


@pytest.fixture
def killed_after(monkeypatch):
    """As with kill -9, nothing more is written once this call of MLflow's has returned."""

    @contextmanager
    def killed_after(last_call):
        def guarded(name, write):
            def call(*arguments, **options):
                if not dead:
                    result = write(*arguments, **options)
                    if name != last_call:
                        return result
                    dead.append(name)
                raise KeyboardInterrupt

            return call

        dead = []
        with monkeypatch.context() as patch:
            patch.setattr("esci_mlops.store._store.this_process", dead_process)
            for name in dir(MlflowClient):
                if name.startswith(WRITES):
                    patch.setattr(MlflowClient, name, guarded(name, getattr(MlflowClient, name)))
            yield
        assert dead

    return killed_after


def dead_process():
    return f"{2**22 + 1}@{socket.gethostname()}"


def test_each_command_finishes_what_it_began(app, train, killed_after):
    with killed_after("create_model_version"):
        train(status=1)
    train()
    assert [version.version for version in app.client.search_model_versions()] == [1]
    assert aliases(app) == {"challenger": 1}

    with killed_after("set_registered_model_alias"):
        app.fails("promote")
    tags = app.client.get_model_version("reranker", "1").tags
    assert tags["promotion_verdict"] == "passed"
    app("promote")
    assert aliases(app) == {"champion": 1}
    assert app.client.get_run(tags["promotion_run"]).info.status == "FINISHED"

    for number in (2, 3):
        train(poor=True)
        with killed_after("delete_registered_model_alias"):
            app.fails("promote", "--override=Newer.")
        app("promote", "--override=Newer.")
        assert aliases(app) == {"champion": number}

    with killed_after("set_registered_model_alias"):
        app.fails("rollback")
    for number in (2, 1):
        app("rollback")
        assert aliases(app) == {"champion": number}
