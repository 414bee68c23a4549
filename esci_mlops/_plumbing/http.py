"""One HTTP exchange with a JSON service, and what each kind of failure means."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from esci_mlops._plumbing.environment import LOOPBACK
from esci_mlops._plumbing.secrets import redacted
from esci_mlops.core.failures import RateLimitError, TransientError, UnavailableError, is_transient

_MAX_REPLY_BYTES = 32 * 2**20

Remedy = Callable[[int, bytes], str | None]


class JsonService:
    """A pool of connections to one address, which threads can share. Redirects are not followed.

    Args:
        remedy: Given a failure's status and body, what the user must do about it. With None, a
            429, 408 or 5xx is a `TransientError`, and the rest an `UnavailableError`.
    """

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        timeout_seconds: float = 90,
        remedy: Remedy = lambda status, content: None,
    ) -> None:
        self._url = url.rstrip("/")
        self._host = httpx.URL(url).host
        self._timeout_seconds = timeout_seconds
        self._remedy = remedy
        self._client = httpx.Client(
            headers=headers,
            timeout=timeout_seconds,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
            trust_env=self._host not in LOOPBACK,
        )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def request(self, method: str, route: str = "", **parts: Any) -> Iterator[Any]:
        """Send once, with httpx's `json`, `params` or `content`, and yield the JSON reply.

        If reading the reply inside the block fails, it was a wrong answer, worth another try.
        """
        response, content = self._exchange(method, self._url + route, parts)
        if not response.is_success:
            raise self._failure(response, content)
        try:
            yield json.loads(content)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            message = f"{self._host} gave a wrong answer ({type(error).__name__}: {error})."
            raise TransientError(redacted(message)) from None

    def _exchange(
        self, method: str, url: str, parts: dict[str, Any]
    ) -> tuple[httpx.Response, bytes]:
        deadline = time.monotonic() + self._timeout_seconds
        content = bytearray()
        try:
            with self._client.stream(method, url, **parts) as response:
                # httpx times each read, so a reply that trickles would never run out of time.
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline or len(content) > _MAX_REPLY_BYTES:
                        raise httpx.ReadTimeout("the reply did not end")
        except httpx.HTTPError as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            message = f"No reply from {self._host} ({type(error).__name__}: {error})."
            raise TransientError(redacted(message), maybe_billed=not unsent) from None
        return response, bytes(content)

    def _failure(self, response: httpx.Response, content: bytes) -> Exception:
        status = response.status_code
        detail = " ".join(redacted(content.decode(errors="replace")).split())[:300]
        said = f"{self._host} answered {status}: {detail}"
        if remedy := self._remedy(status, content):
            return UnavailableError(f"{said} {remedy}")
        if status == 429:
            return RateLimitError(said, _retry_after(response.headers, 0.5), maybe_billed=False)
        if is_transient(status):
            refused = status in (503, 529)
            return TransientError(said, _retry_after(response.headers, 0), not refused)
        return UnavailableError(f"{said} Check its `url`.")


def _retry_after(headers: httpx.Headers, default: float) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return default
