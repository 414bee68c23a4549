"""One HTTP request to a model's server, and what each kind of failure means."""

import json
import os
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from typing import Annotated, Any

import httpx
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat

from esci_mlops._plumbing.environment import LOOPBACK
from esci_mlops._plumbing.http import JsonService, is_transient
from esci_mlops.core.errors import UserError
from esci_mlops.core.records import Record
from esci_mlops.core.usage import UNKNOWN, Hosting, Tariff
from esci_mlops.systems._base import Backend, Pace

_CLOUDFLARE_ALLOWANCE_SPENT = (3036, 4006)


def _plain_url(text: str) -> str:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        if url.userinfo or url.query:
            raise ValueError("it is logged, so leave out ? and @; use `api_key_env` for a key")
        if url.scheme in ("http", "https") and url.host:
            return text
    raise ValueError("give a whole address, starting with http:// or https://")


def _variable_name(text: str) -> str:
    if not (text.isidentifier() and text.isupper()):
        raise ValueError("give the name of an environment variable, such as MY_KEY, not its value")
    return text


Url = Annotated[str, AfterValidator(_plain_url)]
VariableName = Annotated[str, AfterValidator(_variable_name)]


class EndpointSettings(Record):
    """
    Attributes:
        account_env: The variable whose value takes the place of `{account}` in the URL.
        gpus: How many a self-hosted server runs on. It is then costed by time, not by prices.
        reuse_days: How long answers are reused if the model's version cannot be verified.
    """

    url: Url | None = None
    api_key_env: VariableName | None = None
    account_env: VariableName | None = None
    requests_per_second: PositiveFloat | None = None
    concurrency: int | None = Field(None, ge=1, le=512)
    timeout_seconds: PositiveFloat = 90
    attempts: int = Field(8, ge=1, le=20)
    usd_per_million_tokens: NonNegativeFloat | None = None
    usd_per_million_output_tokens: NonNegativeFloat | None = None
    usd_per_1k_searches: NonNegativeFloat | None = None
    gpus: PositiveFloat | None = None
    reuse_days: NonNegativeFloat = 7


class Endpoint(Backend):
    """A server at a URL. The key is read from the environment and is never part of a message."""

    remote = True

    def __init__(self, settings: EndpointSettings) -> None:
        if settings.url is None:
            raise UserError("The setting 'url' is required.")
        self._settings = settings
        self._key = _variable(settings.api_key_env)
        self.url = settings.url.replace("{account}", _variable(settings.account_env))
        self._host = httpx.URL(self.url).host

        prices = settings.model_dump(include=set(vars(Tariff())), exclude_none=True)
        tariff = Tariff(**prices) if prices and not settings.gpus else None
        self.hosting = Hosting(f"Server: {self._host}", settings.gpus or UNKNOWN, tariff)
        rate = settings.requests_per_second
        # Enough at once to reach the limit, as long as a reply takes less than a second.
        concurrency = settings.concurrency or int(min(max(rate or 8, 4), 128))
        self.pace = Pace(
            batch_size=1,
            concurrency=concurrency,
            requests_per_second=rate,
            attempts=settings.attempts,
        )
        self.answer_lifetime = timedelta(days=settings.reuse_days)

    def problems(self) -> list[str]:
        settings = self._settings
        account = settings.account_env if "{account}" in str(settings.url) else None
        found = [
            f"The environment variable {name} is not set. Export it, and run the command again."
            for name in (settings.api_key_env, account)
            if name and not _variable(name)
        ]
        if not (self._key.isascii() and self._key.isprintable()):
            found.append(f"{settings.api_key_env} holds characters that no key has. Set it again.")
        costed = self.hosting.tariff or settings.gpus
        if settings.api_key_env and not costed and self._host not in LOOPBACK:
            found.append(
                "It has a key but no price, so the budget could not hold. Set "
                "`usd_per_million_tokens` or `usd_per_1k_searches`, or `gpus` for your own server."
            )
        return found

    def load(self) -> None:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        timeout = self._settings.timeout_seconds
        self._service = JsonService(self.url, headers, timeout, self._remedy, self._redacted)

    def close(self) -> None:
        self._service.close()

    def post(self, body: dict[str, Any], route: str = "") -> AbstractContextManager[Any]:
        """Send once, and yield the JSON reply. If reading it fails, it was a wrong answer."""
        return self._service.request("POST", route, json=body)

    def _remedy(self, status: int, content: bytes) -> str | None:
        if status in (401, 403):
            return f"Check the key in {self._settings.api_key_env or '`api_key_env`'}."
        if status == 402 or _quota_is_spent(content):
            return "The quota is spent. Top it up or wait, then run the same command again."
        return None if is_transient(status) else "Check the system's `url` and `model`."

    def _redacted(self, text: str) -> str:
        for spelling in (self._key, json.dumps(self._key)[1:-1].replace("/", "\\/")):
            text = text.replace(spelling, "[key]") if spelling else text
        return text


def reported(usage: Any, name: str) -> float:
    """A count from a reply's usage. One that is absent is unknown, not zero."""
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int | float) and count >= 0 else UNKNOWN


def _variable(name: str | None) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _quota_is_spent(content: bytes) -> bool:
    """Vendors send 429 for this too, and waiting a moment will not help."""
    with suppress(LookupError, TypeError, ValueError):
        if json.loads(content)["errors"][0]["code"] in _CLOUDFLARE_ALLOWANCE_SPENT:
            return True
    return b"insufficient_quota" in content
