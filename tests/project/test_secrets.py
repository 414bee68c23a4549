import json
import logging
import traceback
from html import escape
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from esci_mlops._plumbing import secrets
from esci_mlops._plumbing.failures import as_user_errors
from esci_mlops._plumbing.secrets import keep_secret, redacted
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.store import Store
from tests.support.app import free_port, write_plan
from tests.support.service import KEY
from tests.support.tables import small_shop


@pytest.fixture(autouse=True)
def forgotten_afterwards(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())


def spellings(key):
    in_json = json.dumps(key)[1:-1]
    in_url = quote(key, safe="")
    stricter = in_json.replace("/", "\\/").replace("+", "\\u002B")
    twice = [json.dumps(in_json)[1:-1], quote(in_url)]
    return [key, in_json, in_url, quote_plus(key), escape(key), stricter, *twice]


def stored():
    return b"".join(p.read_bytes() for p in Path().rglob("*") if p.is_file()).decode("latin-1")


@given(st.text("abcXYZ019/+=&<\"' é-_", min_size=12, max_size=40))
def test_no_spelling_of_a_key_survives(key):
    secrets._known.clear()
    keep_secret(key)
    assert {redacted(f"({text})") for text in spellings(key)} == {"(***)"}


@pytest.mark.parametrize(
    "text",
    [
        "models:/shop@champion at http://127.0.0.1:5000/#/runs/0123456789abcdef0123456789abcdef",
        "sqlite:////data/a@b/mlflow.db and postgresql://ann@db:5432/runs",
        "Basic t-shirt, token ring, sk-ii cream, max_tokens=5",
    ],
)
def test_other_text_stays(text):
    assert redacted(text) == text


def test_a_key_that_a_server_echoes_is_neither_printed_nor_stored(app, service):
    service.reply = lambda _, handler: handler.send(401, " ".join(spellings(KEY)))
    plan = write_plan(data=small_shop(), systems={"jev": service.system()})
    output = app.fails("score", "--plan", plan)
    assert "401" in output
    assert not [text for text in spellings(KEY) if text in output + stored()]


def test_a_stores_password_is_not_printed(app, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@127.0.0.1:{free_port()}")
    output = app.fails("score", "--data", small_shop(), "--systems=bm25")
    assert "127.0.0.1" in output
    assert "hunter2" not in output


def test_a_program_gets_no_secret_in_a_log_an_error_or_the_store(app, caplog):
    def work():
        with as_user_errors(), Store().launch("score", {"options": {"api_key": "opaque"}}) as run:
            run.log(tags={"note": KEY})
            run.log_json("plan.json", {"urls": ["https://ann:hunter2@host"], "key": "exact"})
            tell(f"Sent {KEY}")
            raise UserError(f"Refused {KEY}") from OSError(2, "No such file", KEY)

    keep_secret(KEY)
    with caplog.at_level(logging.INFO, "esci_mlops"), pytest.raises(UserError) as raised:
        work()
    assert caplog.messages == ["Sent ***"]
    everything = "".join(traceback.format_exception(raised.value)) + stored()
    assert not [text for text in (KEY, "opaque", "hunter2") if text in everything]
    assert json.loads(app.artifact(app.launch(), "plan.json").read_text())["key"] == "exact"
