"""A model's server: its address, key, prices and pace, and what to do when it refuses."""

import json
import math
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from typing import Any

import httpx
from pydantic import Field, NonNegativeFloat, PositiveFloat

from esci_mlops._plumbing.addresses import Url, VariableName
from esci_mlops._plumbing.environment import LOOPBACK
from esci_mlops._plumbing.http import JsonService
from esci_mlops._plumbing.secrets import is_secret_name, keep_secret
from esci_mlops.core.errors import UserError
from esci_mlops.core.failures import is_transient
from esci_mlops.core.records import Record
from esci_mlops.core.usage import UNKNOWN, Hosting, Tariff
from esci_mlops.systems._base import Backend, Pace

_CLOUDFLARE_ALLOWANCE_SPENT = (3036, 4006)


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
    """A server at a URL. The key is read from the environment and is never part of a message.

    Attributes:
        unbillable: The price whose unit this protocol does not count.
        too_large: The remedy for status 413.
    """

    remote = True
    unbillable = "usd_per_1k_searches"
    too_large = "The request is too large for the server. Send less text with `fields=`."

    def __init__(
        self, settings: EndpointSettings, options: Mapping[str, Any] | None = None
    ) -> None:
        """`options` are added to every request. One that is null removes that field."""
        if settings.url is None:
            raise UserError("The setting 'url' is required.")
        self._settings = settings
        self._options = options or {}
        _keep_secrets_in(self._options)
        self._key = keep_secret(_variable(settings.api_key_env))
        self.url = settings.url.replace("{account}", keep_secret(_variable(settings.account_env)))
        self._host = httpx.URL(self.url).host

        tariff = self._tariff()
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

    def _tariff(self) -> Tariff | None:
        settings = self._settings
        prices = settings.model_dump(include=set(vars(Tariff())), exclude_none=True)
        if prices.get(self.unbillable):
            others = " or ".join(f"`{name}`" for name in vars(Tariff()) if name != self.unbillable)
            raise UserError(f"This kind is not billed by `{self.unbillable}`. Set {others}.")
        # A preset's prices follow it to loopback, where no vendor is.
        if settings.gpus and any(prices.values()) and self._host not in LOOPBACK:
            raise UserError(
                "It has both `gpus` and a price. Remove `gpus` if a vendor bills for it, or set "
                "the price to null if the server is your own."
            )
        return Tariff(**prices) if prices and not settings.gpus else None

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
        self._service = JsonService(self.url, headers, timeout, self._remedy)

    def close(self) -> None:
        self._service.close()

    def post(self, body: dict[str, Any], route: str = "") -> AbstractContextManager[Any]:
        """Send once, and yield the JSON reply. If reading it fails, it was a wrong answer."""
        fields = {
            name: value for name, value in {**body, **self._options}.items() if value is not None
        }
        return self._service.request("POST", route, json=fields)

    def _remedy(self, status: int, content: bytes) -> str | None:
        if status in (401, 403):
            return f"Check the key in {self._settings.api_key_env or '`api_key_env`'}."
        if status == 402 or _quota_is_spent(content):
            return "The quota is spent. Top it up or wait, then run the same command again."
        if status == 413:
            return self.too_large
        return None if is_transient(status) else "Check the system's `url` and `model`."


def reported(usage: Any, name: str) -> float:
    """A count from a reply's usage. One that is absent is unknown, not zero."""
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int | float) and 0 <= count < math.inf else UNKNOWN


def named_model(reply: Any) -> str | None:
    name = reply.get("model") if isinstance(reply, dict) else None
    return name if isinstance(name, str) else None


def _keep_secrets_in(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if isinstance(value, Mapping):
            _keep_secrets_in(value)
        elif isinstance(value, str) and is_secret_name(name):
            keep_secret(value)


def _variable(name: str | None) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _quota_is_spent(content: bytes) -> bool:
    """Vendors send 429 for this too, and waiting a moment will not help."""
    with suppress(LookupError, TypeError, ValueError):
        if json.loads(content)["errors"][0]["code"] in _CLOUDFLARE_ALLOWANCE_SPENT:
            return True
    return b"insufficient_quota" in content
