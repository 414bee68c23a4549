"""One HTTP request to a model's server, and what each kind of failure means."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import Annotated, Any

import httpx
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat

from esci_mlops._plumbing.environment import LOOPBACK
from esci_mlops.core.errors import UserError
from esci_mlops.core.records import Record
from esci_mlops.core.usage import UNKNOWN, Hosting, Tariff
from esci_mlops.systems._base import Backend, Pace
from esci_mlops.systems._errors import RateLimitError, TransientError, UnavailableError

_MAX_REPLY_BYTES = 32 * 2**20
_CLOUDFLARE_ALLOWANCE_SPENT = 4006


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
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=self._settings.timeout_seconds,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
            trust_env=self._host not in LOOPBACK,
        )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def post(self, body: dict[str, Any], route: str = "") -> Iterator[Any]:
        """Send once, and yield the JSON reply. If reading it fails, it was a wrong answer."""
        response, content = self._exchange(self.url.rstrip("/") + route, body)
        if not response.is_success:
            raise self._failure(response, content)
        try:
            yield json.loads(content)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            message = f"{self._host} gave a wrong answer ({type(error).__name__}: {error})."
            raise TransientError(self._redacted(message)) from None
        except UserError as error:
            raise type(error)(self._redacted(str(error))) from None

    def _exchange(self, url: str, body: dict[str, Any]) -> tuple[httpx.Response, bytes]:
        deadline = time.monotonic() + self._settings.timeout_seconds
        content = bytearray()
        try:
            with self._client.stream("POST", url, json=body) as response:
                # httpx times each read, so a reply that trickles would never run out of time.
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline or len(content) > _MAX_REPLY_BYTES:
                        raise httpx.ReadTimeout("the reply did not end")
        except httpx.HTTPError as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            message = f"No reply from {self._host} ({type(error).__name__}: {error})."
            raise TransientError(self._redacted(message), maybe_billed=not unsent) from None
        return response, bytes(content)

    def _failure(self, response: httpx.Response, content: bytes) -> Exception:
        status = response.status_code
        detail = " ".join(self._redacted(content.decode(errors="replace")).split())[:300]
        said = f"{self._host} answered {status}: {detail}"
        if status in (401, 403):
            remedy = f"Check the key in {self._settings.api_key_env or '`api_key_env`'}."
        elif status == 402 or _quota_is_spent(content):
            remedy = "The quota is spent. Top it up or wait, then run the same command again."
        elif status == 429:
            return RateLimitError(said, _retry_after(response.headers, 0.5), maybe_billed=False)
        elif status == 408 or status >= 500:
            refused = status in (503, 529)
            return TransientError(said, _retry_after(response.headers, 0), not refused)
        else:
            remedy = "Check the system's `url` and `model`."
        return UnavailableError(f"{said} {remedy}")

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
        if json.loads(content)["errors"][0]["code"] == _CLOUDFLARE_ALLOWANCE_SPENT:
            return True
    return b"insufficient_quota" in content


def _retry_after(headers: httpx.Headers, default: float) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return default
