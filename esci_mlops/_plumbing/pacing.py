"""Sending many requests to one service: concurrently, under its rate limit and with retries."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

import tenacity

from esci_mlops.core.failures import RateLimitError, TransientError, UnavailableError

Item = TypeVar("Item")
Reply = TypeVar("Reply")

_LONGEST_WAIT_SECONDS = 300
BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=20) + tenacity.wait_random(0, 0.25)
# Requests do not all take equally long to arrive, so sending at the very limit would exceed it.
_SHARE_OF_RATE_LIMIT = 0.97


class Pacer:
    """Keep one for each service, so that its limit holds from one call to the next.

    `send_all` is `each`, `retried` and `in_turn` together. They stand apart for callers that
    have something to do between them.

    Args:
        kept: Ends the message of a failure, to say what a second try will not have to repeat.
    """

    def __init__(
        self,
        concurrency: int = 1,
        requests_per_second: float | None = None,
        attempts: int = 1,
        kept: str = "",
    ) -> None:
        self._concurrency = concurrency
        self._attempts = attempts
        self._kept = kept
        rate = requests_per_second
        self._interval = 1 / (rate * _SHARE_OF_RATE_LIMIT) if rate else 0
        self._next_turn = 0.0
        self._last_reply = 0.0
        self._turn = threading.Lock()
        self._stopping = threading.Event()

    def send_all(
        self,
        items: Sequence[Item],
        send: Callable[[Item], Reply],
        keep: Callable[[Item, Reply], None],
    ) -> None:
        """Pass each item and its reply to `keep` as they arrive, from several threads."""

        def work(item: Item) -> None:
            keep(item, self.retried(partial(self.in_turn, partial(send, item))))

        self.each(items, work)

    def each(self, items: Sequence[Item], work: Callable[[Item], None]) -> None:
        """The first failure, or an interrupt, stops the sending; what is in flight ends."""
        remaining = iter(items)

        def work_through() -> None:
            try:
                for item in remaining:
                    work(item)
            except CancelledError:
                pass

        if self._concurrency == 1 or len(items) < 2:
            return work_through()
        if not self._last_reply:
            work(next(remaining))  # Alone, so that a bad key or a surprising bill costs only one.
        workers = min(self._concurrency, len(items))
        with ThreadPoolExecutor(workers) as pool:
            try:
                futures = [pool.submit(work_through) for _ in range(workers)]
                ended = wait(futures, return_when=FIRST_EXCEPTION).done
            finally:
                self._stopping.set()
        self._stopping.clear()
        for future in ended:
            future.result()

    def retried(self, send: Callable[[], Reply]) -> Reply:
        """Call again after each `TransientError`, until the attempts are used up."""
        failures, last_failure = 0, time.monotonic()

        def out_of_attempts(state: tenacity.RetryCallState) -> bool:
            """Being turned away while others get through is a queue, not a failure."""
            nonlocal failures, last_failure
            limited = state.outcome and isinstance(state.outcome.exception(), RateLimitError)
            failures += not (limited and self._last_reply > last_failure)
            last_failure = time.monotonic()
            return failures >= self._attempts

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=out_of_attempts,
            wait=BACKOFF,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(send)
        except TransientError as error:
            raise UnavailableError(
                f"Gave up after attempt {self._attempts}: {error} Check the service, then run "
                f"the same command again. {self._kept}".strip()
            ) from None

    def in_turn(self, send: Callable[[], Reply]) -> Reply:
        """Call once the rate limit allows. If the service asks for a wait, everyone waits."""
        self._wait_for_turn()
        try:
            reply = send()
        except TransientError as error:
            self._pause_everyone(error)
            raise
        self._last_reply = time.monotonic()
        return reply

    def _wait_for_turn(self) -> None:
        with self._turn:
            while (delay := self._next_turn - time.monotonic()) > 0:
                self._sleep(delay)
            self._sleep(0)
            # Waking a little late is made up for, and a longer pause is not.
            taken_at = max(self._next_turn, time.monotonic() - self._interval / 4)
            self._next_turn = taken_at + self._interval

    def _pause_everyone(self, error: TransientError) -> None:
        if error.retry_after > _LONGEST_WAIT_SECONDS:
            raise UnavailableError(
                f"{error} The service asks for a wait of {error.retry_after / 60:.0f} minutes. "
                f"Run the same command again then. {self._kept}".strip()
            )
        self._next_turn = max(self._next_turn, time.monotonic() + error.retry_after)

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise CancelledError
