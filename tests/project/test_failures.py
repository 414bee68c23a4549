"""Mistakes in options, and failures of the machine, end in one message."""

import pkgutil
import resource
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import click
import pytest
from sqlalchemy import Engine, event

from esci_mlops.cli import commands
from tests.support.tables import small_shop


@pytest.mark.parametrize("name", sorted(commands.commands))
def test_no_repeated_option_is_dropped(app, name):
    for option in commands.commands[name].params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            flag = option.opts[0]
            assert flag in app(name, f"{flag}=1", f"{flag}.2", "2", status=2).splitlines()[-1]


def test_the_same_value_may_be_given_twice(app):
    app("score", "--data", small_shop(), "--systems=bm25", "--systems", "bm25", "--dry-run")


def test_a_locked_database_is_named_as_the_cause(app):
    def impatient(connection, cursor, statement, parameters, context, many):
        return statement.replace("busy_timeout = 20000", "busy_timeout = 1"), parameters

    app("score", "--data", small_shop(), "--systems=bm25")
    event.listen(Engine, "before_cursor_execute", impatient, retval=True)
    try:
        with closing(sqlite3.connect("mlflow.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            assert "holds a lock" in app.fails("score", "--data", small_shop(), "--systems=bm25")
    finally:
        event.remove(Engine, "before_cursor_execute", impatient)


def test_a_file_that_is_no_database_is_named_as_the_cause(app, monkeypatch):
    Path("other.db").write_text("Not a database. " * 100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///other.db")
    assert "other.db" in app.fails("compare")


@contextmanager
def no_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("writer", ["torch.save", "transformers.PreTrainedModel.save_pretrained"])
def test_training_on_a_full_disk_asks_for_space(app, train, monkeypatch, writer):
    monkeypatch.setattr(writer, no_room()(pkgutil.resolve_name(writer)))
    assert "Free some space" in train(checkpoint_minutes=0, status=1)
    assert not app.client.search_registered_models()
